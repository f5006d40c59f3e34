// One story of `app.erase()`, for each store to be searched after.
import { Orchestrator } from "@turnwise/core";
import { governance } from "@turnwise/core/governance";
import { fakeModel } from "@turnwise/testing";
import { askUser, defineTool } from "@turnwise/tools";
import { expect, onTestFinished, vi } from "vitest";
import { z } from "zod";

/** Each thing that she says has "quokka" in it too. */
export const her = "quokka@example.test";
export const eventually = (check) => vi.waitFor(check, { timeout: 30_000, interval: 5 });

/** The model makes the call that the message names, and repeats what it is told. */
export function script({ prompt, messages, results }) {
  const inputs = { refund: { note: "plain" }, credit: { note: "plain" }, ask_user: { question: "Which?" } };
  const [name] = prompt.split(/\W/);
  if (messages.at(-1).role === "user" && inputs[name]) return { calls: [{ name, input: inputs[name] }] };
  return `Heard ${messages.at(-1).role === "user" ? prompt : JSON.stringify(results.at(-1))}`;
}

export function desk({ plugins = [], ...options } = {}) {
  const ran = [];
  const tool = (name, needsApproval) =>
    defineTool({
      name,
      description: name,
      input: z.object({ note: z.string() }),
      needsApproval,
      execute: ({ note }) => ran.push(note) && `Did ${note}`,
    });
  const app = new Orchestrator({
    providers: [fakeModel(script)],
    tools: [tool("refund", true), tool("credit", "deferred"), askUser()],
    approve: "inbox",
    plugins: [governance({}), ...plugins],
    ...options,
  });
  onTestFinished(() => app.close());
  const asked = (chat) =>
    eventually(
      async () => (await app.requests.list({ conversationId: chat.id })).at(-1) ?? Promise.reject(new Error("None")),
    );
  const idle = (chat, turns) =>
    eventually(async () => expect((await chat.state()).turns.filter(({ endedAt }) => endedAt)).toHaveLength(turns));
  async function answered(chat, prompt, answer, options = {}) {
    const turn = chat.send(prompt, options);
    await app.requests.answer((await asked(chat)).id, { actor: her, ...answer });
    await turn.result;
  }
  return { app, ran, asked, idle, answered };
}

/** She leaves every kind of trace. Then she is erased, and Bob's conversation must go on. `contents` is all that is stored. */
export async function erasesEveryTrace(options, contents, more = async (_app) => {}) {
  const { app, ran, asked, idle, answered } = desk(options);
  const metadata = { organization: "acme" };
  const file = (text) => ({ type: "file", mediaType: "text/plain", name: "a.txt", data: btoa(text) });

  const own = app.conversation({ id: `${her}-1`, owner: her, metadata });
  await own.send([{ type: "text", text: "I keep a quokka" }, file("A quokka's file")], { actor: her }).result;
  await answered(own, "refund my quokka", { decision: "allow" });
  await own.fork();
  const gone = await app.conversation({ id: `${her}-2`, owner: her, metadata });
  await answered(gone, "refund", { decision: "allow" });
  await gone.delete({ actor: her });
  const deleted = app.conversation({ id: "deleted", owner: "bob", metadata });
  await answered(deleted, "refund", { decision: "allow" }, { actor: her });
  await deleted.delete({ actor: her });

  const bobs = app.conversation({ id: "bobs", owner: "bob", metadata });
  await bobs.send([{ type: "text", text: "As the quokka manager" }, file("The quokka's note")], {
    actor: her,
    instructions: `You talk to ${her}`,
  }).result;
  await answered(bobs, "refund", { decision: "deny", reason: "No quokka refunds" });
  await answered(bobs, "refund", { decision: "allow", input: { note: "For the quokka" } });
  await answered(bobs, "ask_user", { decision: "allow", answers: [["The small quokka"]] });
  await answered(bobs, "credit", { decision: "deny", reason: "No quokka credit" });
  await idle(bobs, 6);
  await bobs.send("credit for a quokka", { actor: her, context: { user: her } }).result;
  await bobs.fork({ id: "bobs-copy" });
  const waiting = bobs.send("refund, says Bob", { actor: "bob" });
  await eventually(async () => expect(await app.requests.list({ conversationId: "bobs" })).toHaveLength(2));
  await bobs.steer("Mind the quokka", { actor: her });
  const queued = bobs.send("Another quokka", { actor: her });
  await queued.queued;
  await more(app);

  const usage = await app.usage({ groupBy: "organization" });
  expect(await contents()).toContain("quokka");
  expect(await app.erase({ owner: her })).toEqual({ left: [] });
  expect((await contents()).match(/.{0,200}quokka.{0,40}/gis)).toBeNull();

  expect(await app.usage({ groupBy: "organization" })).toEqual(usage);
  expect((await app.usage({ groupBy: "owner" })).map(({ key }) => key).sort()).toEqual(["[erased]", "bob"]);
  const { items } = await app.audit.list({ conversationId: "bobs", tool: "refund" });
  expect(items.map(({ decision, approver }) => `${decision} ${approver}`)).toEqual(["allow [erased]", "deny [erased]"]);
  expect((await app.audit.list({ tool: "conversation.delete" })).items).toHaveLength(3);
  expect((await queued.result).status).toBe("cancelled");
  expect(await app.requests.list()).toMatchObject([{ tool: "refund", turnId: waiting.id }]);
  ran.length = 0;
  await app.requests.answer((await asked(bobs)).id, { decision: "allow", actor: "bob" });
  expect([(await waiting.result).status, ran]).toEqual(["completed", ["plain"]]);
  expect(await bobs.send("Thanks").text()).toMatch(/^Heard .*Thanks/s);
  expect(await bobs.export()).toContain("refund, says Bob");
  expect(await contents()).not.toContain("quokka");
}
