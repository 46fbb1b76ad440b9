import Link from "next/link";
import { currentUser } from "../lib/session.js";
import { Main } from "./main.js";

export const metadata = { title: "Taskboard", icons: "data:," };

/** @param {{children: import("react").ReactNode}} props */
export default async function Layout({ children }) {
  const user = await currentUser();
  return (
    <html lang="en">
      <body>
        {user && (
          <nav>
            <Link href="/tasks">Tasks</Link> <Link href="/projects">Projects</Link>{" "}
            <Link href="/contacts">Contacts</Link> <Link href="/notes">Notes</Link>{" "}
            <Link href="/settings">Settings</Link> <span id="whoami">{user.name}</span>
          </nav>
        )}
        <Main>{children}</Main>
      </body>
    </html>
  );
}
