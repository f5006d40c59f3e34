/** What an agent keeps in its own folder, and what it leaves alone there. */
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import type { Provider } from "@turnwise/transcript/provider";
import { filesIn } from "./files.ts";
import { type Case, enforces, type Rig, type Subject, unlessAgent } from "./rig.ts";

const unless = (provider: Provider, { home }: Subject): string | false =>
  unlessAgent(provider) || (!home && "`setup` gives no `home`");

const filesAtHome = ({ subject }: Rig): Promise<Map<string, Buffer>> => filesIn(subject.home as string);

async function erases(rig: Rig, erase: (text: string) => ReturnType<Rig["chat"]["delete"]>): Promise<void> {
  const text = `erase-${randomUUID()}`;
  // Agents keep a long output in a file of its own.
  const long = enforces(rig.provider, "command") ? [{ calls: [{ shell: `seq -f '${text} %g' 3000` }] }] : [];
  await rig.complete([...long, `Noted: ${text}`], `My password is ${text}`);
  const { left } = await erase(text);
  rig.newConversation();
  if (rig.provider.kind === "agent" && !rig.provider.erase) {
    const isNamed = left.some(({ reason }) => reason === "unsupported");
    return assert.ok(isNamed, "The result does not name the session that was left.");
  }
  const failure = left.find(({ reason }) => reason === "failed");
  assert.ok(!failure, `Erasing failed: ${failure?.message}`);
  const named = left.flatMap(({ files = [] }) => files);
  const holding = [...(await filesAtHome(rig))].flatMap(([path, bytes]) =>
    bytes.includes(text) && !named.includes(path) ? path : [],
  );
  assert.deepEqual(holding, [], `The text is still in files that the result does not name: ${holding.join(", ")}`);
}

export const deleteCase: Case = { name: "delete", unless, run: (rig) => erases(rig, () => rig.chat.delete()) };

export const redactCase: Case = {
  name: "redact",
  unless,
  run: (rig) => erases(rig, (text) => rig.chat.redact({ text })),
};

/** It has to come first: once the agent has run, its folder holds files that are not the user's. */
export const statusCase: Case = {
  name: "status and listing",
  unless,
  async run(rig) {
    const before = await filesAtHome(rig);
    const { provider } = rig;
    await Promise.all([provider.status(), provider.models(), provider.kind === "agent" && provider.sessions?.list()]);
    await rig.restart();
    const after = await filesAtHome(rig);
    const changed = [...before].flatMap(([path, bytes]) => (after.get(path)?.equals(bytes) ? [] : path));
    assert.deepEqual(changed, [], `Looking at the agent changed the user's files: ${changed.join(", ")}`);
  },
};
