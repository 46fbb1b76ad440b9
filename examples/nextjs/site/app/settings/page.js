import { revalidatePath } from "next/cache";
import { run } from "../../lib/database.js";
import { requireUser } from "../../lib/session.js";
import { Preferences } from "./preferences.js";

/** @param {FormData} form */
async function saveProfile(form) {
  "use server";
  const [name, bio] = [String(form.get("display_name")), String(form.get("bio"))];
  run("update users set display_name = ?, bio = ? where id = ?", name, bio, (await requireUser()).id);
  revalidatePath("/settings");
}

export default async function Settings() {
  const user = await requireUser();
  return (
    <>
      <h1>Settings of {user.display_name}</h1>
      <form action={saveProfile}>
        <label>
          Display name <input name="display_name" defaultValue={user.display_name} required />
        </label>
        <label>
          Bio <input name="bio" defaultValue={user.bio} />
        </label>
        <button type="submit">Save profile</button>
      </form>
      <Preferences />
    </>
  );
}
