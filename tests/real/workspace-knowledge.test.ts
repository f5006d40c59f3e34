import { join } from "node:path";
import { scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { built, machine } from "../workspace/support.ts";
import { realAgent } from "./support/agents.ts";
import { controls, install, launch, profile } from "./support/workspace.ts";

test("an agent's answer cites a folder of [knowledge], and Settings index it again", async () => {
  const server = await scriptedServer(({ prompt }) => `Nine days [${/{"id":"(\w+)"/.exec(prompt)?.[1]}].`);
  const [host, browser, claude] = [machine(built), await launch(), await realAgent("claude-code", server)];
  onTestFinished(async () => {
    await Promise.all([browser.close(), host.close()]);
    await Promise.all([claude.close(), server.close()]);
  });
  const knowledge = '[knowledge]\nfolders = ["~/handbook", "~/missing"]';
  host.write(join(host.data, "turnwise.toml"), `model = "claude-code"\n${knowledge}`);
  host.write(join(host.home, "handbook", "terms.md"), "# Refunds\n\nA refund takes nine days.\n");
  const { context, errors } = await profile(browser);
  const page = await context.newPage();
  const { button, see, send, inspect } = controls(page);

  await page.goto((await host.start([], install(host, claude))).link.href);
  await page.getByRole("link", { name: "Settings" }).click();
  await see("1 document");
  await see("There is no such folder");
  host.write(join(host.home, "handbook", "hours.md"), "We open at six.");
  await button("Index again").click();
  await see("2 documents");
  await inspect("documents");

  await page.goBack();
  await button("Agent: Claude Code").waitFor();
  await send("How long does a refund take?");
  await see("1 cited");
  await see("terms.md");
  await inspect("cited");
  expect(errors).toEqual([]);
});
