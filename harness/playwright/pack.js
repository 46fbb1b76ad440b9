// Usage: node pack.js DIR [GOOS/GOARCH...]
// Packs this package into DIR, with a package of the command for each platform, or else for this machine, and prints
// the archives' paths. A VERSION such as v1.2.3 replaces that in package.json.
const { execFileSync, execSync } = require("node:child_process");
const fs = require("node:fs");
const { tmpdir } = require("node:os");
const { join, resolve } = require("node:path");
const manifest = require("./package.json");

const [folder, ...platforms] = process.argv.slice(2);
if (!folder) {
  console.error("usage: node pack.js DIR [GOOS/GOARCH...]");
  process.exit(2);
}
const version = /^v?(\d+\.\d+\.\d+(-[\w.-]+)?)$/.exec(process.env.VERSION ?? "")?.[1] ?? manifest.version;
const work = fs.mkdtempSync(join(tmpdir(), "loaner-pack-"));
process.on("exit", () => fs.rmSync(work, { recursive: true }));

/**
 * @param {string} dir
 * @param {object} contents Its package.json.
 */
function pack(dir, contents) {
  fs.writeFileSync(join(dir, "package.json"), `${JSON.stringify(contents, null, 2)}\n`);
  const archive = execSync("npm pack --loglevel=error", { cwd: dir, encoding: "utf8" }).trim();
  fs.cpSync(join(dir, archive), resolve(folder, archive));
  console.log(resolve(folder, archive));
}

/**
 * @param {string} [platform] Without one, the command is built as any other program on this machine.
 * @returns {string} The package's name.
 */
function packCommand(platform) {
  const [GOOS, GOARCH] = platform?.split("/") ?? [];
  const os = GOOS?.replace("windows", "win32") ?? process.platform;
  const cpu = GOARCH?.replace("amd64", "x64") ?? process.arch;
  const name = `${manifest.name}-${os}-${cpu}`;
  const dir = join(work, name);
  const program = join(dir, os === "win32" ? "loaner.exe" : "loaner");
  console.error(`building the command for ${os} on ${cpu}; the first time takes a minute or two`);
  execFileSync("go", ["build", ...(platform ? ["-trimpath"] : []), "-ldflags=-s -w", "-o", program, "../cmd/loaner"], {
    cwd: __dirname,
    env: { ...process.env, ...(platform && { GOOS, GOARCH, CGO_ENABLED: "0" }) },
    stdio: ["ignore", "ignore", "inherit"],
  });
  fs.cpSync(join(__dirname, "LICENSE"), join(dir, "LICENSE"));
  const { license, repository } = manifest;
  const description = `The loaner command for ${os} on ${cpu}.`;
  pack(dir, { name, version, description, license, repository, os: [os], cpu: [cpu], preferUnplugged: true });
  return name;
}

const commands = platforms.length > 0 ? platforms.map(packCommand) : [packCommand()];
const optionalDependencies = Object.fromEntries(commands.map((name) => [name, version]));
fs.cpSync(__dirname, join(work, manifest.name), { recursive: true });
pack(join(work, manifest.name), { ...manifest, version, optionalDependencies });
