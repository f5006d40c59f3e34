/** The workspace's own routes. The gateway has checked the token before any of them runs. */
import { readdir, realpath, rm, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Orchestrator } from "@turnwise/core";
import type { SkillsPlugin } from "@turnwise/tools/skills";
import { answerInTime, messageOf, TurnwiseError } from "@turnwise/transcript";
import { z } from "zod";
import type { Config } from "../config/schema.ts";
import { HOSTED_KEYS } from "../environment.ts";
import type { Keys } from "../keys.ts";
import type { Indexer } from "../knowledge/indexer.ts";
import { sandboxOf } from "../sandbox.ts";
import { isTrustedFolder, setFolderTrust } from "../trusted-folders.ts";
import type { FolderInfo, InForce, SkillChip, Spending, Standing, ToolList, WorkspaceInfo } from "./api.ts";
import { readAsset } from "./assets.ts";
import { choicesIn, choose } from "./choices.ts";
import { comparisonOf, markComparison } from "./comparisons.ts";
import { inForce } from "./in-force.ts";
import type { Lookups } from "./lookups.ts";
import { findPaths } from "./paths.ts";
import { dropRefusedVersion } from "./refused-versions.ts";
import { spentOfLimits } from "./spending.ts";

interface Parts {
  app: Orchestrator;
  config: Config;
  keys: Keys;
  skills: SkillsPlugin;
  logs: Lookups;
  info(): Promise<WorkspaceInfo>;
  /** Starts an MCP server again. */
  reconnect(name: string): Promise<void>;
  indexer?: Indexer;
}

const MAX_CHILDREN = 200;

const NewKey = z.object({
  id: z.string().refine((id) => HOSTED_KEYS.has(id)),
  key: z
    .string()
    .trim()
    .regex(/^[\x21-\x7e]{1,1000}$/)
    .optional(),
});
const NewCopy = z.object({ conversationId: z.string().min(1), cwd: z.string().min(1) });
const FolderTrust = z.object({ cwd: z.string().min(1), isTrusted: z.boolean() });
const NewChoices = z.object({
  conversationId: z.string().min(1),
  off: z.object({ tools: z.array(z.string()), servers: z.array(z.string()) }).optional(),
  leftTurnId: z.string().optional(),
});
const NewComparison = z.object({
  id: z.string().min(1),
  fromId: z.string().min(1).optional(),
  check: z.string().trim().min(1).optional(),
});
const RefusedTurn = z.object({ conversationId: z.string().min(1), turnId: z.string().min(1) });
const SkillChoice = z.object({ conversationId: z.string().min(1), skills: z.record(z.string(), z.boolean()) });

export function workspaceRoutes({
  app,
  config,
  keys,
  skills,
  logs,
  info,
  reconnect,
  indexer,
}: Parts): (request: Request) => Promise<Response | undefined> {
  const routes: Record<string, (request: Request, query: URLSearchParams) => unknown> = {
    "GET /api/workspace": info,
    "POST /api/workspace/index": () => void indexer?.catchUp(),
    "GET /api/workspace/keys": () => keys.describe(),
    async "POST /api/workspace/keys"(request) {
      const { id, key } = await read(request, NewKey, "That is not a key.", "Copy it again, with no spaces in it.");
      await keys.save(id, key);
    },
    "GET /api/workspace/folder": (_, query) => describeFolder(query.get("path") ?? ""),
    async "GET /api/workspace/standing"(_, query): Promise<Standing> {
      const chat = app.conversation({ id: query.get("conversationId") ?? "" });
      const stored = await chat.info();
      const { cwd = ".", workdir = cwd } = stored ?? {};
      const folder = await stat(workdir).catch(() => undefined);
      return {
        isFolderGone: !folder?.isDirectory(),
        steering: await chat.pendingSteering(),
        comparison: stored && (await comparisonOf(app, stored)),
      };
    },
    "GET /api/workspace/file-steps": (_, query) => logs.fileSteps(query.get("conversationId") ?? ""),
    async "GET /api/workspace/paths"(_, query) {
      const { cwd, workdir = cwd } = (await app.conversations.get(query.get("conversationId") ?? "")) ?? {};
      return findPaths(workdir ?? query.get("cwd") ?? ".", query.get("typed") ?? "");
    },
    async "GET /api/workspace/in-force"(_, query): Promise<InForce> {
      const id = query.get("conversationId");
      return {
        ...inForce(config, id ? await logs.budget(id) : undefined),
        sandboxProblem: await sandboxOf(config)
          .check()
          .then(() => undefined, messageOf),
        isFolderTrusted: isTrustedFolder(query.get("cwd") ?? ""),
      };
    },
    async "GET /api/workspace/spending"(_, query): Promise<Spending> {
      return { budget: await logs.budget(query.get("conversationId") ?? ""), limits: await spentOfLimits(app, config) };
    },
    async "POST /api/workspace/folder-trust"(request) {
      const { cwd, isTrusted } = await read(request, FolderTrust, "That names no folder.", "Send { cwd, isTrusted }.");
      setFolderTrust((await describeFolder(cwd)).path, isTrusted);
    },
    async "GET /api/workspace/tools"(_, query): Promise<ToolList> {
      const [{ mcp }, stored] = await Promise.all([info(), app.conversations.get(query.get("conversationId") ?? "")]);
      const servers = new Map(mcp.flatMap(({ name, tools }) => tools.map((tool) => [tool, name])));
      return {
        tools: (await app.tools.available())
          // Skills have their chips.
          .filter(({ name }) => name !== "skill_load")
          .map(({ name }) => ({ name, server: servers.get(name) })),
        off: choicesIn(stored?.metadata).off ?? { tools: [], servers: [] },
      };
    },
    async "POST /api/workspace/choices"(request) {
      const remedy = "Send { conversationId } with `off` or `leftTurnId`.";
      const { conversationId, ...changes } = await read(request, NewChoices, "Those are no choices.", remedy);
      await choose(app, conversationId, changes);
    },
    async "POST /api/workspace/comparison"(request) {
      await markComparison(app, await read(request, NewComparison, "That is no comparison.", "Send its { id }."));
    },
    async "POST /api/workspace/refused-version"(request) {
      const refused = await read(request, RefusedTurn, "That names no turn.", "Send { conversationId, turnId }.");
      await dropRefusedVersion(app, refused.conversationId, refused.turnId);
    },
    async "GET /api/workspace/subscription"(_, query) {
      const provider = app.providers.find(({ id }) => id === query.get("provider"));
      return (provider?.kind === "agent" && (await answerInTime(provider, "status")).limits) || [];
    },
    // Choices are saved before the first message, and only a fork can be isolated without one.
    async "POST /api/workspace/copy"(request) {
      const { conversationId: id, cwd } = await read(request, NewCopy, "That names no folder.", "Choose one.");
      if (await app.conversations.get(id)) return;
      const source = await app.conversations.import({ messages: [] }, { cwd: (await describeFolder(cwd)).path });
      await source.fork({ id, isolate: true }).finally(() => source.delete());
    },
    "GET /api/workspace/turn": (_, query) => logs.turn(query.get("conversationId") ?? "", query.get("turnId") ?? ""),
    async "GET /api/workspace/asset"(_, query) {
      const { cwd, workdir = cwd } = (await app.conversations.get(query.get("conversationId") ?? "")) ?? {};
      return workdir && readAsset(workdir, query.get("path") ?? "");
    },
    "POST /api/workspace/reconnect": (_, query) => reconnect(query.get("server") ?? ""),
    async "GET /api/workspace/skills"(_, query): Promise<SkillChip[]> {
      const id = query.get("conversationId");
      const conversation = id ? await app.conversations.get(id) : undefined;
      const found = await skills.list(conversation ?? { cwd: query.get("cwd") ?? undefined });
      return found.skills.map(({ name, description, enabled }) => ({ name, description, enabled }));
    },
    async "POST /api/workspace/skills"(request) {
      const choice = await read(
        request,
        SkillChoice,
        "That is no choice of skills.",
        "Send { conversationId, skills }.",
      );
      await app.conversation({ id: choice.conversationId }).update({
        metadata: (now) => ({ ...now, skills: { ...(now.skills as object | undefined), ...choice.skills } }),
      });
    },
    // The tour's script writes a new file, so the last tour's is cleared away.
    "POST /api/workspace/tour": async () => rm(join((await info()).tour.folder, "tour.html"), { force: true }),
  };
  return async (request) => {
    const { pathname, searchParams } = new URL(request.url);
    const route = routes[`${request.method} ${pathname}`];
    return route && Response.json((await route(request, searchParams)) ?? null);
  };
}

async function read<Value>(
  request: Request,
  schema: z.ZodType<Value>,
  problem: string,
  remedy: string,
): Promise<Value> {
  const result = schema.safeParse(await request.json().catch(() => undefined));
  if (result.success) return result.data;
  throw new TurnwiseError({ code: "invalid-input", problem, remedy });
}

async function describeFolder(typed: string): Promise<FolderInfo> {
  // A path that was copied from a file manager often comes in quotes.
  const plain = typed.trim().replace(/^(["'])(.*)\1$/, "$2");
  try {
    const path = await realpath(resolve(plain.replace(/^~(?=[/\\]|$)/, homedir)));
    const entries = await readdir(path, { withFileTypes: true });
    const folders = entries.filter((entry) => entry.isDirectory() && !entry.name.startsWith("."));
    return { path, children: folders.slice(0, MAX_CHILDREN).map(({ name }) => join(path, name)) };
  } catch (cause) {
    const problem = `${plain} is not a folder that can be read.`;
    throw new TurnwiseError({ code: "not-found", problem, remedy: "Check the path.", cause });
  }
}
