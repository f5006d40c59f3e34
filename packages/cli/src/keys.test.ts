import { expect, onTestFinished, test, vi } from "vitest";
import { Keys } from "./keys.ts";

vi.mock("@napi-rs/keyring", () => ({
  AsyncEntry: class {
    id: string;
    constructor(_service, id) {
      this.id = id;
    }
    getPassword = async () => (this.id === "google" ? null : "saved");
  },
}));

test("the shell's key wins over a saved one, and that over a project's", async () => {
  const shell = {
    ANTHROPIC_API_KEY: "shell",
    OPENAI_API_KEY: undefined,
    GOOGLE_API_KEY: undefined,
    GEMINI_API_KEY: undefined,
  };
  for (const [name, value] of Object.entries(shell)) vi.stubEnv(name, value);
  onTestFinished(() => void vi.unstubAllEnvs());
  const keys = new Keys({ ANTHROPIC_API_KEY: "shell", OPENAI_API_KEY: "project", GEMINI_API_KEY: "project" });
  expect(await Promise.all(["anthropic", "openai", "google"].map((id) => keys.get(id)))).toEqual([
    "shell",
    "saved",
    "project",
  ]);
  expect((await keys.describe()).keys.map(({ source }) => source)).toEqual(["environment", "keyring", "project"]);
});
