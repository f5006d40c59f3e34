// What is made larger, and the calls that are measured beside it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Orchestrator } from "@turnwise/core";
import { emptyState, type OpenRequest, reduce, type TurnwiseEvent } from "@turnwise/transcript";
import { type Axis, type Call, job, known } from "./measure.ts";
import { toolNamed, type World } from "./world.ts";

const times = <Item>(count: number, make: (index: number) => Item): Item[] =>
  Array.from({ length: count }, (_, index) => make(index));
const ONE_PAGE = "It reads one page, which stops growing at 500 events.";
const REBUILDS = "Erasing rebuilds a SQLite file of up to 64 MB.";

/** Listing them is work that grows with them, so it is done once, ahead of the answers. */
const toAnswer = new WeakMap<World, OpenRequest[]>();

const moreConversations = (world: World): Promise<unknown> =>
  Promise.all(times(world.size, (index) => world.addTurns(`other-${index}`, `user-${index % 50}`, 1)));
const moreTurns = (world: World): Promise<void> => world.addTurns("chat", "ada", world.size);

/** Calls about one turn, or one page. */
const lookups: Axis["calls"] = {
  "info()": ({ chat }) => chat.info(),
  "update()": ({ chat }) => chat.update({ title: randomUUID() }),
  "events({ limit })": ({ chat }) => chat.events({ limit: 10 }),
  "watch({ after })": async ({ chat }) => {
    for await (const _ of chat.watch({ after: Number((await chat.info())?.lastSeq) - 1 })) break;
  },
  "turn().result": ({ chat, turnIds: [id = ""] }) => chat.turn(id).result,
  "turn() that is missing": ({ chat }) => chat.turn("missing").result,
  "grants()": async ({ chat }) => assert.equal((await chat.grants()).length, 1),
  "pendingSteering()": ({ chat }) => chat.pendingSteering(),
  "sync()": ({ chat }) => chat.sync(),
  "preview()": ({ chat }) => chat.preview("Hello"),
  "conversations.list()": ({ app }) => app.conversations.list({ limit: 1 }),
  "conversations.list({ owner })": ({ app }) => app.conversations.list({ owner: "ada" }),
  "conversations.bindings()": ({ app }) => app.conversations.bindings({ provider: "none" }),
  "requests.list({ owner })": ({ app }) => app.requests.list({ owner: "ada" }),
  "tasks.list()": ({ app }) => app.tasks.list({ limit: 3 }),
  "tasks.list({ owner })": ({ app }) => app.tasks.list({ owner: "ada", limit: 3 }),
  "tasks.get()": async ({ app, turnIds: [id = ""] }) => assert.ok(await app.tasks.get(id)),
  "tasks.get() that is missing": ({ app }) => app.tasks.get("missing"),
  "audit.list()": ({ app }) => app.audit.list({ limit: 3 }),
  "audit.list({ owner })": ({ app }) => app.audit.list({ owner: "ada", limit: 3 }),
  "audit.list({ conversationId })": ({ app }) => app.audit.list({ conversationId: "chat", limit: 3 }),
  "audit.list({ turnId })": async ({ app, turnIds: [turnId] }) =>
    assert.equal((await app.audit.list({ turnId })).items.length, 1),
  "audit.list() of what is missing": ({ app }) => app.audit.list({ conversationId: "missing" }),
  "usage({ since })": ({ app }) => app.usage({ groupBy: "owner", since: Date.now() + 1 }),
  "health()": ({ app }) => app.health(),
};

const sends: Axis["calls"] = {
  "send()": (world) => world.say(world.chat),
  "send({ key })": (world) => world.say(world.chat, "Hello", { key: randomUUID() }),
  "send() with a call": (world) => world.say(world.chat, "note"),
  "continue()": ({ chat }) => chat.continue().text(),
};

const answering: Axis["calls"] = {
  "requests.answer()": async (world) => {
    const chat = world.app.conversation();
    const turn = chat.send("pay");
    assert.ok(await world.app.requests.answer((await world.requestIn(chat)).id, { decision: "allow" }));
    await turn.text();
  },
};

const wholeLog: Record<string, Call["run"]> = {
  "state()": ({ chat }) => chat.state(),
  "export()": ({ chat }) => chat.export(),
  "fork()": ({ chat }) => chat.fork({ owner: "grace" }),
  "import()": async ({ app, chat }) => app.conversations.import(await chat.export()),
  "audit.export()": ({ app }) => Array.fromAsync(app.audit.export({ conversationId: "chat" })),
};

const files: Axis["calls"] = {
  "changes({ turnId })": async ({ chat, turnIds: [turnId] }) =>
    assert.equal((await chat.changes({ turnId })).length, 1),
  "changes() of a turn with none": ({ chat, turnIds }) => chat.changes({ turnId: turnIds[1] }),
  "fileAfter()": async ({ chat, turnIds: [id = ""] }) => assert.ok(await chat.fileAfter(id, "note.txt")),
  "undo() and redo()": async ({ chat, turnIds: [turnId] }) =>
    assert.ok((await chat.undo({ turnId })).undone && (await chat.redo()).undone),
  "send() that writes": (world) => world.say(world.chat, "write"),
};

/** A log of `count` turns that were all queued before the first began. */
function queuedLog(count: number, between: (id: string) => object[]): TurnwiseEvent[] {
  const ids = times(count, String);
  return [
    ...ids.map((turnId) => ({ type: "turn.queued", turnId, input: [], options: {} })),
    ...ids.flatMap((turnId) => between(turnId).map((body) => ({ turnId, ...body }))),
  ].map((body, index) => ({ ...body, conversationId: "chat", seq: index + 1, at: 0 }) as TurnwiseEvent);
}

export const axes: Record<string, Axis> = {
  conversations: {
    size: 300,
    grow: moreConversations,
    calls: {
      ...lookups,
      "conversations.list({ search })": known("A word may match in part, so each conversation is tried.", ({ app }) =>
        app.conversations.list({ search: "missing" }),
      ),
      "requests.list()": ({ app }) => app.requests.list(),
      "tasks.waiting()": ({ app }) => app.tasks.waiting(),
      "recover()": ({ app }) => app.recover(),
      "usage()": job(({ app }) => app.usage({ groupBy: "owner" })),
      ...sends,
      ...answering,
      "send() to a team": (world) => world.say(world.app.conversation(), "Hello", { model: "crew" }),
      "tools.execute()": ({ app }) => app.tools.execute("note"),
      "models.chat()": ({ app }) => app.models.chat("bench", "Hello"),
      ...wholeLog,
      "redact()": known(REBUILDS, async (world) => (await world.another()).redact({ text: "ships" })),
      "delete()": known(REBUILDS, async (world) => (await world.another()).delete()),
      "erase()": known(REBUILDS, (world) => world.another("eve").then(() => world.app.erase({ owner: "eve" }))),
    },
  },
  "conversations, with plugins": { size: 100, extra: "plugins", grow: moreConversations, calls: sends },
  "conversations, with files": { size: 100, extra: "files", grow: moreConversations, calls: files },
  turns: {
    size: 200,
    grow: moreTurns,
    calls: {
      ...lookups,
      ...sends,
      ...Object.fromEntries(Object.entries(wholeLog).map(([name, run]) => [name, job(run)])),
      "redact() of each turn": job(async ({ chat }) => {
        const copy = await chat.fork();
        await copy.redact({ turnIds: (await copy.state()).turns.map(({ id }) => id) });
      }),
    },
  },
  "turns, on an agent": {
    size: 200,
    async grow(world) {
      await moreTurns(world);
      await world.say(world.chat, "Hello", { model: "agent" });
    },
    calls: {
      "send()": (world) => world.say(world.chat),
      "resumeCommand()": ({ chat }) => chat.resumeCommand(),
      "sync()": ({ chat }) => chat.sync(),
      "send() beside a terminal": (world) => world.say(world.chat),
    },
  },
  "turns, after a summary": {
    size: 200,
    grow: (world) => moreTurns(world).then(() => world.chat.compact()),
    calls: { "send() and compact()": (world) => world.say(world.chat).then(() => world.chat.compact()) },
  },
  "turns, isolated": {
    size: 100,
    extra: "files",
    async grow(world) {
      execFileSync("git", ["init", "--quiet", join(world.folder, "project")]);
      await moreTurns(world);
      await world.chat.fork({ id: "copy", isolate: true });
    },
    calls: {
      "merge()": async ({ app }) => assert.ok((await app.conversation({ id: "copy" }).merge()).merged),
      "compare()": job(({ chat }) => chat.compare("Hello", { models: ["bench"] })),
    },
  },
  "turns of one person": {
    size: 100,
    calls: {
      "erase()": job(async ({ app, size }) => {
        const chat = app.conversation({ owner: "ada" });
        await Promise.all(times(size, (index) => chat.send(`Message ${index}`, { actor: "eve" }).text()));
        await app.erase({ owner: "eve" });
      }),
    },
  },
  "turns, with plugins": { size: 200, extra: "plugins", grow: moreTurns, calls: sends },
  "turns, with files": { size: 200, extra: "files", grow: moreTurns, calls: files },
  "open requests": {
    size: 30,
    async grow(world) {
      const chats = times(world.size, () => world.app.conversation());
      for (const chat of chats) chat.send("pay");
      for (const chat of chats) await world.requestIn(chat);
    },
    calls: {
      "requests.list({ owner })": ({ app }) => app.requests.list({ owner: "ada" }),
      "requests.list()": job(({ app }) => app.requests.list()),
      "recover()": job(({ app }) => app.recover(), "Past the 100 histories that are kept, each is read again."),
      ...answering,
      ...sends,
    },
  },
  "open requests of one step": {
    size: 30,
    async grow(world) {
      const chat = world.app.conversation({ owner: "grace" });
      chat.send(times(world.size, () => "pay").join(" "));
      while ((await world.app.requests.list()).length < world.size) await world.requestIn(chat).then(() => sleep(1));
      toAnswer.set(world, await world.app.requests.list());
    },
    calls: {
      "requests.answer()": async (world) => {
        const { app } = world;
        const { id = "", conversationId = "" } = toAnswer.get(world)?.pop() ?? {};
        assert.ok(await app.requests.answer(id, { decision: "allow" }));
        await app.advance(conversationId);
      },
    },
  },
  "queued messages": {
    size: 100,
    async grow({ chat, size }) {
      await Promise.all(times(size, (index) => chat.send(index === 0 ? "hold" : "Hello").queued));
    },
    calls: {
      ...lookups,
      "send()": ({ chat }) => chat.send("Hello").queued,
      "send({ key })": ({ chat }) => chat.send("Hello", { key: randomUUID() }).queued,
      "continue()": ({ chat }) => chat.continue().queued,
      "steer()": ({ chat }) => chat.steer("Be brief"),
      "turn().result": known(ONE_PAGE, ({ chat, turnIds: [id = ""] }) => chat.turn(id).result),
      "tasks.get()": known(ONE_PAGE, ({ app, turnIds: [id = ""] }) => app.tasks.get(id)),
      "cancel() of the last": async ({ chat }) => {
        const turn = chat.send("Hello");
        await turn.queued.then(() => turn.cancel());
        await turn.result;
      },
    },
  },
  "a whole queue": {
    size: 60,
    extra: "plugins",
    calls: {
      "running it": job(({ app, size }) => {
        const chat = app.conversation();
        return Promise.all(times(size, () => chat.send("Hello").text()));
      }),
      "cancel()": job(async ({ app, size }) => {
        const chat = app.conversation();
        const turns = times(size, () => chat.send("hold"));
        await turns.at(-1)?.queued;
        await chat.cancel();
        await Promise.all(turns.map((turn) => turn.result));
      }),
    },
  },
  "timed messages": {
    size: 30,
    async grow({ chat, size }) {
      await Promise.all(times(size, () => chat.send("Hello", { at: new Date(Date.now() + 3_600_000) }).queued));
    },
    calls: {
      "tasks.waiting()": job(({ app }) => app.tasks.waiting()),
      "send()": (world) => world.say(world.chat),
    },
  },
  tools: {
    size: 300,
    isStoreless: true,
    grow: ({ app, size }) => times(size, (index) => app.tools.add(toolNamed(`tool${index}`))),
    calls: {
      "tools.add()": ({ app }) => times(10, () => app.tools.add(toolNamed("extra"))()),
      "tools.execute()": ({ app }) => app.tools.execute("note"),
      "send()": job((world) => world.say(world.chat, "note")),
      "send() that names each": job((world) => world.say(world.chat, "note", { tools: world.app.tools.list() })),
      "a policy with a rule for each": job(async ({ app }) => {
        const tools = app.tools.list();
        const policy = tools.map(({ name }) => ({ tool: name, decision: "allow" as const }));
        const ruled = new Orchestrator({ providers: [], tools, policy });
        assert.equal((await ruled.tools.execute("pay")).status, "completed");
        await ruled.close();
      }),
    },
  },
  ids: {
    size: 1000,
    isStoreless: true,
    calls: Object.fromEntries(
      Object.entries<(id: string) => object[]>({
        "queued turns": () => [
          { type: "turn.started", model: [] },
          { type: "turn.completed", reason: "done" },
        ],
        "cancelled turns": () => [{ type: "turn.cancelled" }],
        "open requests": (id) => [{ type: "request.opened", request: { id } }],
        "steps that cite": (title) => [{ type: "step.completed", turnId: "0", sources: [{ title }] }],
        calls: (id) => [{ type: "activity.upsert", turnId: "0", activity: { id, status: "running" } }],
      }).map(([name, between]) => [
        `reduce() of ${name}`,
        job(({ size }) => reduce(emptyState(), queuedLog(size, between))),
      ]),
    ),
  },
  "documents and memories": {
    size: 200,
    extra: "plugins",
    isStoreless: true,
    async grow({ knowledge: { documents, memories }, size }) {
      const orders = times(size, (index) => ({ name: `${index}.txt`, data: `Order ${index} ships today.` }));
      await documents.ingest(orders, { owner: "grace" });
      await documents.ingest({ name: "ada.txt", data: "Her order ships today." }, { owner: "ada" });
      for (const { data } of orders) await memories.add(data, { owner: "grace" });
    },
    calls: {
      "documents.search()": ({ knowledge }) => knowledge.documents.search("order", { owner: "ada" }),
      "documents.list({ limit })": ({ knowledge }) => knowledge.documents.list({ owner: "grace", limit: 5 }),
      "documents.ingest()": ({ knowledge }) =>
        knowledge.documents.ingest({ name: "new.txt", data: randomUUID() }, { owner: "grace" }),
      "memories.add()": ({ knowledge }) => knowledge.memories.add(randomUUID(), { owner: "grace" }),
      "memories.remove()": known("Erasing rebuilds an index of up to 32 MB.", async ({ knowledge: { memories } }) =>
        memories.remove([(await memories.add(randomUUID())).id]),
      ),
      "graph.around()": ({ knowledge }) => knowledge.graph.around("Ada", { owner: "grace" }),
      "send()": (world) => world.say(world.app.conversation({ owner: "grace" })),
    },
  },
};
