import { once } from "node:events";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { serve } from "@hono/node-server";
import { Orchestrator } from "@turnwise/core";
import { createClient } from "@turnwise/react/client";
import { createGateway } from "@turnwise/server";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { askUser, defineTool } from "@turnwise/tools";
import { createParser } from "eventsource-parser";
import { onTestFinished, vi } from "vitest";
import { z } from "zod";

export const token = "test-token";

export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 10 });

export function temporaryFolder() {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "turnwise-gateway-")));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export const refundCall = (amount = 5) => ({ name: "refund", input: { amount } });

/** A tool that the policy judges as a command, and that only notes it in `ran`. */
export const commandTool = (ran) =>
  defineTool({
    name: "run",
    description: "Runs a command",
    input: z.object({ command: z.string() }),
    describe: ({ command }) => ({ actions: [{ effect: "command", target: command }] }),
    execute: ({ command }) => ran.push(command),
  });

export const runsItsPrompt = ({ prompt, messages }) =>
  messages.at(-1).role === "user" ? { calls: [{ name: "run", input: { command: prompt } }] } : "Done";

/** Gives every turn a fallback, for protocols that can name only one model. */
export const withFallback = { name: "fallback", route: () => ({ model: ["fake", "agent"], reason: "Test" }) };

/** An orchestrator with a fake model and agent, which play the same script, and a tool that needs approval. */
export function orchestrator(script, { providers = [], tools = [], ...options } = {}) {
  const refunds = [];
  const refund = defineTool({
    name: "refund",
    description: "Refund an order",
    input: z.object({ amount: z.number() }),
    needsApproval: true,
    execute: ({ amount }) => refunds.push(amount) && `Refunded ${amount}`,
  });
  const clock = defineTool({
    name: "clock",
    description: "The time",
    input: z.object({}),
    execute: (_, { context }) => context?.time ?? "noon",
  });
  const [model, agent] = [fakeModel(script), fakeAgent(script, { id: "agent", capabilities: { modes: ["plan"] } })];
  const app = new Orchestrator({
    providers: [model, agent, ...providers],
    tools: [refund, clock, askUser(), ...tools],
    approve: "inbox",
    ...options,
  });
  onTestFinished(() => app.close());
  return { app, model, agent, refunds };
}

/** That orchestrator behind a gateway on a real socket. With `owners`, a bearer token is taken as its owner's name. */
export async function start(script = [], { app: appOptions, owners, ...options } = {}) {
  const parts = orchestrator(script, appOptions);
  const authenticate = (request) => request.headers.get("authorization")?.slice("Bearer ".length);
  const gateway = createGateway(parts.app, { ...(owners ? { authenticate } : { token }), model: "fake", ...options });
  const server = serve({ fetch: gateway.fetch, hostname: "127.0.0.1", port: 0, overrideGlobalObjects: false });
  await once(server, "listening");
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  const url = `http://127.0.0.1:${server.address().port}`;
  const call = (path, { body, as = token, headers, ...init } = {}) =>
    fetch(url + path, {
      method: body === undefined ? "GET" : "POST",
      headers: { authorization: `Bearer ${as}`, ...headers },
      body: typeof body === "object" ? JSON.stringify(body) : body,
      ...init,
    });
  const clientOf = (as) => createClient({ url, token: as });
  const ended = (id, count = 1) =>
    eventually(async () => {
      const { turns } = await parts.app.conversation({ id }).state();
      if (turns.length !== count || turns.some(({ endedAt }) => !endedAt))
        throw new Error(`Turns: ${turns.map(({ status }) => status)}`);
      return turns.at(-1);
    });
  const asked = () =>
    eventually(async () => (await parts.app.requests.list())[0] ?? Promise.reject(new Error("No request")));
  return { ...parts, gateway, server, url, call, clientOf, client: clientOf(token), ended, asked };
}

/** Collects a stream's frames as they come, each with its SSE `id` and `name`. */
export function collect(response) {
  const frames = [];
  const parser = createParser({
    onEvent: ({ id, event, data }) => frames.push({ id, name: event, ...JSON.parse(data) }),
  });
  const reading = async () => {
    for await (const text of response.body.pipeThrough(new TextDecoderStream())) parser.feed(text);
  };
  return { frames, done: reading().catch(() => undefined) };
}

export function following(client, id) {
  const live = client.follow(id);
  onTestFinished(live.subscribe(() => undefined));
  return () => live.getSnapshot();
}

export const answers = (state) =>
  state.turns.flatMap(({ entries }) => entries.filter(({ type }) => type === "content").map(({ text }) => text));

/** What a model was sent, as short lines. */
export const linesOf = ({ messages }) =>
  messages.map((message) => `${message.role}: ${message.text ?? message.parts.map((part) => part.text ?? part.type)}`);
