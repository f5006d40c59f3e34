import type { PolicyRule, Tool, ToolContext } from "@turnwise/tools";
import { type ApprovalDraft, Policy, runCall } from "@turnwise/tools/gate";
import type { Activity, Artifact } from "@turnwise/transcript";

export interface CallOptions
  extends Partial<Pick<ToolContext, "cwd" | "signal" | "ask" | "progress" | "conversationId">> {
  policy?: PolicyRule[];
  /** Runs while the approval is open. Every request is then allowed. */
  whileAsking?(): unknown;
}

/** Runs one call through the real gate. */
export async function call(tools: Tool[], name: string, input: unknown, options: CallOptions = {}) {
  const tool = tools.find((each) => each.name === name);
  if (!tool) throw new Error(`No tool is named ${name}: there are ${tools.map((each) => each.name)}`);
  const activity: Partial<Activity> = {};
  const artifacts: Artifact[] = [];
  let asked: ApprovalDraft | undefined;
  let streamed = "";
  await runCall(tool, input, {
    callId: "call",
    context: { conversationId: options.conversationId ?? "chat", turnId: "turn", cwd: options.cwd ?? process.cwd() },
    signal: options.signal ?? new AbortController().signal,
    policy: new Policy(options.policy ?? []),
    grants: new Set(),
    ask: options.ask ?? (async () => undefined),
    progress(text) {
      streamed += text;
      options.progress?.(text);
    },
    record(changes, added = []) {
      Object.assign(activity, changes);
      artifacts.push(...added);
    },
    commit: async () => {},
    screen: async (result) => result,
    async approve(request) {
      asked = request;
      await options.whileAsking?.();
      return { answer: { decision: "allow" }, by: "user" };
    },
  });
  return { ...activity, output: activity.output as string, artifacts, asked, streamed };
}
