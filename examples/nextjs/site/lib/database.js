import Database from "libsql";

/** @typedef {string | number} Value */

/** @type {import("libsql").Database | undefined} It is opened on first use, since a build has no database. */
let database;

/** @param {string} sql */
function prepare(sql) {
  if (!database) {
    database = new Database(String(process.env.DATABASE_FILE));
    database.exec("pragma busy_timeout = 5000; pragma foreign_keys = on");
  }
  return database.prepare(sql);
}

/** @type {(sql: string, ...values: Value[]) => any[]} Runs a statement that returns rows. */
export const rows = (sql, ...values) => prepare(sql).all(values);

/** @type {(sql: string, ...values: Value[]) => any} Runs a statement that returns one row, or none. */
export const row = (sql, ...values) => rows(sql, ...values)[0];

/** @type {(sql: string, ...values: Value[]) => number} Runs a statement, and counts the rows that it changed. */
export const run = (sql, ...values) => prepare(sql).run(values).changes;
