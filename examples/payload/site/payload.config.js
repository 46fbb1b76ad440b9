import { sqliteAdapter } from "@payloadcms/db-sqlite";
import { buildConfig } from "payload";

export default buildConfig({
  secret: "a secret for tests only",
  telemetry: false,
  admin: { user: "users", avatar: "default" },
  typescript: { autoGenerate: false },
  db: sqliteAdapter({
    client: { url: `file:${process.env.APP_DIR}/app.db` },
    push: process.env.SEED === "1",
    busyTimeout: 10_000,
    wal: true,
  }),
  collections: [
    { slug: "users", auth: true, admin: { useAsTitle: "email" }, fields: [] },
    {
      slug: "posts",
      admin: { useAsTitle: "title" },
      versions: true,
      fields: [{ name: "title", type: "text", required: true }],
    },
    {
      slug: "media",
      upload: { staticDir: `${process.env.APP_DIR}/media` },
      fields: [{ name: "alt", type: "text" }],
    },
  ],
});
