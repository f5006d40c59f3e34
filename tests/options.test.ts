import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { pgvectorIndex, postgresStore } from "@turnwise/cluster";
import { temporalScheduler, temporalWorker } from "@turnwise/cluster/temporal";
import { Orchestrator } from "@turnwise/core";
import { launch, startProcess } from "@turnwise/process";
import { defineAgent, defineModel } from "@turnwise/providers";
import { acp } from "@turnwise/providers/acp";
import { anthropic } from "@turnwise/providers/anthropic";
import { claudeCode } from "@turnwise/providers/claude-code";
import { codex } from "@turnwise/providers/codex";
import { agentProviders, discover, getModel } from "@turnwise/providers/discover";
import { google } from "@turnwise/providers/google";
import { ollama } from "@turnwise/providers/ollama";
import { lmstudio, openai, openaiCompatible } from "@turnwise/providers/openai";
import { opencode } from "@turnwise/providers/opencode";
import { omp, pi } from "@turnwise/providers/pi";
import {
  fakeAgent,
  fakeModel,
  offlineAgent,
  providerConformance,
  scriptedServer,
  storeConformance,
} from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import { htmlToMarkdown, pdfToPages, readDocument } from "@turnwise/tools/convert";
import { fileTools } from "@turnwise/tools/fs";
import { terminalTools } from "@turnwise/tools/terminal";
import { fetchTool, webTools } from "@turnwise/tools/web";
import { expect, test } from "vitest";

const unused = () => expect.unreachable();
const local = { id: "local", baseURL: "http://model.invalid/v1" };
const agent = { id: "own", open: unused };
const model = { id: "own", step: unused };
const database = "postgres://database.invalid/turnwise";
const temporal = { address: "temporal.invalid:7233" };
const program = { name: "Acme", command: "no-such-program" };
const plain = { anthropic, openai, google, ollama, lmstudio, claudeCode, codex, pi, omp, opencode };

/** Each puts `extra` among the options of one factory, or of one object inside them. */
const factories: Record<string, (extra: object) => unknown> = {
  ...plain,
  ...{ agentProviders, discover, fileTools, terminalTools, webTools, fetchTool },
  acp: (extra) => acp({ id: "own", command: "own", ...extra }),
  openaiCompatible: (extra) => openaiCompatible({ ...local, ...extra }),
  "openaiCompatible's capabilities": (extra) => openaiCompatible({ ...local, capabilities: extra }),
  "a price": (extra) => anthropic({ prices: { m1: { input: 1, output: 2, ...extra } } }),
  getModel: (extra) => getModel("anthropic", { env: {}, ...extra }),
  "agentProviders' overrides": (extra) => agentProviders({ overrides: { ...extra } }),
  "an override": (extra) => agentProviders({ overrides: { gemini: extra } }),
  "discover's agents": (extra) => discover({ env: {}, ollamaURL: false, lmstudioURL: false, agents: extra }),
  defineModel: (extra) => defineModel({ ...model, ...extra }),
  "defineModel's capabilities": (extra) => defineModel({ ...model, capabilities: extra }),
  defineAgent: (extra) => defineAgent({ ...agent, ...extra }),
  "defineAgent's capabilities": (extra) => defineAgent({ ...agent, capabilities: extra }),
  "defineAgent's coverage": (extra) => defineAgent({ ...agent, coverage: extra }),
  "one effect's coverage": (extra) => defineAgent({ ...agent, coverage: { read: { level: "none", ...extra } } }),
  defineTool: (extra) => defineTool({ name: "own", description: "Own", execute: unused, ...extra }),
  "a policy rule": (extra) => new Orchestrator({ providers: [fakeModel()], policy: [{ decision: "ask", ...extra }] }),
  "terminalTools' sandbox": (extra) => terminalTools({ sandbox: extra }),
  "webTools' search": (extra) => webTools({ search: { engine: "exa", apiKey: "made-up", ...extra } }),
  "webTools' crawl4ai": (extra) => webTools({ crawl4ai: { command: "crwl", ...extra } }),
  readDocument: (extra) => readDocument(new Uint8Array(), extra),
  pdfToPages: (extra) => pdfToPages(new Uint8Array(), extra),
  htmlToMarkdown: (extra) => htmlToMarkdown("", extra),
  launch: (extra) => launch({ command: program.command, args: [], env: {}, ...extra }),
  startProcess: (extra) => startProcess(program, {}, { args: [], ...extra }),
  "a program": (extra) => startProcess({ ...program, ...extra }, {}, { args: [] }),
  postgresStore: (extra) => postgresStore(database, extra),
  pgvectorIndex: (extra) => pgvectorIndex(database, extra),
  temporalScheduler: (extra) => temporalScheduler({ ...temporal, ...extra }),
  temporalWorker: (extra) => temporalWorker({ ...temporal, ...extra } as never),
  "temporalWorker's host": (extra) => temporalWorker({ ...temporal, host: { folders: [], ...extra } } as never),
  fakeModel: (extra) => fakeModel([], extra),
  "fakeModel's capabilities": (extra) => fakeModel([], { capabilities: extra }),
  fakeAgent: (extra) => fakeAgent([], extra),
  "fakeAgent's coverage": (extra) => fakeAgent([], { coverage: extra }),
  scriptedServer: (extra) => scriptedServer([], extra),
  "a served model": (extra) => scriptedServer([], { models: [{ id: "m1", ...extra }] }),
  offlineAgent: (extra) => offlineAgent("pi", { url: local.baseURL }, extra),
  providerConformance: (extra) => providerConformance({ name: "", test: unused, setup: unused, ...extra }),
  storeConformance: (extra) => storeConformance({ name: "", test: unused, setup: unused, ...extra }),
};

test.each(Object.entries(factories))("an unknown option of %s is an error that names it", async (_name, create) => {
  await expect(async () => create({ misspelt: {} })).rejects.toMatchObject({
    code: expect.stringMatching(/^invalid-(config|input)$/),
    message: expect.stringContaining('has no option "misspelt"'),
  });
});

test("an option that is undefined leaves its default in place", () => {
  const own = defineAgent({
    ...agent,
    status: undefined,
    capabilities: { seed: undefined },
    coverage: { tool: undefined },
  });
  expect(own).toMatchObject({ capabilities: { seed: false }, coverage: { tool: { level: "enforced" } } });
  const capabilities = { tools: undefined };
  for (const provider of [
    defineModel({ ...model, capabilities }),
    openaiCompatible({ ...local, capabilities }),
    fakeAgent([], { capabilities }),
  ])
    expect(provider.capabilities.tools).toBe(true);
});

test("options that one factory hands to another are accepted", () => {
  expect(getModel("lmstudio", { env: {} }).id).toBe("lmstudio");
  const shared = { baseURL: "http://127.0.0.1:1/v1", apiKey: "dummy", env: {} };
  expect(openaiCompatible({ id: "any", ...shared }).id).toBe("any");
  expect(defineAgent({ ...codex(), id: "wrapped" }).id).toBe("wrapped");
});

test("every option takes undefined under exactOptionalPropertyTypes", () => {
  const tsc = join(import.meta.dirname, "../node_modules/.bin/tsc");
  const { stdout } = spawnSync(tsc, ["-p", "."], { cwd: join(import.meta.dirname, "types/exact"), encoding: "utf8" });
  // The packages' own code is not written for that flag, and users compile only its declarations.
  const errors = stdout.split("\n").filter((line) => line.startsWith("options.ts"));
  expect(errors).toEqual([expect.stringContaining(`Type '"strict"' is not assignable to type 'never'`)]);
}, 300_000);
