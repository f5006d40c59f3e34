import { join } from "node:path";
import { Node, Project, ts } from "ts-morph";
import { expect, test } from "vitest";
import { workspaces } from "../../scripts/workspaces.mjs";

const entries = workspaces.flatMap(({ folder, manifest }) =>
  Object.entries(manifest.exports).map(([subpath, target]) => [
    manifest.name + subpath.slice(1),
    join(folder, target["@turnwise/source"]),
  ]),
);
// With `paths` and the classic resolution, no dependency's types are loaded.
const project = new Project({
  compilerOptions: {
    moduleResolution: ts.ModuleResolutionKind.Classic,
    paths: Object.fromEntries(entries.map(([specifier, path]) => [specifier, [path]])),
    jsx: ts.JsxEmit.Preserve,
    types: [],
    noLib: true,
  },
});
project.addSourceFilesAtPaths(entries.map(([, path]) => path));
const exported = entries.flatMap(([specifier, path]) =>
  [...project.getSourceFile(path).getExportedDeclarations()].map(([name, [declaration]]) => ({
    specifier,
    name,
    declaration,
  })),
);

test("every export has a doc comment", () => {
  const bare = exported.filter(({ declaration }) => {
    const node = Node.isVariableDeclaration(declaration) ? declaration.getVariableStatement() : declaration;
    return node.getJsDocs().length === 0;
  });
  expect(exported.length).toBeGreaterThan(200);
  expect(bare.map(({ specifier, name }) => `${specifier}: ${name}`)).toEqual([]);
});

test("no entry point has more than 30 names, the types that events are made of aside", () => {
  const isEventType = (declaration) =>
    !Node.isFunctionDeclaration(declaration) &&
    /transcript\/src\/(events|values)\.ts$/.test(declaration.getSourceFile().getFilePath());
  const counted = exported.filter(
    ({ specifier, declaration }) => specifier !== "@turnwise/transcript" || !isEventType(declaration),
  );
  const crowded = Object.entries(Object.groupBy(counted, ({ specifier }) => specifier)).filter(
    ([, names]) => names.length > 30,
  );
  expect(crowded.map(([specifier]) => specifier)).toEqual([]);
});
