// Bedrock, Vertex AI and Azure on loopback: each checks its own address and sign-in, and passes the request on to a
// scripted server. Every client is given its credentials, so none looks for this machine's.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer, type IncomingMessage } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { crc32 } from "node:zlib";
import { AnthropicBedrock } from "@anthropic-ai/bedrock-sdk";
import { AnthropicVertex } from "@anthropic-ai/vertex-sdk";
import { GoogleGenAI } from "@google/genai";
import type { HttpModelOptions } from "@turnwise/providers";
import { anthropic } from "@turnwise/providers/anthropic";
import { google } from "@turnwise/providers/google";
import { openai } from "@turnwise/providers/openai";
import { AzureOpenAI } from "openai";

export const secret = "dummy-Secret-0123456789";
const authClient = { getRequestHeaders: async () => new Headers({ authorization: `Bearer ${secret}` }) } as never;

export const clouds = {
  bedrock: {
    model: "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
    create: (baseURL: string, options?: HttpModelOptions) => {
      const keys = { apiKey: "", awsAccessKey: "AKIADUMMY", awsSecretKey: secret, awsSessionToken: "dummy" };
      return anthropic({ client: new AnthropicBedrock({ baseURL, awsRegion: "us-east-1", ...keys }), ...options });
    },
  },
  vertex: {
    model: "claude-sonnet-4-5@20250929",
    create: (url: string, options?: HttpModelOptions) => {
      const client = new AnthropicVertex({ baseURL: `${url}/v1`, region: "global", projectId: "p", authClient });
      return anthropic({ client, ...options });
    },
  },
  azure: {
    model: "gpt-5.5",
    create: (url: string, options?: HttpModelOptions) =>
      openai({
        client: new AzureOpenAI({ baseURL: `${url}/openai`, apiVersion: "preview", apiKey: secret }),
        ...options,
      }),
  },
  "gemini on vertex": {
    model: "gemini-3.8-flash",
    create: (baseUrl: string, options?: HttpModelOptions) => {
      const place = { vertexai: true, project: "p", location: "global" };
      const client = new GoogleGenAI({ ...place, googleAuthOptions: { authClient }, httpOptions: { baseUrl } });
      return google({ client, ...options });
    },
  },
};

/** One message of `application/vnd.amazon.eventstream`. */
export function eventMessage(headers: Record<string, string>, payload: unknown): Buffer {
  const number = (value: number, bytes = 4) => Buffer.from(value.toString(16).padStart(bytes * 2, "0"), "hex");
  const head = Buffer.concat(
    Object.entries(headers).flatMap(([name, value]) => [
      number(name.length, 1),
      Buffer.from(name),
      number(7, 1),
      number(value.length, 2),
      Buffer.from(value),
    ]),
  );
  const body = Buffer.from(JSON.stringify(payload));
  const prelude = Buffer.concat([number(16 + head.length + body.length), number(head.length)]);
  const message = Buffer.concat([prelude, number(crc32(prelude)), head, body]);
  return Buffer.concat([message, number(crc32(message))]);
}

async function* asEventStream(events: ReadableStream<BufferSource>): AsyncIterable<Buffer> {
  let rest = "";
  for await (const text of events.pipeThrough(new TextDecoderStream())) {
    const lines = (rest + text).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines.filter((each) => each.startsWith("data:"))) {
      const bytes = Buffer.from(line.slice(5)).toString("base64");
      yield eventMessage({ ":message-type": "event", ":event-type": "chunk" }, { bytes });
    }
  }
}

function signedIn(isRight: boolean): void {
  if (!isRight) throw Object.assign(new Error("The credentials are wrong."), { status: 403 });
}

/** Where the request goes on the scripted server, and what the cloud takes from its path. */
function route({ url = "", headers }: IncomingMessage, body: Record<string, unknown> | undefined) {
  const path = decodeURIComponent(url);
  const hasToken = headers.authorization === `Bearer ${secret}`;
  const bedrock = /^\/model\/(.+)\/invoke-with-response-stream$/.exec(path)?.[1];
  const vertex = /\/projects\/p\/locations\/global\/publishers\/anthropic\/models\/(.+):streamRawPredict$/.exec(
    path,
  )?.[1];
  if (bedrock || vertex) {
    signedIn(
      bedrock
        ? /^AWS4-HMAC-SHA256 Credential=AKIADUMMY\/.*\/bedrock\/.*Signature=/.test(String(headers.authorization))
        : hasToken,
    );
    const { anthropic_version, anthropic_beta: _betas, ...rest } = body ?? {};
    assert.ok(anthropic_version && !rest.model);
    return {
      path: "/v1/messages",
      body: { ...rest, model: bedrock ?? vertex, stream: true },
      isBinary: Boolean(bedrock),
    };
  }
  const azure = /^\/openai(?:\/deployments\/[^/]+)?(\/\w+)\?api-version=/.exec(path)?.[1];
  if (azure) {
    signedIn(headers["api-key"] === secret);
    return { path: `/v1${azure}`, body };
  }
  signedIn(hasToken);
  const [, gemini] = path.split("/publishers/google");
  assert.ok(gemini, `No cloud serves ${path}.`);
  return { path: `/v1beta${gemini}`, body };
}

export async function cloudBefore(scriptedURL: string) {
  const server = createServer(async (request, response) => {
    const gone = new AbortController();
    response.on("close", () => gone.abort());
    try {
      const { method } = request;
      const { path, body, isBinary } = route(request, method === "POST" ? ((await json(request)) as never) : undefined);
      const reply = await fetch(scriptedURL + path, {
        method,
        headers: { authorization: `Bearer ${secret}` },
        body: JSON.stringify(body),
        signal: gone.signal,
      });
      const headers = Object.fromEntries([...reply.headers].filter(([name]) => /^(retry|content-type)/.test(name)));
      if (isBinary && reply.ok) headers["content-type"] = "application/vnd.amazon.eventstream";
      response.writeHead(reply.status, headers).flushHeaders();
      for await (const bytes of isBinary && reply.ok ? asEventStream(reply.body as never) : (reply.body ?? []))
        response.write(bytes);
      response.end();
    } catch (error) {
      if (response.headersSent) response.destroy();
      else
        response
          .writeHead((error as { status?: number }).status ?? 400)
          .end(JSON.stringify({ message: (error as Error).message }));
    }
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  const close = () => {
    server.closeAllConnections();
    server.close();
  };
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, close };
}
