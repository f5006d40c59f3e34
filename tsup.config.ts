import { readFileSync } from "node:fs";
import { defineConfig } from "tsup";

interface Manifest {
  exports: Record<string, { "@turnwise/source": string }>;
  bin?: Record<string, string>;
  optionalDependencies?: Record<string, string>;
}

// Runs in each package's folder. A package's entry points are whatever its manifest exports.
const manifest: Manifest = JSON.parse(readFileSync("package.json", "utf8"));
const exported = Object.values(manifest.exports).map((entry) => entry["@turnwise/source"]);
const sources = manifest.bin ? [...exported, "./src/bin.ts"] : exported;

export default defineConfig({
  entry: Object.fromEntries(sources.map((source) => [source.replace(/^\.\/src\/|\.tsx?$/g, ""), source])),
  format: "esm",
  target: "node22",
  splitting: true,
  clean: true,
  external: Object.keys(manifest.optionalDependencies ?? {}),
  // `node:sqlite` exists only under its prefix.
  removeNodeProtocol: false,
});
