"use client";

import { startTransition } from "react";
import { setTaskDone } from "./actions.js";

/**
 * Calls its action from script, with positional arguments and no form.
 * @param {{id: number, done: boolean}} props
 */
export function Done({ id, done }) {
  const toggle = () => startTransition(() => setTaskDone(id, !done));
  return <input type="checkbox" name="done" aria-label="Done" checked={done} onChange={toggle} />;
}
