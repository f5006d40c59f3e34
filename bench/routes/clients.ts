// The ways into a world: its gateway with the workspace's routes, an editor, and the command.
import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { client, ndJsonStream } from "@agentclientprotocol/sdk";
import { createGateway, type Gateway } from "@turnwise/server";
import { serveAcp } from "@turnwise/server/acp";
import { skills } from "@turnwise/tools/skills";
import { parseConfig } from "../../packages/cli/src/config/read.ts";
import { main } from "../../packages/cli/src/index.ts";
import { lookups } from "../../packages/cli/src/workspace/lookups.ts";
import { workspaceRoutes } from "../../packages/cli/src/workspace/routes.ts";
import type { World } from "../sweep/world.ts";

// The command must not read the user's own config or keys.
const home = mkdtempSync(join(tmpdir(), "turnwise-bench-"));
process.env = { PATH: process.env.PATH, HOME: home, TURNWISE_HOME: home, TURNWISE_KEYRING: "off" };
process.on("exit", () => rmSync(home, { recursive: true }));

/** Makes a value once for each world. */
export function perWorld<Value>(make: (world: World) => Value): (world: World) => Value {
  const made = new WeakMap<World, Value>();
  return (world) => (made.has(world) ? made : made.set(world, make(world))).get(world) as Value;
}

function open({ app, store, folder }: World, lastMessageOnly: boolean): Gateway {
  const logs = lookups();
  logs.setup?.({ store } as never);
  const info = async (): Promise<object> => ({ mcp: [], interrupted: await logs.interrupted() });
  const parts = { app, logs, info, skills: skills(), config: parseConfig("", "turnwise.toml", {}) };
  return createGateway(app, {
    token: "bench",
    roots: [folder],
    lastMessageOnly,
    limits: { requestsPerMinute: 1e6, streams: 1e6 },
    turn: () => ({ tools: app.tools.list().map(({ name }) => name) }),
    routes: workspaceRoutes(parts as never),
  });
}

export const gatewayOf = perWorld((world) => open(world, false));
const briefGatewayOf = perWorld((world) => open(world, true));

/** A gateway whose `may` lets Ada view only her own. */
const ruled = (listsOthers: boolean): ((world: World) => Gateway) =>
  perWorld(({ app }) =>
    createGateway(app, {
      authenticate: () => ({ owner: "ada" }),
      may: (_, { caller, conversation }) => conversation.owner === caller.owner,
      listsOthers: () => listsOthers,
      limits: { requestsPerMinute: 1e6 },
    }),
  );
const ruledGateways = { own: ruled(false), others: ruled(true) };

/** Each route that was called, as its method and path. */
export const called = new Set<string>();

export interface Asking {
  body?: object;
  headers?: Record<string, string>;
  /** Default: any that is a success. */
  status?: number;
  /** Leaves a stream once this text has come. */
  until?: string;
  lastMessageOnly?: boolean;
  /** Asks under `may` rules, with lists that seek only the caller's own entries, or others' too. */
  lists?: keyof typeof ruledGateways;
}

/** Calls a route such as "GET /api/models", and gives the answer's text. */
export async function ask(world: World, route: string, asking: Asking = {}): Promise<string> {
  const { body, headers, status, until, lastMessageOnly, lists } = asking;
  const [method, path] = route.split(" ");
  const init = { method, headers: { authorization: "Bearer bench", ...headers }, body: body && JSON.stringify(body) };
  const gateway = (lists ? ruledGateways[lists] : lastMessageOnly ? briefGatewayOf : gatewayOf)(world);
  const response = await gateway.fetch(new Request(`http://localhost${path}`, init));
  let text = "";
  for await (const chunk of response.body ?? []) {
    const piece = Buffer.from(chunk).toString();
    text += piece;
    if (until && piece.includes(until)) break;
  }
  const isRight = status ? response.status === status : response.ok && !/"type":"(error|RUN_ERROR)"/.test(text);
  assert.ok(isRight && text.includes(until ?? ""), `${route}: ${response.status} ${text.slice(-300)}`);
  called.add(route.replace(/\?.*/, ""));
  return text;
}

export const editorOf = perWorld(async ({ app }) => {
  const [up, down] = [new TransformStream(), new TransformStream()];
  void serveAcp(app, { input: up.readable, output: down.writable, model: "bench" });
  const { agent } = client({ name: "bench" })
    .onNotification("session/update", () => {})
    .connect(ndJsonStream(up.writable, down.readable));
  await agent.request("initialize", { protocolVersion: 1 });
  await agent.request("session/load", { sessionId: "chat", cwd: "/", mcpServers: [] });
  return agent;
});

/** Runs the `turnwise` command in this process, on the world's file. */
export async function command({ folder }: World, ...words: string[]): Promise<void> {
  const printed: unknown[] = [];
  const writers = [process.stdout, process.stderr].map((stream) => [stream, stream.write] as const);
  for (const [stream] of writers) stream.write = (text): boolean => printed.push(text) > 0;
  await main([...words, "--store", join(folder, "chats.db")]);
  for (const [stream, write] of writers) stream.write = write;
  assert.ok(printed.length > 0 && !process.exitCode, printed.join(""));
}
