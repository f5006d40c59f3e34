import { isDeferred } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import { invalidInput } from "../errors.ts";
import { continueCommand } from "../log/lookup.ts";
import { allPages } from "../pages.ts";
import { ignoring } from "../stores/errors.ts";
import type { Runtime } from "./runtime.ts";

/** `app.recover()`. Resolves to the ids of the conversations with unfinished work. */
export async function recover(runtime: Runtime, options: { continue?: boolean | undefined }): Promise<string[]> {
  const { store, engine } = runtime;
  checkOptionNames("recover()", options, { continue: true }, "invalid-input");
  if (typeof (options.continue ?? false) !== "boolean")
    throw invalidInput(`\`continue\` is ${JSON.stringify(options.continue)}.`, "Pass true or false.");
  runtime.assertOpen();
  const ids: string[] = [];
  for (const { id } of await allPages((cursor) => store.list({ pending: true, hidden: true, limit: 500, cursor }))) {
    const commands = await store.commands(id);
    if (commands.every(({ type }) => type === "context")) continue;
    ids.push(id);
    if (options.continue) {
      // It is stored, because another process may be the one that gets the lease.
      const [started] = (await store.scan({ types: ["turn.started"], conversationId: id, limit: 1 })).items;
      const send = commands.find((command) => command.id === started?.turnId);
      if (send) await store.post(id, continueCommand(send.id)).catch(ignoring("not-found"));
    }
    if (runtime.options.scheduler) await engine.wake(id);
    else await new Promise<void>((onTaken) => void engine.wake(id, { takeOver: true, onTaken }));
  }
  // A scheduler keeps its own timers. Ours, for deferred approvals that run out, died with their process.
  const waiting = runtime.options.scheduler
    ? []
    : await allPages((cursor) => store.list({ status: "waiting", hidden: true, limit: 500, cursor }));
  for (const { id, requests } of waiting)
    if (requests.some((request) => isDeferred(request) && request.expiresAt) && !ids.includes(id))
      await engine.wake(id);
  return ids;
}
