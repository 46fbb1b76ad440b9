import { withUser } from "../../../lib/session.js";

export const GET = withUser((user) => Response.json({ name: user.name, displayName: user.display_name }));
