// Imports point only down the table in docs/architecture.md.
import { globSync, readFileSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { root, workspaces } from "./workspaces.mjs";

const spine = ["core", "process", "providers", "tools", "transcript"];
const allowed = {
  cli: workspaces.map(({ name }) => name),
  testing: spine,
  cluster: spine,
  server: spine,
  knowledge: spine,
  react: ["transcript"],
  core: ["tools", "transcript"],
  providers: ["process", "transcript"],
  tools: ["process", "transcript"],
  files: ["process", "transcript"],
  process: ["transcript"],
  transcript: [],
};
/** The pgvector index implements an interface of the knowledge package, and loads none of its code. */
const typesOnly = { cluster: ["knowledge"] };
const inBrowser = ["transcript", "react"];

/** In providers, every other folder is one vendor's. Only `discover` and the files at the top may import those. */
const sharedByVendors = ["agent", "http"];

function reachesAnotherVendor(file, target) {
  const [from, to] = [file, target].map(
    (path) => /^packages\/providers\/src\/([^/]+)\//.exec(relative(root, path).replaceAll(sep, "/"))?.[1],
  );
  return Boolean(from && to) && from !== to && from !== "discover" && !sharedByVendors.includes(to);
}

/** In core, a folder may import those after it. Any other folder is a plugin, which imports none and is imported by none. */
const coreFolders = ["api", "schedule", "turn", "context", "log", "stores"];

/** The files at the top of core are leaves that all may import. `index.ts` is the entry point, which none may. */
function breaksOrderOfCore(file, target) {
  const [from, to] = [file, target].map(
    (path) => /^packages\/core\/src\/([^/]+)/.exec(relative(root, path).replaceAll(sep, "/"))?.[1],
  );
  if (!from || !to || from === to) return false;
  if (to.endsWith(".ts")) return to === "index.ts";
  // The meter is a leaf too, since plugins count with it.
  if (to === "meter") return false;
  if (from === "index.ts") return !coreFolders.includes(to);
  return !coreFolders.includes(from) || coreFolders.indexOf(to) < coreFolders.indexOf(from);
}

for (const { name, folder } of workspaces) {
  for (const file of globSync(join(folder, "src/**/*.{ts,tsx}"))) {
    const statements = readFileSync(file, "utf8").matchAll(
      /^(?:import|export) (type )?(?:[^;"=]*? from )?"([^"]+)"|\bimport\("([^"]+)"\)/gm,
    );
    for (const [, isType, stated, loaded] of statements) {
      const specifier = stated ?? loaded;
      const sibling = /^@turnwise\/([^/]+)/.exec(specifier)?.[1];
      const wrong = sibling
        ? ![name, ...allowed[name], ...((isType && typesOnly[name]) || [])].includes(sibling)
        : specifier.startsWith(".")
          ? !resolve(dirname(file), specifier).startsWith(folder + sep) ||
            reachesAnotherVendor(file, resolve(dirname(file), specifier)) ||
            breaksOrderOfCore(file, resolve(dirname(file), specifier))
          : specifier.startsWith("node:") && inBrowser.includes(name) && !file.includes(".test.");
      if (!wrong) continue;
      console.error(`${relative(root, file)} may not import ${specifier}.`);
      process.exitCode = 1;
    }
  }
}
