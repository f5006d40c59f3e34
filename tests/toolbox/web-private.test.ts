import { setTimeout as sleep } from "node:timers/promises";
import type { PolicyRule } from "@turnwise/tools";
import { fetchTool } from "@turnwise/tools/web";
import { expect, test, vi } from "vitest";
import { setUp } from "../core/support.ts";
import { serve } from "./support/harness.ts";

const anyHost: PolicyRule = { effect: "network", decision: "allow" };
const named = (match: string): PolicyRule => ({ effect: "network", match, decision: "allow" });

/** Every name leads to the test's own server, which redirects `/HOST` to that host. */
async function prepare(host: string, path: string, options: object) {
  const server = await serve(({ url }, response) => {
    if (url === "/") response.end("arrived");
    else response.writeHead(302, { location: `http:/${url}:${server.port}/` }).end();
  });
  const lookups: string[] = [];
  const resolve = async (name: string) => (lookups.push(name) ? ["127.0.0.1"] : []);
  const tools = [fetchTool({ allowPrivate: "ask", resolve, timeoutMs: 1500 })];
  const input = { url: `http://${host}:${server.port}${path}` };
  const script = ({ results }) => (results.length > 0 ? results[0].text : { calls: [{ name: "web_fetch", input }] });
  return { ...setUp(script, { tools, ...options }), server, lookups };
}

test.each([
  ["an address", "127.0.0.1", "/", [anyHost], ["127.0.0.1"]],
  ["localhost, with no rule", "localhost", "/", [], ["localhost"]],
  ["a name, under a wildcard", "inner.test", "/", [named("*.test")], ["inner.test"]],
  ["a redirect", "site.test", "/inner.test", [named("site.test"), anyHost], ["inner.test"]],
  ["a redirect to an address", "site.test", "/127.0.0.1", [named("site.test")], ["127.0.0.1"]],
  ["hosts that rules name", "site.test", "/localhost", [named("site.test"), named("localhost")], []],
])("a private host asks once, and is reached only if allowed: %s", async (_case, host, path, policy, expected) => {
  for (const decision of ["allow", "deny"]) {
    const asked: unknown[] = [];
    const approve = ({ actions }) => (asked.push(...actions) ? { decision } : undefined);
    const { chat, server } = await prepare(host, path, { policy, approve });
    const answer = await chat.send("Read it").text();
    expect(asked).toEqual(
      expected.map((name) => ({ effect: "network", target: `${name}:${server.port}`, private: true })),
    );
    const isReached = decision === "allow" || expected.length === 0;
    expect([answer.includes("arrived"), server.paths.includes("/")]).toEqual([isReached, isReached]);
  }
});

test("a name is not looked up unless the call is allowed", async () => {
  const { chat, lookups } = await prepare("inner.test", "/", { approve: () => ({ decision: "deny" }) });
  expect(await chat.send("Read it").text()).toContain("denied");
  expect(lookups).toEqual([]);
});

test("the wait for an approver does not count against the time limit", async () => {
  const approve = () => sleep(1600, { decision: "allow" });
  const { chat } = await prepare("inner.test", "/", { policy: [anyHost], approve });
  expect(await chat.send("Read it").text()).toContain("arrived");
});

test("in the inbox, each private host of a call is asked about once", async () => {
  const { app, chat, server } = await prepare("site.test", "/inner.test", { policy: [anyHost], approve: "inbox" });
  const answer = chat.send("Read it").text();
  for (const host of ["site.test", "inner.test"]) {
    const [request] = await vi.waitUntil(async () => {
      const open = await app.requests.list();
      return open.length > 0 && open;
    }, 20_000);
    expect(request.actions).toEqual([{ effect: "network", target: `${host}:${server.port}`, private: true }]);
    await app.requests.answer(request.id, { decision: "allow" });
  }
  expect(await answer).toContain("arrived");
});
