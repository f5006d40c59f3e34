// The scripted model, in a process of its own. The first user message names the script.
// It is leaner than @turnwise/testing's server, which could not stay ahead of these clients.
import assert from "node:assert/strict";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { noteOf, nowMicros, pieces, resultOf, scripts } from "./scripts.mjs";
import { wiresByPath } from "./wires.mjs";

const textOf = (content) => (typeof content === "string" ? content : content.map(({ text }) => text).join(""));
const rendered = new Map();

/** Made once for each wire and script, so that the server takes little CPU from the client. */
function framesOf(path, name) {
  if (!rendered.has(path + name)) {
    const [{ open, delta, close }, texts] = [wiresByPath[path].answer, pieces(scripts[name].deltas)];
    const frames = [open, ...texts.map(delta), close(texts.join(""))];
    rendered.set(path + name, { frames, whole: Buffer.from(frames.join("")) });
  }
  return rendered.get(path + name);
}

function answer(path, body, response) {
  const wire = wiresByPath[path];
  const messages = body.messages ?? body.input;
  const name = textOf(messages.find(({ role }) => role === "user").content);
  const script = scripts[name];
  const results = wire.resultsIn(messages);
  const step = results.length;
  const calls = step < (script.steps ?? 0);
  // The last request holds the whole history.
  if (!calls) for (const [index, result] of results.entries()) assert.ok(textOf(result).includes(resultOf(index)));

  response.writeHead(200, { "content-type": "text/event-stream" });
  if (calls) {
    const { open, delta, close } = wire.call(step);
    const input = JSON.stringify({ text: noteOf(script, step) });
    const parts = input.match(/.{1,20}/g);
    return response.end(open + parts.map(delta).join("") + close(input));
  }
  const { frames, whole } = framesOf(path, name);
  if (!script.gapMs) return response.end(whole);

  response.write(frames[0]);
  let sent = 0;
  const timer = setInterval(() => {
    response.write(script.stamped ? wire.answer.delta(`${nowMicros()} `) : frames[sent + 1]);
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
