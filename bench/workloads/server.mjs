// The scripted model, in a process of its own. The last user message names the script.
// It is leaner than @turnwise/testing's server, which could not stay ahead of these clients.
import assert from "node:assert/strict";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { noteOf, nowMicros, pieces, resultOf, scripts } from "./scripts.mjs";
import { chatCall, wiresByPath } from "./wires.mjs";

const textOf = ({ content }) => (typeof content === "string" ? content : content.map(({ text }) => text).join(""));
const rendered = new Map();

/** Made once for each wire and script, so that the server takes little CPU from the client. */
function framesOf(path, name) {
  if (!rendered.has(path + name)) {
    const [wire, texts] = [wiresByPath[path], pieces(scripts[name].deltas)];
    const frames = [wire.open, ...texts.map(wire.delta), wire.close(texts.join(""))];
    rendered.set(path + name, { frames, whole: Buffer.from(frames.join("")) });
  }
  return rendered.get(path + name);
}

function answer(path, body, response) {
  const messages = body.messages ?? body.input;
  const name = textOf(messages.findLast(({ role }) => role === "user"));
  const script = scripts[name];
  const results = messages.filter(({ role }) => role === "tool");
  const step = results.length;
  const calls = step < (script.steps ?? 0);
  // The last request holds the whole history.
  if (!calls) for (const [index, result] of results.entries()) assert.ok(textOf(result).includes(resultOf(index)));

  response.writeHead(200, { "content-type": "text/event-stream" });
  if (calls) {
    const call = chatCall(step);
    const parts = JSON.stringify({ text: noteOf(script, step) }).match(/.{1,20}/g);
    return response.end(call.open + parts.map(call.delta).join("") + call.close());
  }
  const { frames, whole } = framesOf(path, name);
  if (!script.gapMs) return response.end(whole);

  response.write(frames[0]);
  let sent = 0;
  const timer = setInterval(() => {
    response.write(script.stamped ? wiresByPath[path].delta(`${nowMicros()} `) : frames[sent + 1]);
    if (++sent < script.deltas) return;
    clearInterval(timer);
    response.end(frames.at(-1));
  }, script.gapMs);
  response.on("close", () => clearInterval(timer));
}

const server = createServer({ keepAliveTimeout: 600_000 }, async (request, response) => {
  try {
    answer(request.url.split("?")[0], await json(request), response);
  } catch (error) {
    response.writeHead(400).end(JSON.stringify({ error: { message: error.message } }));
  }
});
server.listen({ host: "127.0.0.1", port: 0, backlog: 4096 }, () => process.send(server.address().port));
process.on("disconnect", () => process.exit());
