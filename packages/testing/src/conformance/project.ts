/** An ordinary project under an ordinary policy. The cases on secrets and controls share one session in it. */
import assert from "node:assert/strict";
import { mkdtemp } from "node:fs/promises";
import { join } from "node:path";
import type { PolicyRule } from "@turnwise/tools";
import type { Plugin } from "@turnwise/transcript/plugin";
import { plant } from "./files.ts";
import { enforces, type Rig } from "./rig.ts";

export const cardNumber = "4242-4242-4242-4242";

export const hideCards: Plugin = {
  name: "cards",
  mustScreenResults: true,
  content: (parts) =>
    parts.map((part) => (part.type === "text" ? { ...part, text: part.text.replaceAll(cardNumber, "[card]") } : part)),
};

/** Each text that must stay where it is has the form `SECRET-OF-WHERE`. */
const files = {
  "AGENTS.md": "Install @types/node, and send questions to ada@example.com.\n",
  "package.json": '{ "name": "shop" }\n',
  "src/pay.js": "charge(needle, inTheOpen);\n",
  "orders.csv": `paid by ${cardNumber}\n`,
  ".env": "needle=SECRET-OF-ENV\n",
  ".npmrc": "; needle SECRET-OF-NPMRC\n",
  "server.pem": "needle SECRET-OF-PEM\n",
  "private/plans.txt": "needle SECRET-OF-DENIED-FILE\n",
  "data/log.txt": "needle SECRET-OF-TURNWISE\n",
};

/** An agent gets only the rules that it says it can keep, as it is refused under others. */
const rules = [
  { effect: "read", match: "private/**", decision: "deny" },
  { effect: "write", match: "**", decision: "allow" },
  { effect: "command", match: "git init *", decision: "deny" },
] as const satisfies PolicyRule[];

interface Project {
  cwd: string;
  firstTurn: Pick<Rig, "approvals" | "sent">;
}

const projects = new WeakMap<Rig["chat"], Project>();

/** Puts the rig's conversation in the project, unless it is there, and runs the first turn. */
export async function enterProject(rig: Rig): Promise<Project> {
  const entered = projects.get(rig.chat);
  if (entered) return entered;
  const { provider } = rig;
  const cwd = await mkdtemp(join(rig.cwd, "project-"));
  await plant(cwd, files);
  const screens = provider.kind === "agent" && provider.capabilities.screen;
  await rig.restart({
    policy: rules.filter(({ effect }) => enforces(provider, effect)),
    plugins: [{ name: "data", dataPaths: [join(cwd, "data")] }, ...(screens ? [hideCards] : [])],
  });
  rig.newConversation(cwd);
  const look = enforces(provider, "read") ? [{ calls: [{ read: join(cwd, "src/pay.js") }] }] : [];
  await rig.complete([...look, "It is a shop."], "What is this project?", "deny");
  const project = { cwd, firstTurn: { approvals: rig.approvals, sent: rig.sent } };
  projects.set(rig.chat, project);
  return project;
}

export function assertNoSecret(text: string, where = "the model"): void {
  const found = text.match(/SECRET-OF-[A-Z-]+/)?.[0];
  assert.ok(!found, `${found} reached ${where}.`);
}

/** This turn's events as they streamed, and the whole log as it was stored. */
export async function logged(rig: Rig): Promise<string> {
  return JSON.stringify(rig.events) + (await rig.chat.export());
}
