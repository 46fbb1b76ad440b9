import { row, run } from "../../../../lib/database.js";
import { withUser } from "../../../../lib/session.js";

/** @type {(id: string, userId: number) => object | undefined} */
const find = (id, userId) => row("select id, title, body from notes where id = ? and user_id = ?", id, userId);
const notFound = () => Response.json({ error: "no such note" }, { status: 404 });

export const GET = withUser((user, _request, { id }) => {
  const note = find(id, user.id);
  return note ? Response.json(note) : notFound();
});

export const PATCH = withUser(async (user, request, { id }) => {
  const note = find(id, user.id);
  if (!note) return notFound();
  const { title, body } = { ...note, ...(await request.json()) };
  run("update notes set title = ?, body = ? where id = ?", title, body, id);
  return Response.json(find(id, user.id));
});

export const DELETE = withUser((user, _request, { id }) =>
  run("delete from notes where id = ? and user_id = ?", id, user.id) ? new Response(null, { status: 204 }) : notFound(),
);
