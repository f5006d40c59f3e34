/** A plain turn needs none of the archive, so it is loaded on first use. */
export function loadArchive(): Promise<typeof import("./archive/index.ts")> {
  return import("./archive/index.ts");
}
