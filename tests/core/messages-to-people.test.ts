import { governance } from "@turnwise/core/governance";
import { fakeAgent, fakeModel } from "@turnwise/testing";
import { expect, test } from "vitest";
import { open } from "./support.ts";

test.each([fakeModel, fakeAgent])("each attachment that is left out is named, once, through %o", async (make) => {
  const data = Buffer.from("89504e470d0a1a0a0000000d49484452000000010000000108000000003a7e9b55", "hex").toString(
    "base64",
  );
  const picture = (name: string) => ({ type: "image", mediaType: "image/png", name, data }) as const;
  const names = [..."abcdefg"].map((letter) => `${letter}.png`);
  const chat = open({ providers: [make(() => "ok", { capabilities: { images: false } })] }).conversation();
  for (const input of [names.slice(0, 6).map(picture), names.slice(6).map(picture), "And now?"])
    await chat.send(input).text();
  const notices = (await chat.events()).filter((event) => event.type === "notice");
  expect(notices.map(({ message }) => /\w\.png/.exec(message)?.[0]).sort()).toEqual(names);
});

test("a limit says when it lifts", async () => {
  const limits = [{ per: "user", windowMs: 3_600_000, requests: 2 }] as const;
  const chat = open({ providers: [fakeModel(() => "ok")], plugins: [governance({ limits })] }).conversation({
    owner: "ada",
  });
  for (const text of ["One", "Two"]) await chat.send(text).text();
  const first = (await chat.events()).find(({ type }) => type === "turn.started");
  const { error } = await chat.send("Three").result;
  expect(error?.remedy).toContain(new Date(Number(first?.at) + 3_600_000).toISOString());
});
