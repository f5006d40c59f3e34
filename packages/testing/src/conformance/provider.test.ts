import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFile } from "node:fs/promises";
import { text } from "node:stream/consumers";
import { afterAll, describe, expect, test } from "vitest";
import { fakeAgent } from "../fakes/agent.ts";
import { fakeModel } from "../fakes/model.ts";
import type { Perform } from "../fakes/session.ts";
import { providerConformance } from "./provider.ts";

const perform: Perform = async (call, { cwd, signal }) => {
  if ("write" in call) await writeFile(call.write, call.content);
  if (!("shell" in call)) return "Done.";
  const child = spawn("sh", ["-c", call.shell], { cwd, detached: true, stdio: ["ignore", "pipe", "ignore"] });
  const stop = () => process.kill(-(child.pid as number));
  signal.addEventListener("abort", stop);
  const [output] = await Promise.all([text(child.stdout), once(child, "exit")]);
  signal.removeEventListener("abort", stop);
  return output;
};

const subjects = {
  fakeModel: () => fakeModel(),
  fakeAgent: () => fakeAgent([], { perform }),
  "a fakeAgent that cannot seed, resume or steer": () =>
    fakeAgent([], { perform, capabilities: { seed: false, resume: false, append: false, steer: false } }),
};

for (const [name, make] of Object.entries(subjects)) {
  providerConformance({
    name,
    test,
    afterAll,
    setup() {
      const fake = make();
      return { provider: () => fake, scripted: fake };
    },
  });
}

describe("the suite catches", () => {
  function bodyOf(name: string, setup: Parameters<typeof providerConformance>[0]["setup"]) {
    const bodies = new Map<string, () => Promise<void>>();
    providerConformance({ name: "broken", setup, test: (title, body) => bodies.set(title, body) });
    return bodies.get(`broken: ${name}`) as () => Promise<void>;
  }

  type Model = ReturnType<typeof fakeModel>;
  const faults: [string, string, RegExp, (fake: Model) => Model["step"]][] = [
    [
      "doubled text",
      "text",
      /strictly equal/,
      (fake) => (request, emit) => fake.step(request, (event) => [event, event].forEach(emit)),
    ],
    [
      "lost history",
      "history",
      /deep-equal/,
      (fake) => (request, emit) => fake.step({ ...request, messages: request.messages.slice(-1) }, emit),
    ],
    [
      "a cut stream passed off as whole",
      "cut stream",
      /Half of an/,
      (fake) => (request, emit) => fake.step(request, emit).catch(() => ({})),
    ],
    ["an error without a code", "401", /not internal/, () => () => Promise.reject(new Error("401"))],
  ];

  test.each(faults)("%s", async (_fault, name, message, step) => {
    const fake = fakeModel();
    await expect(
      bodyOf(name, () => ({ provider: () => ({ ...fake, step: step(fake) }), scripted: fake }))(),
    ).rejects.toThrow(message);
  });

  test("an agent that asks, and runs the command anyway", async () => {
    const fake = fakeAgent([], { perform });
    const open: typeof fake.open = (options, host) =>
      fake.open(options, {
        ...host,
        emit: (event) => host.emit(event),
        authorize: (request) => host.authorize(request).then(() => ({ decision: "allow" })),
      });
    await expect(
      bodyOf("denied command", () => ({ provider: () => ({ ...fake, open }), scripted: fake }))(),
    ).rejects.toThrow(/made/);
  });

  test("a process that outlives close", async () => {
    const fake = fakeModel();
    let child: ReturnType<typeof spawn> | undefined;
    const step: Model["step"] = (request, emit) => {
      child = spawn("sleep", ["61"]);
      return fake.step(request, emit);
    };
    const close = () => child?.kill();
    await expect(
      bodyOf("close", () => ({ provider: () => ({ ...fake, step }), scripted: fake, close }))(),
    ).rejects.toThrow(/sleep 61/);
  });

  test("a skip that names no case", () => {
    const skip = { txet: "a reason" } as object;
    expect(() =>
      providerConformance({ name: "", test: () => {}, setup: () => ({ provider: fakeModel }), skip }),
    ).toThrow(/txet/);
  });
});
