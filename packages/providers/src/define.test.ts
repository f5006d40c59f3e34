import { expect, test } from "vitest";
import { defineAgent, defineModel } from "./define.ts";

const step = async () => ({});
const open = () => Promise.reject(new Error("Not opened here."));

test("a model needs only an id and a step", async () => {
  const model = defineModel({ id: "acme", step, capabilities: { images: true } });
  expect(model.capabilities).toEqual({ tools: true, images: true, files: false, output: false });
  expect([model.kind, await model.status(), await model.models()]).toEqual(["model", { available: true }, []]);
});

test("an agent claims no coverage of its own actions unless it says so", () => {
  const { coverage } = defineAgent({ id: "acme", open, coverage: { command: { level: "observed" } } });
  const levels = Object.fromEntries(Object.entries(coverage).map(([effect, { level }]) => [effect, level]));
  expect(levels).toEqual({ read: "none", write: "none", command: "observed", network: "none", tool: "enforced" });
});

test.each([{ id: "", step }, { id: "a/b", step }, { id: "a b", step }, { step }, { id: "acme" }])(
  "refuses %j",
  (definition) => {
    expect(() => defineModel(definition as never)).toThrow(expect.objectContaining({ code: "invalid-config" }));
  },
);
