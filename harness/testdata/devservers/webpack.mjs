// Usage: node webpack.mjs PORT BACKEND
import webpack from "webpack";
import Server from "webpack-dev-server";

const [port, target] = process.argv.slice(2);
const options = {
  host: "127.0.0.1",
  port: Number(port),
  static: { directory: ".", watch: false },
  proxy: [{ context: ["/me", "/login", "/socket"], target, ws: true }],
};
await new Server(options, webpack({ mode: "development", entry: "./main.js" })).start();
