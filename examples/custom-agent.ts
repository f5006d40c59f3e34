// A whole agent provider, for a program that speaks JSON lines and asks before each command.
import { randomUUID } from "node:crypto";
import { type ProgramOptions, programStatus, secretsOf, startProcess } from "@turnwise/process";
import { type AgentProvider, defineAgent } from "@turnwise/providers";

const program = { name: "Acme", command: "acme", install: "npm install -g acme" };

export const acme = (options: ProgramOptions = {}): AgentProvider =>
  defineAgent({
    id: "acme",
    coverage: { command: { level: "enforced" } },
    status: (asking) => programStatus(program, { ...options, ...asking }),
    secrets: () => secretsOf(options),
    async open({ cwd, instructions }, host) {
      const agent = await startProcess(program, options, { args: ["--json"], cwd });
      async function decide(id: string, target: string): Promise<void> {
        const intent = { actions: [{ effect: "command" as const, target }] };
        const { decision } = await host.authorize({ id, kind: "command", name: "shell", input: {}, intent });
        agent.send({ type: "decision", id, decision });
      }
      agent.listen(({ type, id, text }) => {
        if (type === "say") host.emit({ type: "content.delta", itemId: String(id), text: String(text) });
        if (type === "ask") decide(String(id), String(text)).catch(() => agent.close());
        if (type === "ran") {
          host.emit({
            type: "activity.upsert",
            activity: { id: String(id), status: "completed", output: String(text) },
          });
        }
        if (type === "done") agent.replies.resolve("turn", {});
      });
      return {
        id: randomUUID(),
        prompt: ({ input }) =>
          agent.request("turn", { type: "prompt", instructions, input }, { timeoutMs: Number.POSITIVE_INFINITY }),
        cancel: async () => agent.send({ type: "cancel" }),
        close: () => agent.close(),
        get closed() {
          return agent.closed;
        },
      };
    },
  });
