import { row, rows } from "../../../lib/database.js";
import { withUser } from "../../../lib/session.js";

export const GET = withUser((user) =>
  Response.json(rows("select id, title, body from notes where user_id = ? order by id", user.id)),
);

export const POST = withUser(async (user, request) => {
  const { title, body = "" } = await request.json();
  const sql = "insert into notes (title, body, user_id) values (?, ?, ?) returning id, title, body";
  return Response.json(row(sql, title, body, user.id), { status: 201 });
});
