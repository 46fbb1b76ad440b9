"use server";

import { run } from "../../lib/database.js";
import { requireUser } from "../../lib/session.js";

/** @param {"bio" | "theme"} column */
export async function load(column) {
  return (await requireUser())[column];
}

/** @param {string} bio */
export async function save(bio) {
  run("update users set bio = ? where id = ?", bio, (await requireUser()).id);
}
