/** Answers the agent's dialogs: those of our extension through the gate, and any other as a question. */
import type { Diff, JsonObject, Part, Question } from "@turnwise/transcript";
import type { Intent } from "@turnwise/transcript/plugin";
import type { AgentHost } from "@turnwise/transcript/provider";
import { z } from "zod";
import { parseObject } from "../agent/index.ts";
import { MARKER } from "./extension.ts";
import { faultInPath, intentOf, kindOf } from "./intents.ts";
import { hideMentionsIn } from "./mentions.ts";
import { type Place, withExactPath } from "./paths.ts";
import { loadPreview } from "./preview.ts";
import { screenResult, toolResult } from "./results.ts";
import { type Offer, OMP_BOOKKEEPING, planInput, questionInput } from "./tools.ts";
import type { Translator } from "./translate.ts";
import * as wire from "./wire.ts";

export const dialog = z.object({
  type: z.literal("extension_ui_request"),
  id: z.string(),
  method: z.enum(["input", "select", "confirm", "editor"]),
  title: z.string().catch(""),
  message: wire.text,
  placeholder: wire.text,
  options: wire.optional(z.array(z.string())),
});
export type Dialog = z.infer<typeof dialog>;

const request = toolResult.extend({
  type: z.enum(["authorize", "call", "screen"]),
  toolCallId: z.string(),
  parentToolCallId: wire.text,
  toolName: z.string(),
  input: z.record(z.string(), z.unknown()),
  /** The session file of the sub-agent that asks. */
  session: wire.text,
  cwd: z.string(),
});
type Request = z.infer<typeof request>;

/** The agents do not validate changed input, so only these tools may be edited, and we check the result. */
const EDITABLE = new Map<string, z.ZodType<JsonObject>>([
  ["bash", z.looseObject({ command: z.string() })],
  ["read", z.looseObject({ path: z.string() })],
  ["write", z.looseObject({ path: z.string(), content: z.string() })],
]);

export interface DialogContext extends Omit<Place, "cwd"> {
  host: AgentHost;
  translator: Translator;
  offers: ReadonlyMap<string, Offer>;
  isReadOnly: boolean;
  signal: AbortSignal;
}

/** Gives the fields of the response. If it rejects, the dialog is to be cancelled, which blocks the call. */
export async function answerDialog(asked: Dialog, context: DialogContext): Promise<JsonObject> {
  if (asked.method !== "input" || asked.title !== MARKER) return answerForeign(asked, context);
  const call = request.parse(parseObject(asked.placeholder ?? ""));
  const answer = { authorize, call: runOffered, screen }[call.type];
  return { value: JSON.stringify(await answer(call, context)) };
}

function screen(call: Request, { host, dialect, home }: DialogContext): Promise<JsonObject> {
  return screenResult(call, { dialect, home, cwd: call.cwd }, host);
}

async function authorize(call: Request, context: DialogContext): Promise<JsonObject> {
  const { host, dialect, home, signal } = context;
  const { toolName: name, input, cwd } = call;
  const place = { dialect, home, cwd };
  if (dialect === "omp" && OMP_BOOKKEEPING.includes(name)) return { decision: "allow" };
  const { id, parents, translator } = claim(call, context);
  const kind = kindOf(name);
  const preview = kind === "edit" ? await loadPreview() : undefined;
  const written = preview && intentOf(name, input, place).actions[0]?.target;
  const isReadable = written !== undefined && (await host.consult({ effect: "read", target: written })) === "allow";
  let diffs: Diff[] | undefined;
  function describe(value: JsonObject): Intent {
    const intent = intentOf(name, value, place);
    const target = intent.actions[0]?.target;
    diffs = preview?.(target, value, isReadable && target === written);
    // Oh My Pi answers an edit, even one that fails, with lines of the file.
    if (dialect === "omp" && name === "edit" && target && !isReadable) intent.actions.push({ effect: "read", target });
    return { ...intent, ...(diffs && { diffs }) };
  }
  function describeEdited(value: JsonObject): Intent {
    const fault = faultInPath(name, value, place);
    if (fault) throw new Error(fault);
    return describe(value);
  }
  const intent = describe(input);

  const refusal = refusalOf(faultInPath(name, input, place), intent, context);
  if (refusal) {
    const activity = { id, kind, name, input, title: intent.title, ...refusal };
    host.emit(translator.nest({ type: "activity.upsert", activity }, parents));
    return { decision: "deny", reason: refusal.output };
  }

  const schema = EDITABLE.get(name);
  const editable = schema && { describe: (value: unknown) => describeEdited(schema.parse(value)) };
  const verdict = await host.authorize({
    id,
    ...(parents.length > 0 && { parents }),
    kind,
    name,
    input,
    intent,
    signal,
    ...editable,
  });
  if (diffs && verdict.decision === "allow")
    host.emit(translator.nest({ type: "activity.upsert", activity: { id, diffs } }, parents));
  const allowed = (verdict.input ?? input) as JsonObject;
  const promptsAgents = dialect === "omp" && (name === "task" || (name === "hub" && intent.actions.length === 0));
  return {
    ...verdict,
    input: promptsAgents ? hideMentionsIn(allowed) : (withExactPath(name, allowed, place) ?? verdict.input),
  };
}

/** Why a call is turned down before the gate hears of it. */
function refusalOf(
  fault: string | undefined,
  { actions }: Intent,
  { isReadOnly }: DialogContext,
): { status: "denied" | "failed"; output: string } | undefined {
  if (isReadOnly && actions.some(({ effect }) => effect !== "read" && effect !== "network")) {
    return { status: "denied", output: "Plan mode only reads. Describe the change instead of making it." };
  }
  return fault === undefined ? undefined : { status: "failed", output: fault };
}

async function runOffered(call: Request, context: DialogContext): Promise<JsonObject> {
  const { host, signal } = context;
  const { parents, translator } = claim(call, context);
  const offer = context.offers.get(call.toolName);
  const result = (text: string, isError = false, attachments: Part[] = []): JsonObject => ({
    content: wire.blocksOf([{ type: "text", text }, ...attachments]),
    isError,
  });
  if (offer?.role === "host") {
    const done = await host.callTool({
      name: offer.hostName,
      input: call.input,
      ...(parents.length > 0 && { parents }),
      signal,
    });
    return result(done.text, done.isError, done.attachments);
  }
  if (offer?.role === "plan") {
    host.emit(translator.nest({ type: "plan.updated", entries: planInput.parse(call.input).entries }));
    return result("The plan is updated.");
  }
  const { questions } = questionInput.parse(call.input);
  const answers = await host.ask(questions, { signal });
  if (!answers) return result("Nobody answered. Go on with your best judgement.");
  return result(questions.map(({ text }, index) => `${text}\n${answers[index]?.join(", ") ?? ""}`).join("\n\n"));
}

function claim(
  call: Request,
  { translator: main }: DialogContext,
): { id: string; parents: string[]; translator: Translator } {
  const translator = call.session === undefined ? main : main.subagentAt(call.session);
  // A sub-agent that was never announced still goes through the gate, under an id that is not the main agent's.
  if (!translator)
    return { id: main.calls.claim(`${call.session}/${call.toolCallId}`).id, parents: [], translator: main };
  const { id, parent } = translator.calls.claim(call.toolCallId, call.parentToolCallId);
  return { id, parents: parent ? [...translator.parents, parent] : translator.parents, translator };
}

async function answerForeign(
  { method, title, message, options }: Dialog,
  { host, signal }: DialogContext,
): Promise<JsonObject> {
  const labels = method === "confirm" ? ["Yes", "No"] : options;
  const question: Question = {
    text: [title, message].filter(Boolean).join("\n"),
    ...(labels && { options: labels.map((label) => ({ label })) }),
  };
  const value = (await host.ask([question], { signal }))?.[0]?.[0];
  if (value === undefined) return { cancelled: true };
  return method === "confirm" ? { confirmed: value === "Yes" } : { value };
}
