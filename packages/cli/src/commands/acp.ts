import { Readable, Writable } from "node:stream";
import type { Command } from "commander";
import { chooseProviders } from "../choose.ts";
import { openSession } from "../session.ts";
import { loadSetup } from "../setup.ts";
import { type ProviderFlags, withProviderFlags } from "./flags.ts";

export function addAcp(program: Command): void {
  const description = "Serve every model and agent to an editor, over the Agent Client Protocol on standard input";
  withProviderFlags(program.command("acp").description(description)).action(serve);
}

async function serve(flags: ProviderFlags): Promise<void> {
  const [{ serveAcp }, setup] = await Promise.all([
    import("@turnwise/server/acp"),
    loadSetup(flags.config, flags.sandbox),
  ]);
  const chosen = await chooseProviders(setup, { ...flags, resumes: true });
  const { providers } = chosen;
  // With no provider at all, the editor is told so when it opens a session.
  const model = chosen.model ?? (providers.length > 0 ? chosen.defaultModel() : undefined);
  const app = await openSession(setup, { ...flags, providers, approve: "inbox", indexesInBackground: true });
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
