"use client";

import { useResource } from "../../lib/hooks.js";
import { request } from "../../lib/request.js";

const load = () => request("GET", "/api/preferences");

export function Preferences() {
  const { data, status, save } = useResource(load);
  if (!data) return null;
  /** @param {{theme?: string, digest?: boolean}} change */
  const set = (change) => save(() => request("PUT", "/api/preferences", { ...data, ...change }));
  return (
    <section>
      <select aria-label="Theme" value={data.theme} onChange={(event) => set({ theme: event.target.value })}>
        <option>light</option>
        <option>dark</option>
        <option>sepia</option>
      </select>
      <label>
        <input type="checkbox" checked={data.digest} onChange={() => set({ digest: !data.digest })} /> Weekly digest
      </label>
      <output>{status}</output>
    </section>
  );
}
