"use client";

import { onFields, useResource } from "../../lib/hooks.js";
import { request } from "../../lib/request.js";

const load = () => request("GET", "/api/notes");

// This page uses REST.
export default function Notes() {
  const { data: notes, status, save } = useResource(load);
  return (
    <>
      <h1>Notes</h1>
      <form onSubmit={onFields((note) => save(() => request("POST", "/api/notes", note)))}>
        <input name="title" aria-label="New note" required />
        <button type="submit">Add</button>
      </form>
      <ul>
        {notes?.map(({ id, title, body }) => (
          <li key={id} data-id={id}>
            <span className="title">{title}</span>
            <form onSubmit={onFields((note) => save(() => request("PATCH", `/api/notes/${id}`, note)))}>
              <input name="title" aria-label="Title" defaultValue={title} required />
              <input name="body" aria-label="Text" defaultValue={body} />
              <button type="submit">Save</button>
            </form>
            <button type="button" onClick={() => save(() => request("DELETE", `/api/notes/${id}`))}>
              Delete
            </button>
          </li>
        ))}
      </ul>
      <output>{status}</output>
    </>
  );
}
