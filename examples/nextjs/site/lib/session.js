import { cookies } from "next/headers";
import { redirect } from "next/navigation";
import { row } from "./database.js";

/** @typedef {{id: number, name: string, display_name: string, bio: string, theme: string, digest: number}} User */

/** @returns {Promise<User | undefined>} */
export async function currentUser() {
  const token = (await cookies()).get("session")?.value ?? "";
  return row("select users.* from sessions join users on users.id = user_id where token = ?", token);
}

/** @returns {Promise<User>} The user of a page or an action. A visitor is sent to the login page. */
export async function requireUser() {
  return (await currentUser()) ?? redirect("/login");
}

/**
 * Wraps an API route, which answers a visitor with 401.
 * @param {(user: User, request: Request, params: Record<string, string>) => Response | Promise<Response>} handle
 * @returns {(request: Request, context: {params: Promise<Record<string, string>>}) => Promise<Response>}
 */
export function withUser(handle) {
  return async (request, { params }) => {
    const user = await currentUser();
    return user ? handle(user, request, await params) : Response.json({ error: "log in first" }, { status: 401 });
  };
}
