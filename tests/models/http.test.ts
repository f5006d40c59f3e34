import { once } from "node:events";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import { openaiCompatible } from "@turnwise/providers/openai";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { delta, done, finish, nowhere, rawServer, scripted, sse, step, wires } from "./support.ts";

const answer = delta({ content: "A" }) + finish() + done;
const apiKey = "sk-very/secret-0123456789";
const names = Object.keys(wires) as (keyof typeof wires)[];

function chat(url: string, options = {}) {
  const provider = wires.chat.create(url, options);
  onTestFinished(() => provider.close?.());
  return provider;
}

describe.each(names)("%s", (name) => {
  test.each([
    ["cut", "stream-cut"],
    ["no-finish", "stream-cut"],
    ["html", "bad-response"],
  ] as const)("reports the fault %s as %s", async (fault, code) => {
    const { step } = await scripted(name, [{ text: "Half", fault }]);
    await expect(step()).rejects.toMatchObject({ code });
  });

  test("makes one request for a 429, and passes on its wait", async () => {
    const { step, server } = await scripted(name, [{ fault: { status: 429, headers: { "retry-after": "7" } } }]);
    await expect(step()).rejects.toMatchObject({ code: "rate-limited", retryAfterMs: 7_000 });
    expect(server.requests).toHaveLength(1);
  });

  test("times out on a stall, and hangs up", async () => {
    const { step, server } = await scripted(name, [{ text: "Half", fault: "stall" }], {
      idleTimeoutMs: 100,
      firstByteTimeoutMs: 60_000,
    });
    await expect(step()).rejects.toMatchObject({ code: "timeout", message: expect.stringContaining("idleTimeoutMs") });
    await vi.waitUntil(() => server.requests[0]?.signal.aborted, 30_000);
  });

  test("hangs up on abort", async () => {
    const { step, server } = await scripted(name, [{ text: "Half", hold: true }]);
    const controller = new AbortController();
    const failure = step({ signal: controller.signal }).catch((error) => error);
    await server.waitForRequest(1);
    controller.abort();
    expect(await failure).toBe(controller.signal.reason);
    await vi.waitUntil(() => server.requests[0]?.signal.aborted, 30_000);
  });

  test("takes the key from the turn's context, and adds the host's headers", async () => {
    const { step, server } = await scripted(name, ["A", "B"], {
      apiKey: async ({ tenant }) => `key-of-${tenant}\n`,
      headers: { "X-Team": "blue" },
    });
    await step({ context: { tenant: "ann" } });
    await step({ context: { tenant: "bob" } });
    const sent = server.requests.map(({ raw: { headers } }) => [
      headers.authorization ?? headers["x-api-key"] ?? headers["x-goog-api-key"],
      headers["x-team"],
    ]);
    expect(sent).toEqual(["ann", "bob"].map((tenant) => [expect.stringMatching(`key-of-${tenant}$`), "blue"]));
  });

  test.each([401, 200])("keeps an echoed key out of the error at status %i", async (status) => {
    const error = { message: `Bad key ${apiKey}, ${encodeURIComponent(apiKey)} or header-secret` };
    const { url } = await rawServer((response) => response.writeHead(status).end(JSON.stringify({ error })));
    const failure = await step(wires[name].create(url, { apiKey, headers: { "x-token": "header-secret" } })).catch(
      (thrown) => thrown,
    );
    expect(failure.message).toContain("Bad key [redacted], [redacted] or [redacted]");
    expect(inspect(failure, { depth: null })).not.toContain("secret");
  });

  test.each([undefined, fetch])("follows no redirect to another origin (fetch: %s)", async (send) => {
    const other = await rawServer((response) => response.end(answer));
    const { url } = await rawServer((response) => response.writeHead(307, { location: `${other.url}/v1` }).end());
    const failure = { code: "bad-response", message: expect.stringContaining(`redirects to ${other.url}`) };
    await expect(step(wires[name].create(url, { apiKey, fetch: send }))).rejects.toMatchObject(failure);
    expect(other.requests).toEqual([]);
  });
});

test.each<[number, unknown, string]>([
  [401, { error: { message: "Incorrect API key" } }, "not-signed-in"],
  [400, [{ error: { message: "API key not valid. Please pass a valid API key." } }], "not-signed-in"],
  [429, { error: { code: "insufficient_quota", message: "You exceeded your current quota" } }, "quota-exceeded"],
  [400, { error: { message: "Your credit balance is too low" } }, "quota-exceeded"],
  [429, { error: { code: "project_spend_limit_exceeded", message: "No" } }, "quota-exceeded"],
  [
    429,
    { error: { type: "rate_limit_error", details: { error_code: "enforced_spend_limit_reached" } } },
    "quota-exceeded",
  ],
  [429, { error: { message: "Too many tokens, please wait" } }, "rate-limited"],
  [400, { error: { code: "context_length_exceeded", message: "Too long" } }, "context-overflow"],
  [400, { error: { message: "prompt is too long: 210000 tokens > 200000 maximum" } }, "context-overflow"],
  [
    400,
    { error: { message: "The input token count (1200000) exceeds the maximum number of tokens allowed" } },
    "context-overflow",
  ],
  [
    400,
    { error: { message: "Provider returned error", metadata: { raw: "maximum context length is 8192" } } },
    "context-overflow",
  ],
  [413, "<html>Request Entity Too Large</html>", "context-overflow"],
  [404, { error: { message: "The model `x` does not exist" } }, "unknown-model"],
  [404, { error: { type: "not_found_error", message: "model: claude-x" } }, "unknown-model"],
  [404, "404 page not found", "bad-request"],
  [422, { detail: [{ msg: "Extra inputs are not permitted" }] }, "bad-request"],
  [502, "<html>Bad Gateway</html>", "server-error"],
  [503, { error: { message: "Loading model" } }, "overloaded"],
  [529, "", "overloaded"],
])("status %i with %j is %s", async (status, body, code) => {
  const { url } = await rawServer((response) =>
    response.writeHead(status).end(typeof body === "string" ? body : JSON.stringify(body)),
  );
  await expect(step(chat(url))).rejects.toMatchObject({ code, message: expect.not.stringContaining("<html>") });
});

test.each<[string, object, object, number | undefined]>([
  ["milliseconds", { "retry-after-ms": "250", "retry-after": "1" }, {}, 250],
  ["a past date", { "retry-after": "Wed, 21 Oct 2015 07:28:00 GMT" }, {}, 0],
  ["nonsense", { "retry-after": "soon" }, {}, undefined],
  ["Google's details", {}, { details: [{}, { retryDelay: "12.5s" }] }, 12_500],
])("reads a wait given as %s", async (_, headers, error, retryAfterMs) => {
  const { url } = await rawServer((response) => response.writeHead(429, { ...headers }).end(JSON.stringify({ error })));
  await expect(step(chat(url))).rejects.toMatchObject({ retryAfterMs });
});

test("a slow start gets the longer limit, even once the headers are in", async () => {
  const { url } = await rawServer(async (response) => {
    response.flushHeaders();
    await sleep(150);
    response.end(answer);
  });
  expect((await step(chat(url, { idleTimeoutMs: 50, firstByteTimeoutMs: 60_000 }))).text).toBe("A");
});

test("times out even when a custom fetch ignores its signal", async () => {
  const provider = chat(nowhere, { idleTimeoutMs: 4, fetch: () => new Promise(() => {}) });
  await expect(step(provider)).rejects.toMatchObject({
    code: "timeout",
    message: expect.stringContaining("no reply began for 0.02 s"),
  });
});

test("finishes at [DONE] though the server keeps the reply open", async () => {
  const { url } = await rawServer((response) => response.write(answer));
  expect((await step(chat(url))).text).toBe("A");
});

test("stops reading at an error in the stream", async () => {
  const { url, requests } = await rawServer((response) => response.write(sse({ error: "It broke" })));
  await expect(step(chat(url))).rejects.toMatchObject({ code: "server-error" });
  await vi.waitUntil(() => requests[0]?.socket.destroyed, 30_000);
});

test("uses one socket for many steps, and close() ends it", async () => {
  const { url, requests } = await rawServer((response) => response.end(answer));
  const provider = chat(url);
  for (let count = 0; count < 3; count++) await step(provider);
  const sockets = [...new Set(requests.map(({ socket }) => socket))];
  expect(sockets).toHaveLength(1);
  await Promise.all([once(sockets[0] as Socket, "end"), provider.close?.()]);
  expect((await step(provider)).text).toBe("A");
});

test("close() ends a request in flight", async () => {
  const { url, server } = await rawServer(() => {});
  const provider = chat(url);
  const failure = step(provider).catch((error) => error);
  await once(server, "request");
  await provider.close?.();
  expect(await failure).toMatchObject({ code: "closed" });
});

test("says when nothing listens", async () => {
  const { url, server } = await rawServer(() => {});
  await once(server.close(), "close");
  await expect(step(chat(url))).rejects.toMatchObject({
    code: "unreachable",
    message: expect.stringContaining("ECONNREFUSED"),
  });
  expect(await chat(url).status()).toMatchObject({ available: false });
});

test("follows a redirect within its origin", async () => {
  const { url } = await rawServer((response, request) =>
    request.url === "/new" ? response.end(answer) : response.writeHead(308, { location: "/new" }).end(),
  );
  expect((await step(chat(url))).text).toBe("A");
});

test.each([
  ["/v1/", "/v1/chat/completions"],
  ["/v1/chat/completions", "/v1/chat/completions"],
  ["/deployments/a?api-version=1", "/deployments/a/chat/completions?api-version=1"],
])("a baseURL that ends in %s leads to %s", async (given, path) => {
  const { url, requests } = await rawServer((response) => response.end(answer));
  await step(chat(url, { baseURL: url + given }));
  expect(requests[0]?.url).toBe(path);
});

test.each([
  { baseURL: "localhost:8080" },
  { baseURL: "http://ann:pass@model.invalid" },
  { idleTimeoutMs: 0 },
  { dialect: "klingon" },
])("refuses the option %j", (options) => {
  const create = () => openaiCompatible({ id: "chat", baseURL: nowhere, ...(options as object) });
  expect(create).toThrow(expect.objectContaining({ code: "invalid-config" }));
});

describe("proxies", () => {
  function setProxy(variables: Record<string, string>) {
    for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) vi.stubEnv(name, undefined);
    for (const [name, value] of Object.entries(variables)) vi.stubEnv(name, value);
    onTestFinished(() => void vi.unstubAllEnvs());
  }

  test("HTTP_PROXY carries plain requests", async () => {
    const [proxy, target] = [await rawServer((response) => response.end(answer)), await rawServer(() => {})];
    const address = target.url.replace("127.0.0.1", "0.0.0.0");
    setProxy({ HTTP_PROXY: proxy.url });
    expect((await step(chat(address))).text).toBe("A");
    expect(proxy.requests[0]?.url).toBe(`${address}/v1/chat/completions`);
  });

  test("HTTPS_PROXY is asked for a tunnel, and never sees the key", async () => {
    const [proxy, target] = [await rawServer(() => {}), await rawServer(() => {})];
    const host = new URL(target.url).host.replace("127.0.0.1", "0.0.0.0");
    setProxy({ https_proxy: proxy.url });
    const provider = chat(`https://${host}`, { apiKey });
    const failure = step(provider).catch((error) => error);
    const [request, socket] = await once(proxy.server, "connect");
    expect(request.url).toBe(host);
    expect(request.rawHeaders.join()).not.toContain("secret");
    await Promise.all([once(socket.resume(), "end"), provider.close?.()]);
    socket.destroy();
    expect(await failure).toMatchObject({ code: "closed" });
  });

  test.each([
    ["a host in NO_PROXY", "0.0.0.0", "0.0.0.0"],
    ["loopback", "127.0.0.1", ""],
  ])("%s is reached directly", async (_, host, NO_PROXY) => {
    const [proxy, target] = [await rawServer(() => {}), await rawServer((response) => response.end(answer))];
    setProxy({ HTTP_PROXY: proxy.url, NO_PROXY });
    expect((await step(chat(target.url.replace("127.0.0.1", host)))).text).toBe("A");
    expect(proxy.requests).toEqual([]);
  });
});
