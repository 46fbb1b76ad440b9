import { requireUser } from "../lib/session.js";

export default async function Home() {
  const user = await requireUser();
  return <h1>Hello, {user.display_name}</h1>;
}
