"use client";

import { useEffect, useState } from "react";
import { load, save } from "./actions.js";

// This page reads and saves by server actions that look alike: each takes one string.
export default function Bio() {
  const [bio, setBio] = useState(/** @type {string | undefined} */ (undefined));
  const [status, setStatus] = useState("");
  useEffect(() => void load("bio").then(setBio), []);
  if (bio === undefined) return <p>Loading</p>;
  return (
    <>
      <input aria-label="Bio" value={bio} onChange={({ target }) => setBio(target.value)} />
      <button type="button" onClick={() => save(bio).then(() => setStatus("Stored"))}>
        Store
      </button>
      <p id="status">{status}</p>
    </>
  );
}
