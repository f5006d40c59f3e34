import { fileURLToPath } from "node:url";
import { messageOf } from "@turnwise/transcript";
import { type Command, InvalidArgumentError } from "commander";
import { printable, warn } from "../terminal/text.ts";
import { withConfigFlag, withSandboxFlag } from "./flags.ts";

interface Flags {
  port: number;
  host: string;
  open: boolean;
  config?: string;
  store?: string;
  sidecar?: boolean;
  sandbox?: boolean;
}

/** Other users can read the browser's link in the process list, so it must not stay good if no browser takes it. */
const OPENED_LINK_MS = 120_000;
/** A link that the sign-in page asked for. Anyone who reaches the port can ask, and the output may be a log. */
const WANTED_LINK_MS = 600_000;

/** Makes the workspace what `turnwise` does with no subcommand. */
export function addWorkspace(program: Command): void {
  withSandboxFlag(withConfigFlag(program))
    .option("--port <number>", "the workspace's port; 0 picks a free one", parsePort, 8082)
    .option("--host <address>", "the address that it listens on", parseHost, "127.0.0.1")
    .option("--no-open", "do not open the browser")
    .option("--store <file>", "the SQLite file that holds conversations")
    .option("--sidecar", "stop when standard input closes, for a desktop shell")
    .helpCommand(true)
    .allowExcessArguments()
    .addHelpText("after", "\nWith no command, turnwise opens the workspace in your browser.")
    .action((flags: Flags) => {
      const [word] = program.args;
      return word === undefined ? serve(flags) : program.error(`error: unknown command '${printable(word)}'`);
    });
}

function parsePort(text: string): number {
  if (/^\d{1,5}$/.test(text.trim()) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError("Give a number from 0 to 65535.");
}

/** Node takes an empty host to mean every address. */
function parseHost(text: string): string {
  const host = text
    .trim()
    .toLowerCase()
    .replace(/^\[(.*)\]$/, "$1");
  if (/^[\w.:-]+$/.test(host)) return host;
  throw new InvalidArgumentError("Give a name or an address, such as 127.0.0.1.");
}

async function serve(flags: Flags): Promise<void> {
  const { startWorkspace } = await import("../workspace/start.ts");
  const pages = fileURLToPath(new URL("../dist/web", import.meta.resolve("@turnwise/cli")));
  const workspace = await startWorkspace({
    ...flags,
    pages,
    onLinkWanted: () => announce(WANTED_LINK_MS),
    onError: (error) => warn(messageOf(error)),
  });
  const stopped = new Promise((stop) => {
    // npm passes a terminal's Ctrl+C on a second time, so these stay until the end.
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) process.on(signal, stop);
    if (flags.sidecar) process.stdin.once("end", stop).resume();
  });

  // A desktop shell reads the link from the end of the first line.
  function announce(lifeMs?: number): void {
    process.stdout.write(`Turnwise is at ${workspace.newLink(lifeMs)}\n`);
  }
  announce();
  const asksForLinks = process.stdin.isTTY;
  if (asksForLinks) process.stdin.on("data", () => announce()).on("error", () => undefined);
  process.stdout.write(
    `The link signs one browser in.${asksForLinks ? " Press Enter for another." : ""} Ctrl+C stops.\n`,
  );
  if (!/^(localhost|127\.[\d.]+|::1)$/.test(flags.host)) {
    warn("Other machines can reach this address, and HTTP is not encrypted. Prefer an SSH tunnel.");
    if (!workspace.origin.includes(flags.host)) warn("There, put this machine's name or address into the link.");
  }
  if (flags.open) {
    const { default: open } = await import("open");
    open(workspace.newLink(OPENED_LINK_MS)).catch(() => warn("No browser could be opened. Follow the link above."));
  }

  await stopped;
  process.stdin.destroy();
  await workspace.close();
}
