/** An agent as a user who has set nothing gets it, with the means to see what it sent and what it left on disk. */
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { Orchestrator } from "@turnwise/core";
import { type AgentName, type OfflineAgent, type Script, scriptedServer } from "@turnwise/testing";
import type { ApprovalRequest } from "@turnwise/transcript";
import type { AgentProvider } from "@turnwise/transcript/provider";
import { realAgent } from "./support/agents.ts";

const ripgrep = join(import.meta.dirname, "..", "..", ".toolchain", "ripgrep", "bin");

export function put(folder: string, files: Record<string, string | object>) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof content === "string" ? content : JSON.stringify(content));
  }
}

/** Every file under the folder, with its bytes. */
export function filesIn(folder: string) {
  const entries = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const paths = entries.map(({ parentPath, name }) => join(parentPath, name));
  return Object.fromEntries(paths.map((path) => [path, readFileSync(path, "latin1")]));
}

export async function defaultsBench(
  name: AgentName,
  make: (options: OfflineAgent["options"]) => AgentProvider,
  more: Partial<ConstructorParameters<typeof Orchestrator>[0]> = {},
) {
  const server = await scriptedServer([], { strict: false });
  const agent = await realAgent(name, server);
  // OpenCode would download ripgrep for its search.
  const PATH = [ripgrep, agent.options.env.PATH].join(delimiter);
  const provider = make({ ...agent.options, env: { ...agent.options.env, PATH } });
  let asked: ApprovalRequest[] = [];
  let allows: string[] = [];
  const app = new Orchestrator({
    ...more,
    providers: [provider],
    async approve(request) {
      asked.push(request);
      return { decision: allows.includes(request.tool) ? "allow" : "deny" };
    },
  });
  const root = dirname(agent.home);
  return {
    ...agent,
    root,
    provider,
    /** A conversation in a new folder with these files. */
    project(folder: string, files: Record<string, string | object> = {}) {
      const cwd = join(root, folder);
      mkdirSync(cwd, { recursive: true });
      put(cwd, files);
      const chat = app.conversation({ cwd, model: `${provider.id}/${agent.model}` });
      /** The approver allows the tools in `allow`, and no other. */
      const run = async (script: Script, { allow = [] as string[], text = "Go." } = {}) => {
        [asked, allows] = [[], allow];
        server.script(script);
        const turn = chat.send(text);
        const result = await turn.result;
        const events = (await chat.events()).filter((event) => event.turnId === turn.id);
        const notices = events.flatMap((event) => (event.type === "notice" ? [event.code] : []));
        const sent = JSON.stringify(server.requests.map(({ raw }) => raw));
        return { ...result, asked, notices, sent, request: server.requests.at(-1) };
      };
      return { cwd, chat, run };
    },
    holding: (text: string) =>
      Object.entries(filesIn(root)).flatMap(([path, bytes]) => (bytes.includes(text) ? [path] : [])),
    async close() {
      await app.close();
      await server.close();
      await agent.close();
    },
  };
}

export type DefaultsBench = Awaited<ReturnType<typeof defaultsBench>>;
