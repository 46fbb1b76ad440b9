import { run } from "../../../lib/database.js";
import { withUser } from "../../../lib/session.js";

export const GET = withUser((user) => Response.json({ theme: user.theme, digest: user.digest === 1 }));

export const PUT = withUser(async (user, request) => {
  const { theme, digest } = await request.json();
  run("update users set theme = ?, digest = ? where id = ?", theme, Number(digest), user.id);
  return Response.json({ theme, digest });
});
