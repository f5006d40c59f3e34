/** The library words its errors for a program's author. Every error and notice passes through here to be shown. */
import { type ErrorInfo, errorInfo, isTurnwiseError, messageOf } from "@turnwise/transcript";
import { withConfigNames } from "../../src/wording.ts";
import { counted, formatMoment } from "./format.ts";

/** Calls, routes, and options such as `cwd` or `idleTimeoutMs`. A command in backticks has a space, and is not one. */
const FOR_PROGRAMMERS = /\w\((\{.*\})?\)|\b(GET|POST) \/|`[a-z][a-zA-Z.]*(: [^`]*)?`|\borchestrator\b|\bplugin\b/;

const REMEDIES: Record<string, string> = {
  interrupted: "Continue picks it up where it stopped.",
  "unknown-model": "Pick another agent or model.",
  "invalid-config": "Check turnwise.toml. Settings says where it is.",
  "not-signed-in": "Check its key or sign-in in Settings.",
  "bad-request": "Check the model and its settings, or pick another.",
  unreachable: "Check that it is running, and its address in turnwise.toml.",
  "too-large": "Send less at a time.",
};

const TRUST_BUTTON = "“Trust this folder” in the trust menu above the message box";

export interface Explanation {
  problem: string;
  remedy: string;
}

export const BACK_AGAIN = "Turnwise did not answer, but is back.";

/** Whether Turnwise's own server was out of reach. A provider that is has the same code. */
export function isOutage({ remedy }: ErrorInfo): boolean {
  return remedy.includes("the client's `url`");
}

export function explain(error: ErrorInfo): Explanation {
  const { code, message, remedy } = error;
  if (isOutage(error))
    return { problem: "Turnwise is not answering.", remedy: "If it has stopped, start it again in your terminal." };
  if (code === "unauthorized")
    return { problem: "This browser is no longer signed in.", remedy: "Follow the link in your terminal." };
  if (code === "interrupted")
    return { problem: "Turnwise stopped while this was running.", remedy: REMEDIES[code] ?? "" };
  const plain = forUser(remedy);
  const isPlain = !FOR_PROGRAMMERS.test(plain.replace(/`(base_url|api_key|prices)`/g, ""));
  return {
    problem: forUser(message.replace(remedy, "").trim()),
    remedy: isPlain ? plain : (REMEDIES[code] ?? "Try again."),
  };
}

/** The page's own errors are written for its user already. */
export function failureOf(thrown: unknown): ErrorInfo {
  return isTurnwiseError(thrown) ? errorInfo(thrown) : { code: "internal", message: messageOf(thrown), remedy: "" };
}

export function sentencesOf(error: ErrorInfo): string {
  const { problem, remedy } = explain(error);
  return `${problem} ${remedy}`.trim();
}

/** Says where the options that a message names are set here, and gives times as people read them. */
export function forUser(message: string): string {
  // The key that stands for this option would trust every folder.
  const forPage = message
    .replace("Set `trustProject: true` on the provider to load them.", `To load them, click ${TRUST_BUTTON}.`)
    .replace("set `trustProject: true` on the provider", `click ${TRUST_BUTTON}`);
  return withConfigNames(forPage)
    .replace(/(?<=was not found: there is no ".*?") in .*?\.(?= [A-Z]|$)/s, " on PATH.")
    .replace(/, or raise `\w+TimeoutMs` for a slow model/, "")
    .replace("give conversation() a higher `budget`", "start a new conversation")
    .replace("send another message with a higher limit", "send another message")
    .replace("or merge without `branch`", "or use Merge")
    .replace("Merge without `branch`", "Use Merge instead")
    .replace(/or (list|name) a fallback model/, "or pick another agent or model")
    .replace(/the \w+ plugin's check of tool results/, "rules on the content of its tools' results")
    .replace(/so `costUsd` leaves it out\. .*/, "so the cost leaves it out.")
    .replace(/ Set `contextTokens` to choose one\./, "")
    .replace("Raise `contextTokens`, or send less", "Send less, or compact the conversation")
    .replace("`baseURL`", "`base_url`")
    .replace(/,? or set `command` to its path/, "")
    .replace("Pass a valid `apiKey`", "Check its key in Settings, or its `api_key` in turnwise.toml")
    .replace(/The working directory (.*) does not exist\./, "The folder $1 is gone.")
    .replace("Create it, or pass another `cwd`.", "Put it back, or choose another folder.")
    .replace(/is not a folder inside the gateway's roots/, "is not a folder that can be opened")
    .replace("Choose one that is, or add it to the `roots` option.", "It may have been moved. Choose another.")
    .replace(/Blocked by the rule "limits\.\w+\.\w+": this user/, "this user")
    .replace(/(^|: )this user has reached/, (_, lead) => `${lead}${lead ? "you" : "You"} have reached the limit of`)
    .replace(/(?<=limit of .*) in (\d+) seconds/, (_, seconds) => ` in ${spanOf(Number(seconds))}`)
    .replace("or have the limit raised", "or raise the limit in turnwise.toml")
    .replace(/(?<=Trying again in )(\d+) ms/, (_, ms) => spanOf(Math.ceil(Number(ms) / 1000)))
    .replace(/(?<=Try again after |is spent until )\d{4}-\S+Z/, (time) => formatMoment(Date.parse(time)));
}

function spanOf(seconds: number): string {
  if (seconds >= 3600 && seconds % 3600 === 0) return counted(seconds / 3600, "hour");
  return seconds < 120 ? counted(seconds, "second") : counted(Math.round(seconds / 60), "minute");
}

/** Beside a missing program's name, how to install it is all there is to say. */
export function detailOf({ installed, detail }: { installed?: boolean; detail?: string }): string | undefined {
  return detail && forUser(installed === false ? detail.replace(/^.*?\. (?=Install)/s, "") : detail);
}
