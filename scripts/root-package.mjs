// The root package, `turnwise`, is all the workspaces in one, because npm installs only the root of a git URL.
//   --bundle   copies their builds into bundle/, with their imports of each other pointed at the root's subpaths
//   --write    derives the root's exports and dependencies from theirs
//   --check    fails if --write would change anything
import { cpSync, globSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { root, workspaces } from "./workspaces.mjs";

function bundle() {
  rmSync(join(root, "bundle"), { recursive: true, force: true });
  const sibling = new RegExp(`(["'])@turnwise/(?=(?:${workspaces.map(({ name }) => name).join("|")})[/"'])`, "g");
  for (const { name, folder } of workspaces)
    cpSync(join(folder, "dist"), join(root, "bundle", name, "dist"), { recursive: true });
  for (const file of globSync(join(root, "bundle/**/*.{js,d.ts}"))) {
    writeFileSync(file, readFileSync(file, "utf8").replace(sibling, "$1turnwise/"));
  }
}

function derived() {
  const subpaths = workspaces.flatMap(({ name, manifest }) =>
    Object.entries(manifest.exports).map(([subpath, target]) => {
      const moved = (path) => `./bundle/${name}${path.slice(1)}`;
      return [`./${name}${subpath.slice(1)}`, { types: moved(target.types), default: moved(target.default) }];
    }),
  );
  const outside = (field) =>
    workspaces
      .flatMap(({ manifest }) => Object.entries(manifest[field] ?? {}))
      .filter(([name]) => !name.startsWith("@turnwise/"))
      .sort();
  const exports = Object.fromEntries(subpaths);
  return {
    version: workspaces[0].manifest.version,
    bin: { turnwise: "bundle/cli/dist/bin.js" },
    exports: { ".": exports["./core"], ...exports },
    dependencies: Object.fromEntries(outside("dependencies")),
    optionalDependencies: Object.fromEntries(outside("optionalDependencies")),
    peerDependencies: Object.fromEntries(outside("peerDependencies")),
    peerDependenciesMeta: Object.fromEntries(outside("peerDependencies").map(([name]) => [name, { optional: true }])),
  };
}

const path = join(root, "package.json");
const manifest = JSON.parse(readFileSync(path, "utf8"));
const [mode] = process.argv.slice(2);
if (mode === "--bundle") bundle();
else if (mode === "--write") writeFileSync(path, `${JSON.stringify({ ...manifest, ...derived() }, null, 2)}\n`);
else if (!isDeepStrictEqual(manifest, { ...manifest, ...derived() })) {
  console.error("The root package.json is behind its workspaces. Run: npm run sync");
  process.exitCode = 1;
}
