import { Readable, Writable } from "node:stream";
import type { Command } from "commander";
import { loadEnvironment } from "../environment.ts";
import { openSession } from "../session.ts";
import { chooseProviders, type ProviderFlags, withProviderFlags } from "./run.ts";

export function addAcp(program: Command): void {
  const description = "Serve every model and agent to an editor, over the Agent Client Protocol on standard input";
  withProviderFlags(program.command("acp").description(description)).action(serve);
}

async function serve(flags: ProviderFlags): Promise<void> {
  const [{ serveAcp }, env] = await Promise.all([import("@turnwise/server/acp"), loadEnvironment()]);
  const { providers, model } = await chooseProviders(env, flags);
  const app = await openSession({ ...flags, providers, env, approve: "inbox" });
  // Ending the input takes the same way out as an editor that hangs up, which stops the agents' processes.
  const hangUp = (): void => void process.stdin.destroy();
  process.once("SIGINT", hangUp).once("SIGTERM", hangUp);
  try {
    const input = Readable.toWeb(process.stdin) as ReadableStream<Uint8Array>;
    await serveAcp(app, { input, output: Writable.toWeb(process.stdout), model });
  } finally {
    await app.close();
  }
}
