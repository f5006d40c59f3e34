/** Splits the options of `send()` into the data that the log keeps, and what only this process or the inbox holds. */

import { isDate } from "node:util/types";
import type { Tool } from "@turnwise/tools";
import { hasRefinements, isDeepStrictEqual, type Registry, toJsonSchema, validatorFor } from "@turnwise/tools/gate";
import type { TurnOptions } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import { invalidInput } from "../errors.ts";
import { checkCount, checkSettings, toJson } from "../input.ts";
import { checkedBudget } from "../meter/budget.ts";
import type { SendOptions } from "../options.ts";
import type { Inheritance } from "../schedule/continuation.ts";
import { listOf } from "../targets.ts";

const SEND = {
  model: true,
  signal: true,
  output: true,
  instructions: true,
  tools: true,
  maxSteps: true,
  budget: true,
  stopOn: true,
  readOnly: true,
  auto: true,
  check: true,
  settings: true,
  providerOptions: true,
  at: true,
  waitForQuota: true,
  expand: true,
  actor: true,
  context: true,
  key: true,
} as const;

export function checkSendOptions(options: SendOptions): void {
  checkOptionNames("send()", options, SEND, "invalid-input");
  const { model, instructions, actor, key, tools, output, signal, maxSteps, readOnly, settings } = options;
  checkSettings(settings);
  const check = (name: string, value: unknown, fits: boolean, kind: string): void => {
    if (value !== undefined && !fits) throw invalidInput(`\`${name}\` is not ${kind}.`, "Pass one, or leave it out.");
  };
  for (const [name, value] of Object.entries({ instructions, actor, key }))
    check(name, value, typeof value === "string", "a string");
  const references = [model].flat();
  check(
    "model",
    model,
    references.length > 0 && references.every((one) => typeof one === "string"),
    'a "provider/model" or a list of those',
  );
  check("tools", tools, Array.isArray(tools), "a list");
  const { stopOn } = options;
  check("stopOn", stopOn, Array.isArray(stopOn) && stopOn.every((name) => typeof name === "string"), "a list of names");
  if (stopOn?.length && output)
    throw invalidInput("A turn that stops on a tool gives no `output`.", "Leave one out, and read the call's input.");
  check("readOnly", readOnly, typeof readOnly === "boolean", "true or false");
  check("auto", options.auto, typeof options.auto === "boolean", "true or false");
  check("at", options.at, isDate(options.at) && options.at.getTime() >= 0, "a valid Date");
  check("waitForQuota", options.waitForQuota, typeof options.waitForQuota === "boolean", "true or false");
  check("expand", options.expand, typeof options.expand === "boolean", "true or false");
  check("output", output, Object(output) === output, "a schema");
  check("signal", signal, typeof signal?.addEventListener === "function", "an AbortSignal");
  checkOptionNames("`check`", options.check, { command: true, rounds: true }, "invalid-input");
  check(
    "check.command",
    options.check,
    typeof options.check?.command === "string" && options.check.command !== "",
    "a command line",
  );
  check(
    "check.rounds",
    options.check?.rounds,
    Number.isSafeInteger(options.check?.rounds) && Number(options.check?.rounds) > 0,
    "a count of 1 or more",
  );
  checkCount("maxSteps", maxSteps, 1);
  checkedBudget(options.budget);
}

/** A copy, so that a caller may change its objects as soon as `send()` returns. */
export function copyOptions(options: SendOptions): SendOptions {
  try {
    const { context, settings, providerOptions, model, tools } = options;
    return {
      ...options,
      ...toJson({ context, settings, providerOptions, model }, "An option"),
      at: structuredClone(options.at),
      tools: tools?.slice(),
      ...toJson({ stopOn: options.stopOn }, "An option"),
      budget: checkedBudget(options.budget),
    };
  } catch {
    // They are refused when the turn is submitted, so that `send()` never throws.
    return options;
  }
}

/** What is not given is taken from `earlier`, for `continue()`. */
export function splitOptions(
  { signal: _signal, context, model, tools, output, maxSteps, budget, at, ...data }: SendOptions,
  registry: Registry,
  earlier: Inheritance = { options: {}, given: {} },
): Inheritance {
  const own = tools?.filter((tool): tool is Tool => typeof tool !== "string" && !registry.has(tool));
  const stored = {
    ...data,
    stopOn: data.stopOn?.slice(),
    at: at?.getTime(),
    model: model === undefined ? undefined : listOf(model),
    tools: tools?.map((tool) => (typeof tool === "string" ? tool : tool.name)),
    maxSteps: maxSteps && Math.min(maxSteps, Number.MAX_SAFE_INTEGER),
    output: output && toJsonSchema(output),
    budget: checkedBudget(budget),
  };
  const has = { context: context && true, tools: own && own.length > 0, output: output && hasRefinements(output) };
  const needs = (["context", "tools", "output"] as const).filter(
    (need) => has[need] ?? earlier.options.needs?.includes(need),
  );
  return {
    options: toJson(
      {
        ...earlier.options,
        ...toJson(stored, "An option"),
        ...(budget && { account: undefined }),
        needs: needs.length > 0 ? needs : undefined,
      },
      "An option",
    ),
    given: {
      context: toJson(context, "`context`") ?? earlier.given.context,
      tools: own ? (own.length > 0 ? own : undefined) : earlier.given.tools,
      validateOutput: output ? validatorFor(output) : earlier.given.validateOutput,
    },
  };
}

/** The first of these options that a repeat of a turn has changed. */
export function changedOption(first: TurnOptions, repeat: TurnOptions, names: readonly string[]): string | undefined {
  const valueIn = (options: TurnOptions, name: string): unknown => options[name as keyof TurnOptions] || undefined;
  return names.find((name) => name !== "needs" && !isDeepStrictEqual(valueIn(first, name), valueIn(repeat, name)));
}
