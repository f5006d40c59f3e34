import { catOf } from "../calls.ts";
import type { Call, Reply, Script } from "../script.ts";

/** How an agent's own tools are called. Each gives a `{ name, input }`. */
export interface OwnCalls {
  shell?: ((command: string) => Call) | undefined;
  write?: ((path: string, content: string) => Call) | undefined;
  read?: ((path: string) => Call) | undefined;
}

export function withOwnCalls(script: Script, { shell, write, read }: OwnCalls): Script {
  function own(call: Call): Call {
    if ("shell" in call && shell) return shell(call.shell);
    if ("write" in call && write) return write(call.write, call.content);
    if (!("read" in call)) return call;
    return read?.(call.read) ?? shell?.(catOf(call.read)) ?? call;
  }
  const inReply = (reply: Reply): Reply =>
    typeof reply === "object" && reply.calls ? { ...reply, calls: reply.calls.map(own) } : reply;
  return typeof script === "function" ? async (request) => inReply(await script(request)) : script.map(inReply);
}
