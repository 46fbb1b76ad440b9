"use server";

import { revalidatePath } from "next/cache";
import { run } from "../../lib/database.js";
import { requireUser } from "../../lib/session.js";

/** @type {(sql: string, ...values: (string | number)[]) => Promise<void>} The user's id is the last value. */
async function change(sql, ...values) {
  run(sql, ...values, (await requireUser()).id);
  revalidatePath("/tasks");
}

/** @param {FormData} form */
export async function createTask(form) {
  await change("insert into tasks (title, user_id) values (?, ?)", String(form.get("title")));
}

/** @type {(id: number, form: FormData) => Promise<void>} */
export async function renameTask(id, form) {
  await change("update tasks set title = ? where id = ? and user_id = ?", String(form.get("title")), id);
}

/** @type {(id: number, done: boolean) => Promise<void>} */
export async function setTaskDone(id, done) {
  await change("update tasks set done = ? where id = ? and user_id = ?", Number(done), id);
}

/** @param {number} id */
export async function deleteTask(id) {
  await change("delete from tasks where id = ? and user_id = ?", id);
}
