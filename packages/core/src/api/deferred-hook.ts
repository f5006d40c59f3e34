/** Puts deferred approvals to the host's `approve` hook. No turn waits for it. */

import { type Answer, type ApprovalRequest, messageOf } from "@turnwise/transcript";
import { checkAnswer } from "../input.ts";
import { findHead } from "../log/lookup.ts";
import { inheritanceIn } from "../schedule/continuation.ts";
import { Feed } from "./feed.ts";
import { submitAnswer } from "./interject.ts";
import type { Runtime } from "./runtime.ts";

export function consultOnDeferred(runtime: Runtime): void {
  if (typeof runtime.options.approve !== "function") return;
  runtime.engine.announcer.emitter.on("request.opened", async ({ request, seq }) => {
    if (request.kind === "approval" && request.deferred && !runtime.closing.aborted)
      await consult(runtime, request, seq);
  });
}

async function consult(runtime: Runtime, request: ApprovalRequest, seq: number): Promise<void> {
  const { store, engine, options, closing } = runtime;
  const { id, conversationId, turnId } = request;
  const over = new AbortController();
  const signal = AbortSignal.any([closing, over.signal]);
  const resolutions = new Feed(runtime, conversationId, seq, {
    only: (event) => event.type === "request.resolved" && event.requestId === id,
  });
  const stop = (): void => over.abort();
  resolutions.next().then(stop, stop);
  const submit = async (answer: Answer, by: "hook" | "no-approver"): Promise<void> => {
    if (signal.aborted) return;
    await runtime.inLine(conversationId, async (interrupt) => {
      const stored = await findHead(store, conversationId);
      if (stored) await submitAnswer(runtime, stored, request, answer, interrupt, by);
    });
  };
  try {
    const conversation = await findHead(store, conversationId);
    if (!conversation || typeof options.approve !== "function") return;
    const { context } = (await inheritanceIn(store, engine.senders, conversation, turnId)).given;
    const answer = await options.approve(structuredClone(request), { signal, context: structuredClone(context) });
    await submit(checkAnswer(answer), "hook");
  } catch (error) {
    if (signal.aborted) return;
    const message = `${request.tool} was denied, because the \`approve\` hook failed: ${messageOf(error)}`;
    engine.record(conversationId, turnId, { type: "notice", code: "no-approver", level: "warning", message });
    await submit({ decision: "deny" }, "no-approver");
  } finally {
    resolutions.close();
  }
}
