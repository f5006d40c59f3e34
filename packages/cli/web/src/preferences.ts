import { useSyncExternalStore } from "react";

type Name = "theme" | "model";

function subscribe(listener: () => void): () => void {
  addEventListener("storage", listener);
  return () => removeEventListener("storage", listener);
}

/** A choice that this browser remembers, and its tabs share. */
export function usePreference(name: Name): [string | undefined, (value: string) => void] {
  const key = `turnwise/1/${name}`;
  function set(value: string): void {
    localStorage.setItem(key, value);
    dispatchEvent(new StorageEvent("storage", { key }));
  }
  return [useSyncExternalStore(subscribe, () => localStorage.getItem(key)) ?? undefined, set];
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");

function subscribeToSystem(listener: () => void): () => void {
  prefersDark.addEventListener("change", listener);
  return () => prefersDark.removeEventListener("change", listener);
}

export function useAppearance(): "light" | "dark" {
  const [theme] = usePreference("theme");
  const system = useSyncExternalStore(subscribeToSystem, () => (prefersDark.matches ? "dark" : "light"));
  return theme === "light" || theme === "dark" ? theme : system;
}
