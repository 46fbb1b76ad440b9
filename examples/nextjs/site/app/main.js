"use client";

import { useEffect, useState } from "react";

/**
 * Shows the page once its handlers are attached, so that an early click is not lost.
 * @param {{children: import("react").ReactNode}} props
 */
export function Main({ children }) {
  const [hydrated, setHydrated] = useState(false);
  useEffect(() => setHydrated(true), []);
  return <main style={{ visibility: hydrated ? "visible" : "hidden" }}>{children}</main>;
}
