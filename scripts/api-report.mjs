// Writes api/<package>.md from the built declarations: every export, and the types that those mention.
// Without --write it fails if a report has changed, so that no change to the API goes unannounced.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Node, Project, SyntaxKind, ts } from "ts-morph";
import { root, workspaces } from "./workspaces.mjs";

const project = new Project({
  compilerOptions: { module: ts.ModuleKind.NodeNext, target: ts.ScriptTarget.ES2023, types: [] },
});
const printer = ts.createPrinter({ removeComments: true });
const entries = workspaces.map(({ folder, manifest }) =>
  Object.entries(manifest.exports).map(([subpath, { types }]) => [
    manifest.name + subpath.slice(1),
    project.addSourceFileAtPath(join(folder, types)),
  ]),
);

function print(declaration) {
  const node = Node.isVariableDeclaration(declaration) ? declaration.getVariableStatement() : declaration;
  return printer
    .printNode(ts.EmitHint.Unspecified, node.compilerNode, node.getSourceFile().compilerNode)
    .replace(/^(export )?(declare )?/, "");
}

/** The top-level declarations that this one names, in any of our packages. */
function mentionedBy(declaration) {
  return declaration
    .getDescendantsOfKind(SyntaxKind.Identifier)
    .flatMap((name) => (name.getSymbol()?.getAliasedSymbol() ?? name.getSymbol())?.getDeclarations() ?? [])
    .filter((found) =>
      Node.isSourceFile(
        Node.isVariableDeclaration(found) ? found.getVariableStatement()?.getParent() : found.getParent(),
      ),
    )
    .filter((found) => !found.getSourceFile().isInNodeModules());
}

const exported = new Set(entries.flat().flatMap(([, file]) => [...file.getExportedDeclarations().values()].flat()));
const block = (title, lines) => `## ${title}\n\n\`\`\`typescript\n${lines.join("\n")}\n\`\`\`\n`;

for (const [index, { name, manifest }] of workspaces.entries()) {
  const reached = new Set();
  const blocks = entries[index].map(([specifier, file]) => {
    const declarations = [...file.getExportedDeclarations()]
      .sort(([a], [b]) => (a < b ? -1 : 1))
      .flatMap(([, found]) => found);
    for (const declaration of declarations) reached.add(declaration);
    return block(`${specifier} (${file.getExportedDeclarations().size} names)`, declarations.map(print));
  });
  for (const declaration of reached)
    for (const found of mentionedBy(declaration)) if (!exported.has(found)) reached.add(found);
  const unnamed = [...reached]
    .filter((declaration) => !exported.has(declaration))
    .map(print)
    .sort();
  const report = [
    `# ${manifest.name}\n\nWritten by \`npm run sync\`.\n`,
    ...blocks,
    ...(unnamed.length > 0 ? [block("Mentioned, but not exported", unnamed)] : []),
  ].join("\n");

  const path = join(root, "api", `${name}.md`);
  if (process.argv.includes("--write")) writeFileSync(path, report);
  else if (!existsSync(path) || readFileSync(path, "utf8") !== report) {
    console.error(`The API of ${manifest.name} has changed. If that is meant, run npm run sync, and add a changeset.`);
    process.exitCode = 1;
  }
}
