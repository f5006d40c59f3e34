// Writes the zod schemas of events from their TypeScript types, so that an event's shape has one home.
// Without --write it fails if the file is out of date.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Node, Project } from "ts-morph";
import { root } from "./workspaces.mjs";

const folder = join(root, "packages", "transcript", "src");
const output = join(folder, "event-schemas.ts");
const project = new Project({ compilerOptions: { strict: true, allowImportingTsExtensions: true, types: [] } });
const events = project.addSourceFileAtPath(join(folder, "events.ts"));

/** Types whose schema says more than the compiler knows, or refers back to the whole. */
const BY_NAME = {
  Count: "z.int().nonnegative()",
  JsonObject: "z.record(z.string(), z.unknown())",
  EventBody: "body",
};
/** The schemas of interfaces, each after those that it uses. */
const named = new Map();

function schemaOf(type) {
  if (type.isUnknown()) return "z.unknown()";
  if (type.isBoolean()) return "z.boolean()";
  if (type.isNumber()) return "z.number()";
  // An intersection is the `string & {}` of a set of names that later versions may extend.
  if (type.isString() || type.isIntersection()) return "z.string()";
  if (type.isLiteral()) return `z.literal(${type.getText()})`;
  if (type.isUnion()) return unionOf(type.getUnionTypes());
  if (type.isArray()) return `z.array(${schemaOf(type.getArrayElementType())})`;
  if (!type.isObject()) throw new Error(`There is no schema for the type ${type.getText()}.`);
  if (!type.isInterface()) return objectOf(type);
  const name = type
    .getSymbol()
    .getName()
    .replace(/^./, (letter) => letter.toLowerCase());
  if (!named.has(name)) named.set(name, objectOf(type));
  return name;
}

function unionOf(all) {
  const types = all.filter((type) => !type.isUndefined());
  if (types.length === 1) return schemaOf(types[0]);
  if (types.some((type) => type.isIntersection())) return "z.string()";
  const literals = types
    .filter((type) => type.isLiteral())
    .map((type) => type.getText())
    .sort();
  const others = types.filter((type) => !type.isLiteral());
  const tag = ["type", "kind"].find((key) => literals.length === 0 && others.every((type) => type.getProperty(key)));
  const members = others.map(schemaOf);
  if (literals.length > 0)
    members.unshift(literals.join() === "false,true" ? "z.boolean()" : `z.literal([${literals}])`);
  if (members.length === 1) return members[0];
  return tag ? `z.discriminatedUnion("${tag}", [${members}])` : `z.union([${members}])`;
}

function fieldsOf(type) {
  return type.getProperties().map((property) => {
    const [declaration] = property.getDeclarations();
    const written = Node.isTyped(declaration) ? declaration.getTypeNode().getText() : "";
    const schema = BY_NAME[written] ?? schemaOf(property.getTypeAtLocation(declaration));
    // JSON leaves out a field whose value is undefined, which `unknown` allows.
    const mayBeAbsent = property.isOptional() || written === "unknown";
    return `"${property.getName()}": ${schema}${mayBeAbsent ? ".optional()" : ""}`;
  });
}

function objectOf(type) {
  return `z.object({ ${fieldsOf(type)} })`;
}

const payloads = fieldsOf(events.getInterfaceOrThrow("Payloads").getType());
const source = `// Written by \`npm run sync\` from the types in events.ts and values.ts. Change those, not this file.
import { z } from "zod";
import type { EventType } from "./events.ts";

${[...named].map(([name, schema]) => `const ${name} = ${schema};`).join("\n")}

/** What each type of event carries. \`body\` is the schema of an event that is nested in another. */
export function payloadSchemas(body: z.ZodType): Record<EventType, z.ZodType> {
  return {\n${payloads}};
}
`;
const biome = join(root, "node_modules", "@biomejs", "biome", "bin", "biome");
const formatted = execFileSync(process.execPath, [biome, "format", `--stdin-file-path=${output}`], {
  input: source,
  cwd: root,
  encoding: "utf8",
});

if (process.argv.includes("--write")) writeFileSync(output, formatted);
else if (readFileSync(output, "utf8") !== formatted) {
  console.error("The events' types have changed. Run npm run sync to write their schemas.");
  process.exitCode = 1;
}
