import { useCallback, useEffect, useState } from "react";

/**
 * Loads a page's data. `save` runs a write, loads the data again, and then says how it went in `status`.
 * @template T
 * @param {() => Promise<T>} load
 * @returns {{data: T | undefined, status: string, save: (write: () => Promise<unknown>) => Promise<void>}}
 */
export function useResource(load) {
  const [data, setData] = useState();
  const [status, setStatus] = useState("");
  const refresh = useCallback(async () => setData(await load()), [load]);
  useEffect(() => void refresh(), [refresh]);

  /** @param {() => Promise<unknown>} write */
  async function save(write) {
    setStatus("Saving");
    try {
      await write();
      await refresh();
      setStatus("Saved");
    } catch (error) {
      setStatus(`Failed: ${error.message}`);
    }
  }
  return { data, status, save };
}

/**
 * Makes a form's submit handler, which passes on the fields and sends nothing itself.
 * @param {(fields: Record<string, string>) => void} handle
 * @returns {(event: import("react").FormEvent<HTMLFormElement>) => void}
 */
export function onFields(handle) {
  return (event) => {
    event.preventDefault();
    handle(Object.fromEntries(new FormData(event.currentTarget)));
  };
}
