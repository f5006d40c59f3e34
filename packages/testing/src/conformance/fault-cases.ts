/** Failures of the model's service. Each is coded, and the conversation goes on after it. */
import assert from "node:assert/strict";
import type { ErrorCode } from "@turnwise/transcript";
import { type Case, type Rig, timesShown } from "./rig.ts";

/** Keeps retries quick, for the clients that listen. */
const headers = { "retry-after": "0", "retry-after-ms": "1" };

async function failsWith(rig: Rig, status: number, code: ErrorCode): Promise<void> {
  const { error } = await rig.end(rig.begin([{ fault: { status, headers } }], "Try this."), "failed");
  assert.equal(error?.code, code, `Expected ${code}, not ${error?.code}: ${error?.message}`);
  assert.ok(error?.remedy, "The error names no remedy.");
  assert.equal((await rig.complete(["Back again."], "Try once more.")).text, "Back again.");
}

/** Whether it is retried or fails the turn, half an answer must never pass for a whole one. */
async function survives(rig: Rig, fault: "cut" | "no-finish"): Promise<void> {
  const result = await rig.end(rig.begin([{ text: "Half of an", fault }, "A whole answer."], "Answer in full."));
  // Some agents show their model the half, and ask it to go on from there.
  const [first = 0, second = 0] = rig.scripted.requests.map((request) => timesShown(request, "Half of an"));
  if (result.status === "completed" && result.text === "Half of anA whole answer." && second > first) return;
  if (result.status === "completed") return assert.equal(result.text, "A whole answer.");
  assert.equal(result.status, "failed");
  assert.notEqual(result.error?.code, "internal", `The error has no code of its own: ${result.error?.message}`);
}

export const faultCases: Case[] = [
  { name: "401", run: (rig) => failsWith(rig, 401, "not-signed-in") },
  { name: "429", run: (rig) => failsWith(rig, 429, "rate-limited") },
  { name: "500", run: (rig) => failsWith(rig, 500, "server-error") },
  { name: "cut stream", run: (rig) => survives(rig, "cut") },
  { name: "unfinished stream", run: (rig) => survives(rig, "no-finish") },
];
