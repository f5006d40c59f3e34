import { expect, test } from "vitest";
import { eventually, refundCall, start } from "./setup.ts";

test("a message's versions are made once for a key, stop the turn that they replace, and are deleted together", async () => {
  const { app, client, ended } = await start(["One", { calls: [refundCall()] }, "Two"]);
  const { turnId } = await client.send("c", "First");
  await ended("c");
  await client.send("c", "Second");
  await eventually(async () => expect(await client.requests.list()).toHaveLength(1));
  const turn = (await app.conversation({ id: "c" }).state()).turns[1];

  const edit = () => client.resend("c", turn, { text: "Edited", versionKey: "k" });
  const [sent, again] = await Promise.all([edit(), edit()]);
  expect(again).toEqual(sent);
  const { conversationId } = sent;
  await ended(conversationId, 2);
  expect(await client.requests.list()).toEqual([]);
  expect(await client.conversations.versions("c")).toEqual([{ conversationId, sourceId: "c", afterTurnId: turnId }]);
  expect(await client.conversations.get(conversationId)).toMatchObject({ rootId: "c", title: "First" });

  await client.conversations.delete(conversationId);
  expect((await client.conversations.list()).items).toEqual([]);
});

test("a version is refused for an unknown turn or a folder outside the roots, and nothing is made", async () => {
  const { client, ended } = await start(["One"]);
  await client.send("c", "First");
  await ended("c");
  const add = (options) => client.conversations.addVersion("c", { key: "k", ...options });
  await expect(add({ before: "nope" })).rejects.toMatchObject({ code: "not-found" });
  await expect(add({ cwd: "/" })).rejects.toMatchObject({ code: "forbidden" });
  expect((await client.conversations.list()).items).toHaveLength(1);
});
