// One library on one workload, in a fresh process. It prints its CPU time and peak memory, or fails on a wrong result.
// A client exports `connect({ url, wire, note?, database? })`, which gives `{ send(prompt, onText), close?() }`.
import { noteOf, pieces, resultOf, scripts } from "./scripts.mjs";

const { client, script: name, turns = 1, cold, ...options } = JSON.parse(process.argv[2]);
const script = scripts[name];
const expected = pieces(script.deltas).join("");
let notes = [];

function note(text) {
  return resultOf(notes.push(text) - 1);
}

async function turn(prompt) {
  let text = "";
  await connection.send(prompt, (delta) => {
    text += delta;
  });
  return text;
}

let start = process.cpuUsage();
const { connect } = await import(client);
const connection = await connect({ ...options, note: script.steps ? note : undefined });
if (!cold) {
  await turn(script.steps ? "short-loop" : "short");
  notes = [];
  start = process.cpuUsage();
}
const texts = await Promise.all(Array.from({ length: turns }, () => turn(name)));
const { user, system } = process.cpuUsage(start);
const peakMiB = process.resourceUsage().maxRSS / 1024;
await connection.close?.();

if (texts.some((text) => text !== expected)) throw new Error("The answer is wrong.");
if (notes.length !== (script.steps ?? 0) || notes.some((text, step) => text !== noteOf(script, step))) {
  throw new Error("The tool did not run once for each call, with that call's input.");
}
// Some libraries keep idle sockets open.
process.stdout.write(JSON.stringify({ cpuMs: (user + system) / 1000, peakMiB }), () => process.exit());
