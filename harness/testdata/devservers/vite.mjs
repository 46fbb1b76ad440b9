// Usage: node vite.mjs PORT BACKEND
import { createServer } from "vite";

const [port, target] = process.argv.slice(2);
const vite = await createServer({
  server: {
    host: "127.0.0.1",
    port: Number(port),
    ws: { timeout: 100 }, // the milliseconds between pings, in place of 30,000
    proxy: { "^/(me|login|socket)": { target, ws: true } },
  },
});
await vite.listen();
