// The bare client on `fetch`.
import { bareClient } from "./bare.mjs";

async function post(url, body, onText) {
  const response = await fetch(url, { method: "POST", headers: { "content-type": "application/json" }, body });
  const decoder = new TextDecoder();
  for await (const bytes of response.body) onText(decoder.decode(bytes, { stream: true }));
}

export const connect = (options) => bareClient(options, post);
