import { connect } from "node:net";
import { text } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { htmlToMarkdown } from "@turnwise/tools/convert";
import { webTools } from "@turnwise/tools/web";
import { expect, onTestFinished, test } from "vitest";
import { isPublic } from "../../packages/tools/src/web/guard.ts";
import { startGuardProxy } from "../../packages/tools/src/web/proxy.ts";
import { call, serve } from "./support/harness.ts";
import { pdfOf } from "./support/samples.ts";

// Every name leads to the test's own server, so a broken guard could reach nothing else.
const guard = { resolve: async () => ["127.0.0.1"], allowPrivate: ["site.test", "www.site.test", "other.test"] };
const fetchPage = (input: object, options = {}, callOptions = {}) =>
  call(webTools({ env: {}, ...guard, ...options }), "web_fetch", input, callOptions);

async function site(body: string | Buffer, headers = {}, status = 200) {
  const server = await serve((_request, response) => response.writeHead(status, headers).end(body));
  return { ...server, url: `http://site.test:${server.port}/` };
}

async function redirectTo(host: string) {
  const server = await serve((request, response) => {
    if (request.url === "/end") response.end("arrived");
    else response.writeHead(302, { location: `http://${host}:${server.port}/end` }).end();
  });
  return { ...server, url: `http://site.test:${server.port}/` };
}

test("web_fetch asks, and gives a page's main text as Markdown", async () => {
  const prose = "The tide comes in twice a day, and it goes out again, as it has for a long time. ".repeat(8);
  const html = `<!doctype html><title>Tides</title><nav><a href="/">Menu</a></nav><script>track()</script>
    <article><h2>Times</h2><p>${prose}</p><p>${prose} See <a href="/moon">the moon</a>.</p>
    <pre><code class="language-js">high()</code></pre>
    <table><thead><tr><th>Port</th><th>High</th></tr></thead><tbody><tr><td>Leith</td><td>4.1</td></tr></tbody></table>
    </article><footer>Cookies</footer>`;
  const { url, port } = await site(html, { "content-type": "text/html" });
  const { output, asked } = await fetchPage({ url });
  expect(asked?.actions).toEqual([{ effect: "network", target: `site.test:${port}` }]);
  for (const part of ["Title: Tides", "## Times", `[the moon](${url}moon)`, "```js\nhigh()\n```", "| Leith | 4.1 |"]) {
    expect(output).toContain(part);
  }
  expect(output).not.toMatch(/Menu|track|Cookies/);
});

test.each([
  ["a charset in the header", "text/html; charset=ISO-8859-1", Buffer.from("<p>caf\xe9 \x80</p>", "latin1"), "café €"],
  [
    "a charset in a meta tag",
    "text/html",
    Buffer.from('<meta charset="shift_jis"><p>\x93\xfa\x96\x7b', "latin1"),
    "日本",
  ],
  ["no charset", "text/html", "<p>café</p>", "café"],
  ["JSON", "application/json", '{"a":"<b>"}', '{"a":"<b>"}'],
  ["a PDF under any type", "application/octet-stream", pdfOf("High water"), "## Page 1\n\nHigh water"],
  ["a broken PDF", "application/pdf", "%PDF-1.4 nothing", "The PDF cannot be read"],
  ["a zip", "application/zip", "PK\x03\x04\0", "is not text (application/zip)"],
  ["an empty shell", "text/html", '<div id="root"></div>', "need JavaScript"],
])("web_fetch handles %s", async (_case, type, body, expected) => {
  expect((await fetchPage({ url: (await site(body, { "content-type": type })).url })).output).toContain(expected);
});

test("a page that is nested too deeply is read as plain text", async () => {
  expect(await htmlToMarkdown(`${"<div>".repeat(5000)}deep<p>text`)).toEqual({ text: "deep\ntext" });
});

test("web_fetch gives a long page in parts", async () => {
  const { url } = await site(`${"a".repeat(40_000)}rest`);
  expect((await fetchPage({ url })).output).toMatch(/a\n\[.*offset 40000\.\]$/);
  expect((await fetchPage({ url, offset: 40_000 })).output).toBe(`URL: ${url}\n\nrest`);
});

test("web_fetch keeps to its limits", async () => {
  const swelling = await site(gzipSync(Buffer.alloc(11_000_000, "a")), { "content-encoding": "gzip" });
  expect((await fetchPage({ url: swelling.url })).output).toContain("is over 10 MB");
  const { port } = await serve((_request, response) => response.write("never ends"));
  expect((await fetchPage({ url: `http://site.test:${port}` }, { timeoutMs: 200 })).output).toContain(
    "took over 200 ms",
  );
  expect((await fetchPage({ url: (await site("", { location: "/" }, 302)).url })).output).toContain(
    "more than 10 times",
  );
  expect((await fetchPage({ url: (await site("", {}, 404)).url })).output).toContain("status 404");
  expect((await fetchPage({ url: "data:text/plain,hi" })).output).toContain("not an http or https URL");
});

test.each(["inner.test", "127.0.0.1", "2130706433", "0x7f.0.0.1"])(
  "the guard refuses %s, directly and after a redirect",
  async (host) => {
    const server = await redirectTo(host);
    for (const policy of [[], [{ effect: "network", decision: "allow" }]]) {
      for (const url of [`http://${host}:${server.port}/end`, server.url]) {
        expect((await fetchPage({ url }, {}, { policy })).output).toContain("is a private or local address");
      }
    }
    expect(server.paths).toEqual(["/", "/"]);
  },
);

test("the guard looks a name up once, and connects to the address that it checked", async () => {
  let lookups = 0;
  const resolve = async () => (lookups++ === 0 ? ["127.0.0.1"] : []);
  expect((await fetchPage({ url: (await site("ok")).url }, { resolve })).status).toBe("completed");
  expect(lookups).toBe(1);
});

test.each([
  ["site.test", [], "arrived"],
  ["www.site.test", [], "arrived"],
  ["other.test", [], "redirects to another host"],
  ["other.test", [{ effect: "network", decision: "allow" }], "arrived"],
  ["www.site.test", [{ effect: "network", match: "www.*", decision: "deny" }], "which the policy denies"],
])("a redirect to %s under the policy %j: %s", async (host, policy, expected) => {
  expect((await fetchPage({ url: (await redirectTo(host)).url }, {}, { policy })).output).toContain(expected);
});

test("addresses are classed without being contacted", () => {
  const local =
    "0.0.0.0 10.0.0.1 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 224.0.0.1 :: ::1 ::a00:1 fe80::1 fd00::1";
  const wrapped = "::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1::1";
  expect(`${local} ${wrapped}`.split(" ").filter(isPublic)).toEqual([]);
  expect(["11.0.0.1", "172.32.0.1", "2a00::1", "::ffff:11.0.0.1", "64:ff9b::b00:1"].every(isPublic)).toBe(true);
});

test.each([
  ["site.test", true],
  ["inner.test", false],
  ["127.0.0.1", false],
  ["other.test", false],
])("the browser's proxy, for %s, lets a request and a tunnel through: %s", async (host, isPassed) => {
  const { port, paths } = await site("arrived");
  const proxy = await startGuardProxy(guard, async (target) => target.startsWith("other.test"));
  onTestFinished(proxy.close);
  const get = (target: string) => `GET ${target} HTTP/1.1\r\nHost: ${host}\r\nConnection: close\r\n\r\n`;
  const [plain, tunnel] = [0, 1].map(() => connect(Number(new URL(proxy.url).port), "127.0.0.1"));
  plain.write(get(`http://${host}:${port}/`));
  tunnel.write(`CONNECT ${host}:${port} HTTP/1.1\r\n\r\n`);
  tunnel.once("readable", () => tunnel.readableLength > 0 && tunnel.write(get("/")));
  const answers = await Promise.all([plain, tunnel].map((socket) => text(socket).catch(() => "")));
  expect(answers.map((answer) => answer.includes("arrived"))).toEqual([isPassed, isPassed]);
  expect(paths).toHaveLength(isPassed ? 2 : 0);
});

const hit = { title: "Tides", url: "https://site.test/" };

test.each([
  {
    engine: "tavily",
    sent: {
      method: "POST",
      url: "/search",
      headers: { authorization: "Bearer the-key" },
      body: '{"query":"a&b","max_results":5}',
    },
    answer: { results: [{ ...hit, content: "Twice a day", score: 1, published_date: "2026" }] },
  },
  {
    engine: "brave",
    sent: {
      method: "GET",
      url: "/res/v1/web/search?q=a%26b&count=5&text_decorations=false",
      headers: { "x-subscription-token": "the-key" },
    },
    answer: { web: { results: [{ ...hit, description: "Twice a day", page_age: "2026" }] } },
  },
  {
    engine: "exa",
    sent: {
      method: "POST",
      url: "/search",
      headers: { "x-api-key": "the-key" },
      body: expect.stringContaining('"numResults":5'),
    },
    answer: { results: [{ ...hit, text: "Twice a day", publishedDate: "2026" }] },
  },
] as const)("web_search on $engine gives the one result shape", async ({ engine, sent, answer }) => {
  let received: unknown;
  const { url: baseURL } = await serve(async (request, response) => {
    received = { method: request.method, url: request.url, headers: request.headers, body: await text(request) };
    response.end(JSON.stringify(answer));
  });
  const tools = webTools({ env: {}, search: { engine, apiKey: "the-key", baseURL } });
  expect((await call(tools, "web_search", { query: "a&b" })).output).toEqual([
    { ...hit, snippet: "Twice a day", published: "2026" },
  ]);
  expect(received).toMatchObject(sent);
});

test.each([
  [401, "check TAVILY_API_KEY"],
  [429, "search less often"],
  [432, "out of credit"],
  [200, "not a list of results"],
])("web_search explains status %i without the key", async (status, advice) => {
  const { url: baseURL } = await serve((_request, response) => response.writeHead(status).end("Bad: the-key"));
  const tools = webTools({ env: { TAVILY_API_KEY: "the-key" }, search: { engine: "tavily", baseURL } });
  const { output } = await call(tools, "web_search", { query: "a" });
  expect(output).toContain(advice);
  expect(output).not.toContain("the-key");
});

test.each([
  [422, "SUBSCRIPTION_TOKEN_INVALID", "check BRAVE_SEARCH_API_KEY"],
  [422, "VALIDATION", "plainer query"],
  [429, "QUOTA_LIMITED", "out of credit"],
  [429, "RATE_LIMITED", "search less often"],
])("web_search explains Brave's %i %s", async (status, code, advice) => {
  const body = JSON.stringify({ type: "ErrorResponse", error: { status, code } });
  const { url: baseURL } = await serve((_request, response) => response.writeHead(status).end(body));
  const tools = webTools({ env: {}, search: { engine: "brave", apiKey: "the-key", baseURL } });
  expect((await call(tools, "web_search", { query: "a" })).output).toContain(advice);
});

test("a key switches web_search on", () => {
  const names = (env: Record<string, string>) => webTools({ env }).map(({ name }) => name);
  expect(names({ TAVILY_API_KEY: " " })).toEqual(["web_fetch"]);
  for (const variable of ["TAVILY_API_KEY", "BRAVE_SEARCH_API_KEY", "EXA_API_KEY"]) {
    expect(names({ [variable]: "key" })).toEqual(["web_search", "web_fetch"]);
  }
  expect(() => webTools({ env: {}, search: { engine: "exa" } })).toThrow("EXA_API_KEY");
});

test("a page of many equal parts keeps them all", async () => {
  const post = (index: number) =>
    `${"<div>".repeat(8)}<p>Post ${index}: ${"words, and more words. ".repeat(40)}</p>${"</div>".repeat(8)}`;
  const { text } = await htmlToMarkdown(Array.from({ length: 10 }, (_, index) => post(index)).join(""), {
    article: true,
  });
  expect(text.match(/Post \d/g)).toHaveLength(10);
});

test("the browser's proxy survives a reply that cannot be passed on", async () => {
  const { port } = await serve(({ socket }) => socket.end("HTTP/1.1 099 Odd\r\ncontent-length: 0\r\n\r\n"));
  const proxy = await startGuardProxy(guard, async () => false);
  onTestFinished(proxy.close);
  const client = connect(Number(new URL(proxy.url).port), "127.0.0.1");
  client.write(`GET http://site.test:${port}/ HTTP/1.1\r\nhost: site.test\r\n\r\n`);
  expect(await text(client).catch(() => "")).toBe("");
  expect([...proxy.failures]).toEqual([expect.stringContaining("status code")]);
});
