"use client";

import { createTRPCClient, httpBatchLink } from "@trpc/client";
import { onFields, useResource } from "../../lib/hooks.js";

// Calls that are made together leave in one request.
const trpc = createTRPCClient({ links: [httpBatchLink({ url: "/api/trpc" })] });
const { project } = trpc;
const load = () => Promise.all([trpc.me.query(), project.list.query()]);

// This page uses tRPC.
export default function Projects() {
  const { data: [me, projects = []] = [], status, save } = useResource(load);

  /** @type {(list: {id: number}[], archived: boolean) => Promise<void>} */
  const archive = (list, archived) =>
    save(() => Promise.all(list.map(({ id }) => project.setArchived.mutate({ id, archived }))));

  /** @param {number} index */
  function moveUp(index) {
    const ids = projects.map(({ id }) => id);
    ids.splice(index - 1, 2, ids[index], ids[index - 1]);
    return save(() => project.reorder.mutate({ ids }));
  }

  if (!me) return null;
  const active = projects.filter(({ archived }) => !archived);
  return (
    <>
      <h1>Projects of {me.name}</h1>
      <form onSubmit={onFields(({ name }) => save(() => project.create.mutate({ name })))}>
        <input name="name" aria-label="New project" required />
        <button type="submit">Add</button>
      </form>
      <button type="button" onClick={() => archive(active, true)}>
        Archive all
      </button>
      <ul>
        {projects.map(({ id, name, archived }, index) => (
          <li key={id} data-id={id}>
            <input
              type="checkbox"
              aria-label="Archived"
              checked={archived}
              onChange={() => archive([{ id }], !archived)}
            />
            <span className="title">{name}</span>
            <form onSubmit={onFields((fields) => save(() => project.rename.mutate({ id, ...fields })))}>
              <input name="name" aria-label="Name" defaultValue={name} required />
              <button type="submit">Rename</button>
            </form>
            <button type="button" disabled={index === 0} onClick={() => moveUp(index)}>
              Move up
            </button>
            <button type="button" onClick={() => save(() => project.delete.mutate({ id }))}>
              Delete
            </button>
          </li>
        ))}
      </ul>
      <output>{status}</output>
    </>
  );
}
