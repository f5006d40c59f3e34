import { createClient } from "@turnwise/react/client";
import { scriptedServer } from "@turnwise/testing";
import { expect, onTestFinished, test, vi } from "vitest";
import * as route from "../../examples/next/app/api/turnwise/[...path]/route.ts";
import { answers, eventually, following, token } from "./setup.ts";

const handlers = { ...route };

test("the Next.js example's handlers serve a client under their path", async () => {
  const server = await scriptedServer(["Hello"]);
  onTestFinished(() => server.close());
  for (const [name, value] of Object.entries({
    BASE_URL: server.baseURL,
    API_KEY: "dummy",
    MODEL: "m1",
    DATABASE: ":memory:",
    TOKEN: token,
  }))
    vi.stubEnv(name, value);
  const fetch = (url, init) => handlers[init.method](new Request(url, init));
  const client = createClient({ url: "http://localhost/api/turnwise/", token, fetch });
  const view = following(client, "c");
  await client.send("c", "Hi");
  await eventually(() => expect(answers(view().state)).toEqual(["Hello"]));
});
