// Runs in each package's folder. A package's entry points are whatever its manifest exports.
import { chmodSync, readFileSync } from "node:fs";
import { defineConfig } from "rolldown";

interface Manifest {
  name: string;
  exports: Record<string, { "@turnwise/source": string }>;
  bin?: Record<string, string>;
  dependencies?: Record<string, string>;
  optionalDependencies?: Record<string, string>;
  peerDependencies?: Record<string, string>;
}

/**
 * Node spends as long on finding and linking a file as on compiling 25 kB of it. So what a plain model turn needs of a
 * package is one chunk: these sources, and all that they import.
 * tests/core/lazy-imports.test.ts keeps the heavy parts out of it.
 */
const PLAIN_TURN: Record<string, RegExp> = {
  "@turnwise/core": /core\/src\/(index|stores\/columns|stores\/sqlite\/file)\.ts$/,
  "@turnwise/providers": /providers\/src\/(http\/|define\.ts$)/,
  "@turnwise/tools": /tools\/src\/gate\/index\.ts$/,
  "@turnwise/transcript": /transcript\/src\/index\.ts$/,
};

const manifest: Manifest = JSON.parse(readFileSync("package.json", "utf8"));
const exported = Object.values(manifest.exports).map((entry) => entry["@turnwise/source"]);
const sources = manifest.bin ? [...exported, "./src/bin.ts"] : exported;
const installed = Object.keys({
  ...manifest.dependencies,
  ...manifest.optionalDependencies,
  ...manifest.peerDependencies,
});
const plainTurn = PLAIN_TURN[manifest.name];

export default defineConfig({
  input: Object.fromEntries(sources.map((source) => [source.replace(/^\.\/src\/|\.tsx?$/g, ""), source])),
  external: [/^node:/, ...installed.map((name) => new RegExp(`^${name}(/|$)`))],
  platform: "node",
  transform: { target: "node22" },
  preserveEntrySignatures: "strict",
  // No module does anything by being imported, so an import that is not used can go.
  treeshake: { moduleSideEffects: false },
  plugins: [manifest.bin && { name: "executable", writeBundle: () => chmodSync("dist/bin.js", 0o755) }],
  output: {
    dir: "dist",
    cleanDir: true,
    // One other character would double the size of a file's text in memory, and slow its parsing.
    charset: "ascii",
    comments: { jsdoc: false },
    minifyInternalExports: false,
    codeSplitting: {
      groups: plainTurn ? [{ name: "plain-turn", test: (id) => plainTurn.test(id.replaceAll("\\", "/")) }] : [],
    },
  },
});
