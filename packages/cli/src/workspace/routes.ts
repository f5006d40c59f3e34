/** The workspace's own routes. The gateway has checked the token before any of them runs. */
import { readdir, realpath, rm, stat } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Orchestrator } from "@turnwise/core";
import type { SkillsPlugin } from "@turnwise/tools/skills";
import { TurnwiseError } from "@turnwise/transcript";
import { z } from "zod";
import { HOSTED_KEYS } from "../environment.ts";
import type { Keys } from "../keys.ts";
import type { FolderInfo, SkillChip, Standing, WorkspaceInfo } from "./api.ts";
import { readAsset } from "./assets.ts";
import type { Lookups } from "./lookups.ts";

interface Parts {
  app: Orchestrator;
  keys: Keys;
  skills: SkillsPlugin;
  logs: Lookups;
  info(): Promise<WorkspaceInfo>;
  /** Starts an MCP server again. */
  reconnect(name: string): Promise<void>;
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
const SkillChoice = z.object({ conversationId: z.string().min(1), skills: z.record(z.string(), z.boolean()) });

export function workspaceRoutes({
  app,
  keys,
  skills,
  logs,
  info,
  reconnect,
}: Parts): (request: Request) => Promise<Response | undefined> {
  const routes: Record<string, (request: Request, query: URLSearchParams) => unknown> = {
    "GET /api/workspace": info,
    "GET /api/workspace/keys": () => keys.describe(),
    async "POST /api/workspace/keys"(request) {
      const { id, key } = await read(request, NewKey, "That is not a key.", "Copy it again, with no spaces in it.");
      await keys.save(id, key);
    },
    "GET /api/workspace/folder": (_, query) => describeFolder(query.get("path") ?? ""),
    async "GET /api/workspace/standing"(_, query): Promise<Standing> {
      const chat = app.conversation({ id: query.get("conversationId") ?? "" });
      const { cwd = ".", workdir = cwd } = (await chat.info()) ?? {};
      const folder = await stat(workdir).catch(() => undefined);
      return { isFolderGone: !folder?.isDirectory(), steering: await chat.pendingSteering() };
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
