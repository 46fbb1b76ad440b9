/** @type {import("next").NextConfig} */
export default {
  // Under `next dev`, node_modules is a link to the installed copy, and Turbopack follows links only inside its root.
  turbopack: { root: "/" },
  // Next.js would otherwise ask the network about upgrades, and write files of its own.
  agentRules: false,
  experimental: { agentUpgrade: false },
};
