import { existsSync } from "node:fs";
import { join } from "node:path";
import { scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test } from "vitest";
import { built, machine } from "../workspace/support.ts";
import { realAgent } from "./support/agents.ts";
import { controls, install, launch, patience, profile } from "./support/workspace.ts";

/** Its one tool asks for a form, answers with it, and then the server dies. */
const MCP_SERVER = `
const write = (message, then) => process.stdout.write(JSON.stringify({ jsonrpc: "2.0", ...message }) + "\\n", then);
const properties = { name: { type: "string" }, loaves: { type: "integer" } };
let call;
require("node:readline").createInterface(process.stdin).on("line", (line) => {
  const { id, method, params, result } = JSON.parse(line);
  const serverInfo = { name: "orders", version: "1" };
  if (method === "initialize") write({ id, result: { protocolVersion: params.protocolVersion, capabilities: { tools: {} }, serverInfo } });
  else if (method === "tools/list") write({ id, result: { tools: [{ name: "take", inputSchema: { type: "object" } }] } });
  else if (method === "tools/call") {
    call = id;
    write({ id: "form", method: "elicitation/create", params: { message: "Order", requestedSchema: { type: "object", properties } } });
  } else if (id === "form") {
    console.error("Out of flour");
    write({ id: call, result: { content: [{ type: "text", text: JSON.stringify(result.content) }] } }, () => process.exit(1));
  } else if (id !== undefined) write({ id, error: { code: -32601, message: "Unknown" } });
});`;

test("an agent's turn, a form and a deep link outlast what goes wrong around them", { timeout: 400_000 }, async () => {
  const server = await scriptedServer([]);
  const [claude, browser] = await Promise.all([realAgent("claude-code", server), launch()]);
  const host = machine(built);
  onTestFinished(async () => {
    await Promise.all([browser.close(), host.close()]);
    await Promise.all([claude.close(), server.close()]);
  });
  host.write(join(host.home, "orders.cjs"), MCP_SERVER);
  const orders = '[mcp.servers.orders]\ncommand = "node"\nargs = ["~/orders.cjs"]';
  host.write(join(host.data, "turnwise.toml"), `model = "claude-code"\n${orders}`);
  const agentEnv = install(host, claude);
  const first = await host.start([], agentEnv);
  const { context, errors } = await profile(browser);
  const page = await context.newPage();
  const { button, see, send, inspect } = controls(page);
  const go = (name: string | RegExp) => page.getByRole("link", { name }).click();

  await page.goto(first.link.href);
  server.script([{ calls: [{ shell: "touch baked" }] }]);
  await send("Bake");
  await button("Allow once").waitFor();
  const address = page.url();
  await page.getByLabel("Message", { exact: true }).fill("Still here");
  await first.stop("SIGKILL");
  await see("Turnwise is not answering.");

  const second = await host.start(["--port", first.link.port], agentEnv);
  await see("Sign in from your terminal");
  await page.goto(first.link.href);
  await see("That link was refused");
  let printed = "";
  second.child.stdout.on("data", (chunk) => (printed += chunk)).resume();
  await button("Print a new link").click();
  await expect.poll(() => printed, patience).toContain("#code=");
  await inspect("sign-in");
  await page.goto(printed.trim().split(" ").at(-1) ?? "");
  await page.getByRole("navigation").getByRole("img", { name: "Interrupted" }).waitFor();
  expect([page.url(), await page.getByLabel("Message", { exact: true }).inputValue()]).toEqual([address, "Still here"]);
  await inspect("interrupted");

  const take = ({ tools }) => ({ calls: [{ name: tools.find((name) => name.endsWith("take")), input: {} }] });
  const replies = [take, () => "Ordered."];
  server.script((request) => replies.shift()?.(request));
  await go("Approvals");
  await button("Continue").click();
  await button("Allow once").click();
  const [name, loaves] = [0, 1].map((index) => page.getByLabel("Your answer").nth(index));
  await name.fill("Ada");
  await page.reload();
  await loaves.fill("nine");
  await button("Answer").click();
  await see("Give a whole number.");
  expect([await name.inputValue(), await loaves.inputValue(), await loaves.getAttribute("aria-invalid")]).toEqual([
    "Ada",
    "nine",
    "true",
  ]);
  await inspect("form");
  await loaves.fill("9");
  await button("Answer").click();
  await expect.poll(() => server.requests.at(-1)?.results[0]?.text, patience).toContain('{"name":"Ada","loaves":9}');
  expect(existsSync(join(host.project, "baked"))).toBe(false);

  await go(/^Bake/);
  await button("Go on in a terminal").press("Enter");
  await page
    .getByRole("dialog")
    .getByText(/claude.* --resume /)
    .waitFor();
  await inspect("terminal");
  await page.keyboard.press("Escape");

  await go("Settings");
  await see("Out of flour");
  await button("Its tools").click();
  await button("Reconnect").scrollIntoViewIfNeeded();
  await inspect("server-down");
  await button("Reconnect").click();
  await see(/^1 tool$/);
  expect(errors).toEqual([]);
});
