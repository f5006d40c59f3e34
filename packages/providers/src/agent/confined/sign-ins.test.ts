import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { checkAgentNeeds } from "./own-home.ts";
import { lastingCopy } from "./sign-ins.ts";

function signedIn(access: string, expires: number) {
  const folder = mkdtempSync(join(tmpdir(), "turnwise-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const path = join(folder, "auth.json");
  const save = (token: string, at: number) =>
    writeFileSync(path, `\uFEFF${JSON.stringify({ acme: { access: token, refresh: "single-use", expires: at } })}\r\n`);
  save(access, expires);
  return { path, save };
}

test("the copy has no refresh token, and follows a sign-in that is renewed elsewhere", async () => {
  const { path, save } = signedIn("first", 1);
  const { text = "", tokens } = await lastingCopy(path, { file: "auth.json" }, {});
  expect(text).not.toContain("single-use");
  expect(JSON.parse(text).acme.expires).toBeGreaterThan(Date.now() + 86_400_000);
  save("second", Date.now() + 3_600_000);
  expect(await tokens.get("first")?.()).toBe("second");
  writeFileSync(path, '{ "acme": { "acc');
  expect(await tokens.get("first")?.()).toBe("second");
});

test.each([
  ["renews an expired token once for all conversations", "expired", 1, true, "new", 1],
  ["does not retry a failed renewal at once", "revoked", 1, false, "revoked", 1],
  ["leaves a good token alone", "good", Date.now() + 3_600_000, true, "good", 0],
])("%s", async (_behaviour, token, expires, works, expected, renewals) => {
  const { path, save } = signedIn(token, expires);
  const renew = vi.fn(async () => (works ? save("new", Date.now() + 3_600_000) : Promise.reject(new Error("No"))));
  const use = async () => (await lastingCopy(path, { file: "auth.json", renew }, {})).tokens.values().next().value?.();
  expect([...(await Promise.all([use(), use()])), await use()]).toEqual([expected, expected, expected]);
  expect(renew).toHaveBeenCalledTimes(renewals);
});

test.each([
  { folders: { "~/.acme": [] } },
  { folders: { "../acme": [] } },
  { folders: { ".acme": "settings.json" } },
  { services: { "api.acme.example": [] } },
  { service: {} },
])("refuses the needs %j", (needs) => {
  expect(() => checkAgentNeeds(needs as never)).toThrow(expect.objectContaining({ code: "invalid-config" }));
});
