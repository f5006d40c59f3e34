import { json, text } from "node:stream/consumers";
import { MCPHost, type MCPOAuthOptions } from "@turnwise/tools/mcp";
import { expect, onTestFinished, test, vi } from "vitest";
import { call, serve } from "./support/harness.ts";
import { type Message, scriptedMCP } from "./support/mcp-server.ts";

/** An MCP server that is its own authorization server. */
async function protectedServer() {
  const { handle } = scriptedMCP();
  const grants: (string | null)[] = [];
  let token = 0;
  const { url } = await serve(async (request, response) => {
    const answer = (body: unknown) =>
      response.writeHead(200, { "content-type": "application/json" }).end(JSON.stringify(body));
    if (request.url === "/register") return answer({ ...((await json(request)) as object), client_id: "client" });
    if (request.url === "/token") {
      grants.push(new URLSearchParams(await text(request)).get("grant_type"));
      return answer({ access_token: `t${token}`, refresh_token: "refresh", token_type: "Bearer" });
    }
    if (request.url !== "/mcp" || request.method !== "POST")
      return response.writeHead(request.url === "/mcp" ? 405 : 404).end();
    if (request.headers.authorization !== `Bearer t${token}`) return response.writeHead(401).end();
    const message = (await json(request)) as Message;
    return message.id === undefined ? response.writeHead(202).end() : handle(message, answer);
  });
  return { url: `${url}/mcp`, grants, expire: () => token++ };
}

function comeBack(page: URL, query: Record<string, string>) {
  const state = page.searchParams.get("state") ?? "";
  return fetch(`${page.searchParams.get("redirect_uri")}?${new URLSearchParams({ state, ...query })}`);
}

function newHost(oauth: MCPOAuthOptions) {
  const host = new MCPHost({ oauth });
  onTestFinished(() => host.close());
  return host;
}

test("signs in once, keeps the tokens for the next run, and refreshes them", async () => {
  const server = await protectedServer();
  const store = new Map<string, string>();
  const open = vi.fn(async (page: URL) => {
    expect((await comeBack(page, { code: "stray", state: "another" })).status).toBe(404);
    await comeBack(page, { code: "code" });
  });
  await newHost({ open, store }).connect(server.url, "s");

  const next = newHost({ open, store });
  await next.connect(server.url, "s");
  server.expire();
  expect((await call(next.getTools(), "s__reply", {})).status).toBe("completed");
  expect(open).toHaveBeenCalledTimes(1);
  expect(server.grants).toEqual(["authorization_code", "refresh_token"]);
});

test("a refused sign-in is reported", async () => {
  const host = newHost({ open: async (page) => void (await comeBack(page, { error: "access_denied" })) });
  await expect(host.connect((await protectedServer()).url, "s")).rejects.toMatchObject({
    code: "not-signed-in",
    message: expect.stringContaining("access_denied"),
  });
});
