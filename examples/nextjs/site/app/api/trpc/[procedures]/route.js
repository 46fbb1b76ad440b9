import { initTRPC } from "@trpc/server";
import { fetchRequestHandler } from "@trpc/server/adapters/fetch";
import { row, rows, run } from "../../../../lib/database.js";
import { withUser } from "../../../../lib/session.js";

const t = initTRPC.create();
const withInput = t.procedure.input((/** @type {unknown} */ input) => Object(input));

/** @type {(column: string, value: string | number, id: number, userId: number) => {ok: boolean}} */
const set = (column, value, id, userId) => ({
  ok: run(`update projects set ${column} = ? where id = ? and user_id = ?`, value, id, userId) > 0,
});

const router = t.router({
  me: t.procedure.query(({ ctx }) => ({ name: ctx.name })),
  project: {
    list: t.procedure.query(({ ctx }) =>
      rows("select id, name, archived from projects where user_id = ? order by position, id", ctx.id).map(
        (project) => ({ ...project, archived: project.archived === 1 }),
      ),
    ),
    create: withInput.mutation(({ ctx, input }) =>
      row(
        `insert into projects (name, user_id, position)
         select ?1, ?2, coalesce(max(position) + 1, 0) from projects where user_id = ?2 returning id, name`,
        input.name,
        ctx.id,
      ),
    ),
    rename: withInput.mutation(({ ctx, input }) => set("name", input.name, input.id, ctx.id)),
    setArchived: withInput.mutation(({ ctx, input }) => set("archived", Number(input.archived), input.id, ctx.id)),
    reorder: withInput.mutation(({ ctx, input }) => input.ids.map((id, index) => set("position", index, id, ctx.id))),
    delete: withInput.mutation(({ ctx, input }) => ({
      ok: run("delete from projects where id = ? and user_id = ?", input.id, ctx.id) > 0,
    })),
  },
});

export const GET = withUser((user, req) =>
  fetchRequestHandler({ endpoint: "/api/trpc", req, router, createContext: () => user }),
);
export const POST = GET;
