import { existsSync, globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { scriptedServer } from "@turnwise/testing";
import { build } from "esbuild";
import { afterAll, beforeAll, expect, test } from "vitest";
import { workspaces } from "../../scripts/workspaces.mjs";
import { asImport, asRequire, emptyProject, mainJob, root, run, script } from "./support.ts";

const [project, coreOnly] = [emptyProject(), emptyProject()];
const server = await scriptedServer(script);
const tarball = (name) => globSync(join(project.cwd, `turnwise-${name}-*.tgz`))[0];
const tool = (name) => join(root, "node_modules/.bin", name);
const done = { stdout: "Refunded 5\n", stderr: "" };
afterAll(() => server.close());

beforeAll(async () => {
  await run(process.execPath, [join(root, "scripts/tarballs.mjs"), project.cwd]);
  await project.install(...workspaces.map(({ name }) => tarball(name)), "zod@4", "@types/node@22");
  project.write("job.js", mainJob(asImport));
}, 600_000);

test("the main job runs from ESM and from CommonJS, prints nothing else, and exits by itself", async () => {
  project.write("job.cjs", mainJob(asRequire));
  expect(await project.run("node", "job.js", server.baseURL)).toEqual(done);
  expect(await project.run("node", "job.cjs", server.baseURL)).toEqual(done);
});

test.each(["esm", "cjs"])("it runs from an esbuild bundle in %s", async (format) => {
  const outfile = join(coreOnly.cwd, format === "esm" ? "bundle.mjs" : "bundle.cjs");
  await build({
    entryPoints: [join(project.cwd, "job.js")],
    outfile,
    bundle: true,
    platform: "node",
    format,
    logLevel: "error",
  });
  expect(await coreOnly.run("node", outfile, server.baseURL)).toEqual(done);
});

test("it compiles against the packed types", async () => {
  project.write("job.ts", mainJob(asImport));
  // No vendor's SDK is installed here.
  const { exports } = workspaces.find(({ name }) => name === "providers").manifest;
  const imports = Object.keys(exports).map(
    (path, index) => `export * as p${index} from "@turnwise/providers${path.slice(1)}";`,
  );
  project.write("providers.ts", imports.join("\n"));
  const flags = ["--noEmit", "--strict", "--module", "nodenext", "--types", "node"];
  expect((await project.run(tool("tsc"), ...flags, "job.ts", "providers.ts").catch((error) => error)).stdout).toBe("");
});

test("every subpath that needs no optional peer can be required, and prints nothing", async () => {
  const all = workspaces.flatMap(({ manifest }) =>
    Object.keys(manifest.exports).map((subpath) => manifest.name + subpath.slice(1)),
  );
  const plain = all.filter((specifier) => !/\/(temporal|workflows)$/.test(specifier));
  project.write("all.cjs", plain.map((specifier) => `require("${specifier}");`).join("\n"));
  expect(await project.run("node", "all.cjs")).toEqual({ stdout: "", stderr: "" });
});

test("the command runs", async () => {
  const { stdout } = await project.run(
    "node_modules/.bin/turnwise",
    "run",
    "--base-url",
    server.baseURL,
    "--model",
    "m1",
    "Hi",
  );
  expect(stdout).toBe("Hello\n");
});

test("installing core brings no model vendor's SDK", async () => {
  await coreOnly.install(...["core", "process", "tools", "transcript"].map(tarball));
  const installed = (name) => existsSync(join(coreOnly.cwd, "node_modules", name));
  expect(["@turnwise/core", "openai", "@anthropic-ai/sdk", "@google/genai", "ollama"].filter(installed)).toEqual([
    "@turnwise/core",
  ]);
});

test.each(workspaces.map(({ name }) => name))(
  "%s passes publint and are-the-types-wrong, and has a README",
  async (name) => {
    expect((await run(tool("publint"), ["--strict", tarball(name)])).stdout).toContain("All good");
    await run(tool("attw"), ["--profile", "esm-only", "--no-definitely-typed", tarball(name)]);
    expect(readFileSync(join(project.cwd, "node_modules/@turnwise", name, "README.md"), "utf8")).toContain(
      `@turnwise/${name}`,
    );
  },
);

test("the workspace's browser test passes on the packed command", async () => {
  const env = { ...process.env, TURNWISE_BIN: join(project.cwd, "node_modules/@turnwise/cli/dist/bin.js") };
  const args = [join(root, "scripts/test-real.mjs"), "tests/real/workspace.test.ts"];
  const { stdout } = await run(process.execPath, args, { env });
  expect(stdout).toMatch(/Tests .*\d passed/);
}, 900_000);
