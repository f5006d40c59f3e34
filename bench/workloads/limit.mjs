// The limit: the bare client on `node:http`.
import { bareClient } from "./bare.mjs";

// An import would also load `fetch`'s library, for the module's WebSocket export.
const { request } = process.getBuiltinModule("node:http");

function post(url, body, onText) {
  return new Promise((resolve, reject) => {
    request(url, { method: "POST", headers: { "content-type": "application/json" } }, (response) =>
      response.setEncoding("utf8").on("data", onText).on("end", resolve).on("error", reject),
    )
      .on("error", reject)
      .end(body);
  });
}

export const connect = (options) => bareClient(options, post);
