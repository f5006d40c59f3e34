import { memoryStore, Orchestrator, type OrchestratorOptions } from "@turnwise/core";
import { fakeModel, type Script } from "@turnwise/testing";
import { defineTool } from "@turnwise/tools";
import { onTestFinished, vi } from "vitest";
import { z } from "zod";

export function open(options: OrchestratorOptions) {
  const app = new Orchestrator(options);
  onTestFinished(() => app.close());
  return app;
}

export function setUp(script: Script, options: Partial<OrchestratorOptions> = {}) {
  const model = fakeModel(script);
  const store = options.store ?? memoryStore();
  const app = open({ ...options, store, providers: [model, ...(options.providers ?? [])] });
  return { app, model, store, chat: app.conversation({ id: "c" }) };
}

export function refundTool(extra = {}) {
  const runs = [];
  const tool = defineTool({
    name: "refund",
    description: "Refund an order",
    input: z.object({ amount: z.number().max(100) }),
    needsApproval: true,
    execute: ({ amount }) => {
      runs.push(amount);
      return `Refunded ${amount}`;
    },
    ...extra,
  });
  return { tool, runs };
}

export const refund = (amount: unknown = 5) => ({ calls: [{ name: "refund", input: { amount } }] });
export const call = (name: string, input: unknown = {}) => ({ calls: [{ name, input }] });
export const tool = (name: string, execute, extra = {}) => defineTool({ name, description: name, execute, ...extra });
export const never = () => new Promise(() => {});
export const until = (check) => vi.waitUntil(check, { timeout: 30_000, interval: 5 });
export const nextRequest = (app: Orchestrator) => until(async () => (await app.requests.list())[0]);

/** One line per message, to compare a whole history at a glance. */
export function outline(messages) {
  return messages.map((message) => {
    if (message.role === "user")
      return `user: ${message.parts.map((part) => part.text ?? `<${part.type}>`).join(" | ")}`;
    if (message.role === "tool") return `tool: ${message.text}`;
    return `assistant: ${[message.text, ...message.calls.map(({ name }) => `${name}()`)].filter(Boolean).join(" ")}`;
  });
}
