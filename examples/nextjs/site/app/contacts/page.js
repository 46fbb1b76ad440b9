"use client";

import { onFields, useResource } from "../../lib/hooks.js";
import { request } from "../../lib/request.js";

const operations = {
  Contacts: "query Contacts { contacts { id name email } }",
  CreateContact: "mutation CreateContact($input: ContactInput!) { createContact(input: $input) { id } }",
  UpdateContact:
    "mutation UpdateContact($id: ID!, $input: ContactInput!) { updateContact(id: $id, input: $input) { id } }",
  DeleteContact: "mutation DeleteContact($id: ID!) { deleteContact(id: $id) }",
};

/** @type {(operationName: keyof typeof operations, variables?: object) => Promise<any>} */
async function send(operationName, variables = {}) {
  const query = operations[operationName];
  const { data, errors } = await request("POST", "/api/graphql", { operationName, query, variables });
  if (errors) throw new Error(errors[0].message);
  return data;
}

const load = () => send("Contacts");

// This page uses GraphQL.
export default function Contacts() {
  const { data, status, save } = useResource(load);
  return (
    <>
      <h1>Contacts</h1>
      <form onSubmit={onFields((input) => save(() => send("CreateContact", { input })))}>
        <input name="name" aria-label="New contact" required />
        <input name="email" aria-label="New address" />
        <button type="submit">Add</button>
      </form>
      <ul>
        {data?.contacts.map(({ id, name, email }) => (
          <li key={id} data-id={id}>
            <span className="title">{name}</span>
            <form onSubmit={onFields((input) => save(() => send("UpdateContact", { id, input })))}>
              <input name="name" aria-label="Name" defaultValue={name} required />
              <input name="email" aria-label="Email" defaultValue={email} />
              <button type="submit">Save</button>
            </form>
            <button type="button" onClick={() => save(() => send("DeleteContact", { id }))}>
              Delete
            </button>
          </li>
        ))}
      </ul>
      <output>{status}</output>
    </>
  );
}
