import { buildSchema, graphql } from "graphql";
import { row, rows, run } from "../../../lib/database.js";
import { withUser } from "../../../lib/session.js";

const schema = buildSchema(`
  type Contact { id: ID!, name: String!, email: String! }
  input ContactInput { name: String!, email: String! }
  type Query { contacts: [Contact!]!, contact(id: ID!): Contact }
  type Mutation {
    createContact(input: ContactInput!): Contact!
    updateContact(id: ID!, input: ContactInput!): Contact!
    deleteContact(id: ID!): Boolean!
  }
`);

/** @typedef {{id: string, input: {name: string, email: string}}} Arguments */

/** @type {Record<string, (args: Arguments, user: import("../../../lib/session.js").User) => unknown>} */
const rootValue = {
  contacts: (_args, user) => rows("select * from contacts where user_id = ? order by id", user.id),
  contact: ({ id }, user) => row("select * from contacts where id = ? and user_id = ?", id, user.id),
  createContact: ({ input: { name, email } }, user) =>
    row("insert into contacts (name, email, user_id) values (?, ?, ?) returning *", name, email, user.id),
  updateContact: ({ id, input: { name, email } }, user) =>
    row("update contacts set name = ?, email = ? where id = ? and user_id = ? returning *", name, email, id, user.id),
  deleteContact: ({ id }, user) => run("delete from contacts where id = ? and user_id = ?", id, user.id) > 0,
};

export const POST = withUser(async (user, request) => {
  const { query: source, variables: variableValues, operationName } = await request.json();
  return Response.json(await graphql({ schema, rootValue, contextValue: user, source, variableValues, operationName }));
});
