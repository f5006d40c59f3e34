/** Names that look the same but differ in their characters. A model writes the plain form of what it sees. */
import { lstat, readdir } from "node:fs/promises";
import { join, posix } from "node:path";
import { refusal } from "./refusal.ts";

/** With composed accents, ordinary spaces and straight quotes, and without invisible marks. */
export function plainForm(name: string): string {
  return name
    .normalize("NFC")
    .replace(/\p{Zs}/gu, " ")
    .replace(/[\u2018\u2019]/g, "'")
    .replace(/\p{Cf}/gu, "");
}

/** The name as it is on disk. A part that does not exist stands for the one entry that looks like it, if there is one. */
export async function spellingOnDisk(layers: readonly string[], name: string): Promise<string> {
  const exists = async (path: string): Promise<boolean> =>
    (await Promise.allSettled(layers.map((layer) => lstat(join(layer, path))))).some(
      ({ status }) => status === "fulfilled",
    );
  if (await exists(name)) return name;
  const folder = name.includes("/") ? await spellingOnDisk(layers, posix.dirname(name)) : "";
  const own = posix.basename(name);
  const entries = (await Promise.all(layers.map((layer) => readdir(join(layer, folder)).catch(() => [])))).flat();
  const wanted = plainForm(own);
  const alike = entries.includes(own) ? [own] : [...new Set(entries.filter((entry) => plainForm(entry) === wanted))];
  if (alike.length <= 1) return posix.join(folder, alike[0] ?? own);
  throw refusal(
    `${name} does not exist, and several names look like it: ${alike.map(spelledOut).join(", ")}.`,
    "Use one of them exactly.",
  );
}

/** As a JSON string in which every character can be told apart. */
export function spelledOut(name: string): string {
  return JSON.stringify(name).replace(
    /[^ -~]/g,
    (unit) => `\\u${unit.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}`,
  );
}
