import { randomUUID, scryptSync } from "node:crypto";
import { cookies } from "next/headers";
import { redirect } from "next/navigation";
import { row, run } from "../../lib/database.js";

/** @param {FormData} form */
async function logIn(form) {
  "use server";
  const name = String(form.get("username"));
  const hash = scryptSync(String(form.get("password")), name, 24).toString("hex");
  const user = row("select id from users where name = ? and password_hash = ?", name, hash);
  if (!user) redirect("/login?failed=1");
  const token = randomUUID();
  run("insert into sessions values (?, ?)", token, user.id);
  (await cookies()).set("session", token, { httpOnly: true, sameSite: "lax" });
  redirect("/");
}

/** @param {{searchParams: Promise<{failed?: string}>}} props */
export default async function Login({ searchParams }) {
  return (
    <form action={logIn}>
      {(await searchParams).failed && <p role="alert">The name or the password is wrong.</p>}
      <label>
        Username <input id="username" name="username" />
      </label>
      <label>
        Password <input id="password" name="password" type="password" />
      </label>
      <button type="submit">Log in</button>
    </form>
  );
}
