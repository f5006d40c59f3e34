import { isDeepStrictEqual } from "node:util";
import { type JsonObject, messageOf, type Question } from "@turnwise/transcript";
import type { AgentHost } from "@turnwise/transcript/provider";
import { replacedText } from "../agent/index.ts";
import type { Calls } from "./calls.ts";
import type { ControlRequest, HookInput } from "./protocol.ts";
import { intentOf, isBookkeeping, kindOf, type Place } from "./tools.ts";

type Decision = { behavior: "allow"; updatedInput: JsonObject } | { behavior: "deny"; message: string };

interface ToolUse {
  id: string;
  name: string;
  input: JsonObject;
  agentId: string | undefined;
}

/**
 * Puts Claude Code's tools to the gate, at two points. A `PreToolUse` hook decides, because nothing outranks its
 * denial, whereas the user's own `PermissionRequest` hook can answer a permission request before we do. The request
 * that follows has the final input, and goes to the gate if the hook was skipped or the input has changed since.
 */
export class Permissions {
  readonly #host: AgentHost;
  readonly #calls: Calls;
  readonly #place: Place;
  /** What the hook allowed, by call. */
  readonly #allowed = new Map<string, unknown>();

  constructor(host: AgentHost, calls: Calls, place: Place) {
    this.#host = host;
    this.#calls = calls;
    this.#place = { ...place, root: place.cwd };
  }

  async beforeTool(hook: HookInput, signal: AbortSignal): Promise<object> {
    const use = {
      id: hook.tool_use_id ?? "",
      name: hook.tool_name ?? "",
      input: hook.tool_input ?? {},
      agentId: hook.agent_id,
    };
    // These two get their content only in the permission request.
    if (use.name === "AskUserQuestion" || use.name === "ExitPlanMode") return {};
    // Some servers use an id twice, and a verdict is for one call.
    this.#allowed.delete(use.id);
    // Its shell may have changed folder.
    this.#place.cwd = hook.cwd ?? this.#place.cwd;
    const decision =
      hook.permission_mode === "plan" && breaksPlanMode(use)
        ? deny("Plan mode is on: only the plan file may be written.")
        : await this.#decide(use, signal);
    const hookEventName = "PreToolUse";
    if (decision.behavior === "deny") {
      return {
        hookSpecificOutput: { hookEventName, permissionDecision: "deny", permissionDecisionReason: decision.message },
      };
    }
    const changed = decision.updatedInput !== use.input && { updatedInput: decision.updatedInput };
    return { hookSpecificOutput: { hookEventName, permissionDecision: "ask", ...changed } };
  }

  async canUseTool(request: ControlRequest, signal: AbortSignal): Promise<Decision> {
    const use = {
      id: request.tool_use_id ?? "",
      name: request.tool_name ?? "",
      input: request.input ?? {},
      agentId: request.agent_id,
    };
    const decision = await (use.name === "AskUserQuestion" ? this.#ask(use.input, signal) : this.#decide(use, signal));
    this.#allowed.delete(use.id);
    return decision;
  }

  async #decide({ id, name, input, agentId }: ToolUse, signal: AbortSignal): Promise<Decision> {
    // A host tool meets the gate when it is called.
    if (this.#calls.isHostTool(name) || isBookkeeping(name)) return { behavior: "allow", updatedInput: input };
    const place = { ...this.#place };
    const describe = (candidate: unknown): ReturnType<typeof intentOf> =>
      intentOf(name, candidate, place, replacedText);
    try {
      const intent = describe(input);
      // Between the two points Claude Code fills in defaults, so built-in tools are compared by what they would do.
      const essence = (value: JsonObject): unknown => (kindOf(name) === "tool" ? value : describe(value));
      const allowed = this.#allowed.get(id);
      if (allowed && isDeepStrictEqual(allowed, essence(input))) return { behavior: "allow", updatedInput: input };

      const parents = this.#calls.parentsOf(id, agentId);
      const verdict = await this.#host.authorize({
        id,
        parents,
        kind: kindOf(name),
        name,
        input,
        intent,
        describe,
        signal,
      });
      if (verdict.decision !== "allow") return deny(verdict.reason ?? "The host denied this call.");
      const updatedInput = (verdict.input as JsonObject | undefined) ?? input;
      this.#allowed.set(id, essence(updatedInput));
      return { behavior: "allow", updatedInput };
    } catch (error) {
      return deny(messageOf(error));
    }
  }

  async #ask(input: JsonObject, signal: AbortSignal): Promise<Decision> {
    const asked = (input.questions ?? []) as {
      question: string;
      options?: Question["options"];
      multiSelect?: boolean;
    }[];
    const questions = asked.map(({ question, options, multiSelect }) => ({
      text: question,
      options,
      multiple: multiSelect,
    }));
    const given = await this.#host.ask(questions, { signal });
    if (!given) return deny("Nobody answered.");
    const answers = Object.fromEntries(asked.map(({ question }, index) => [question, given[index]?.join(", ") ?? ""]));
    return { behavior: "allow", updatedInput: { ...input, answers } };
  }
}

function deny(message: string): Decision {
  return { behavior: "deny", message };
}

/** In plan mode Claude Code merely asks before an edit, which a policy that allows writes would grant. */
function breaksPlanMode({ name, input }: ToolUse): boolean {
  return kindOf(name) === "edit" && !/[/\\]plans[/\\][^/\\]+\.md$/.test(String(input.file_path));
}
