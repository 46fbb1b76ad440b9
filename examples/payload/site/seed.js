import { getPayload } from "payload";
import config from "./payload.config.js";

const payload = await getPayload({ config });
for (const user of ["qa-alice", "real-bob"]) {
  await payload.create({ collection: "users", data: { email: `${user}@example.test`, password: "correct-horse-9" } });
}
await payload.create({ collection: "posts", data: { title: "Welcome" } });
process.exit(0);
