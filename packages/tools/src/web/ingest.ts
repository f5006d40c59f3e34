import { environmentWithoutSecrets, launch } from "@turnwise/process";
import type { Tool, ToolContext } from "@turnwise/transcript/plugin";
import { z } from "zod";
import { defineTool } from "../define-tool.ts";
import { refusal } from "../fs/refusal.ts";
import { CappedOutput } from "../process/output.ts";
import { checkedAddresses, type GuardOptions, webAddress } from "./guard.ts";
import { describePage, PAGE_CHARACTERS, pageInput, partOf } from "./page.ts";
import { startGuardProxy } from "./proxy.ts";

export interface Crawl4AIOptions {
  /** The path of `crwl`. */
  command: string;
  /** They go before ours. */
  args?: readonly string[] | undefined;
  env?: Record<string, string> | undefined;
}

const TIMEOUT_MS = 120_000;
/** The report holds the page several times over. */
const MAX_REPORT_CHARACTERS = 64_000_000;

const QUIET_WITHIN_MS = 15_000;
/** Left to itself, Crawl4AI reads a page before its scripts have fetched anything. The delays are in seconds. */
const UNTIL_QUIET = `wait_until=networkidle,page_timeout=${QUIET_WITHIN_MS},delay_before_return_html=1`;
/** For a page that keeps a request open, or is slow. */
const FIXED_WAIT = "wait_until=domcontentloaded,delay_before_return_html=5";

const Report = z.object({
  success: z.boolean(),
  status_code: z.number().nullish(),
  redirected_status_code: z.number().nullish(),
  error_message: z.string().nullish(),
  markdown: z.object({ raw_markdown: z.string() }).nullish(),
});

export function ingestTool(program: Crawl4AIOptions, guard: GuardOptions): Tool {
  return defineTool({
    name: "web_ingest",
    description:
      `Load a page in a browser and read it as Markdown, ${PAGE_CHARACTERS} characters at a time. ` +
      "It is slow: use it when web_fetch finds that a page needs JavaScript.",
    input: pageInput,
    kind: "fetch",
    describe: ({ url }) => describePage(url),
    async execute({ url: address, offset }, context) {
      const url = webAddress(address);
      await checkedAddresses(url.hostname, guard);
      const isDenied = async (target: string): Promise<boolean> =>
        (await context.consult?.({ effect: "network", target })) === "deny";
      const proxy = await startGuardProxy(guard, isDenied);
      const { report, isSettled } = await load(program, url, proxy.url, context).finally(proxy.close);
      const status = report.redirected_status_code ?? report.status_code ?? 200;
      if (report.success && report.markdown && status < 400) {
        const note = isSettled ? "" : "[The page was still loading, so some of it may be missing.]\n";
        return `URL: ${url}\n${note}\n${partOf(report.markdown.raw_markdown, offset)}`;
      }
      const causes = status >= 400 ? [`Status ${status}.`] : [...proxy.failures, report.error_message?.slice(0, 500)];
      throw refusal(`${url} could not be loaded. ${causes.join(" ")}`, "Check the URL, or try another source.");
    },
  });
}

async function load(
  program: Crawl4AIOptions,
  url: URL,
  proxy: string,
  { signal }: ToolContext,
): Promise<{ report: z.infer<typeof Report>; isSettled: boolean }> {
  const deadline = Date.now() + TIMEOUT_MS;
  const attempt = (wait: string): ReturnType<typeof crawl> =>
    crawl(program, url, { proxy, wait }, { signal, timeoutMs: Math.max(1, deadline - Date.now()) });
  const report = await attempt(UNTIL_QUIET);
  const isSettled = !report.error_message?.includes(`Timeout ${QUIET_WITHIN_MS}ms exceeded`);
  return { report: isSettled ? report : await attempt(FIXED_WAIT), isSettled };
}

async function crawl(
  { command, args = [], env }: Crawl4AIOptions,
  url: URL,
  { proxy, wait }: { proxy: string; wait: string },
  limits: { signal: AbortSignal; timeoutMs: number },
): Promise<z.infer<typeof Report>> {
  const browser = `proxy_config={"server":"${proxy}"},ignore_https_errors=false`;
  // Chromium does not start as root with its sandbox on.
  const sandbox = String(process.getuid?.() !== 0);
  const running = await launch({
    command,
    args: [...args, "crawl", url.href, "--output", "all", "--browser", browser, "--crawler", wait],
    env: { ...environmentWithoutSecrets(), PYTHONUTF8: "1", CRAWL4AI_CHROMIUM_SANDBOX: sandbox, ...env },
  });
  const diagnostics = new CappedOutput(1500);
  let printed = "";
  running.stderr.setEncoding("utf8").on("data", (text: string) => diagnostics.add(text));
  running.stdout.setEncoding("utf8").on("data", (text: string) => {
    if (printed.length > MAX_REPORT_CHARACTERS) running.stdout.destroy();
    else printed += text;
  });
  const { stopped } = await running.wait(limits);
  if (stopped) throw refusal(`${url} took over ${TIMEOUT_MS / 1000} s to load.`, "Try web_fetch.");
  if (printed.length > MAX_REPORT_CHARACTERS) throw refusal(`${url} is too large.`, "Look for a smaller page.");
  try {
    // Log lines may come first.
    return Report.parse(JSON.parse(printed.slice(printed.search(/^\{/m))));
  } catch {
    if (/sandboxing failed|No usable sandbox|without --no-sandbox/i.test(diagnostics.text() + printed)) {
      throw refusal(
        "The browser's sandbox cannot start here.",
        'Use web_fetch. The host can do without the sandbox by giving `crawl4ai.env` CRAWL4AI_CHROMIUM_SANDBOX: "false".',
      );
    }
    throw refusal(
      `Crawl4AI gave no result. ${diagnostics.text()}`,
      "Use web_fetch; the user may need to run crawl4ai-setup.",
    );
  }
}
