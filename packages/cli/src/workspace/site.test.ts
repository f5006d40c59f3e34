import { expect, onTestFinished, test, vi } from "vitest";
import { createSite } from "./site.ts";

test("a code with a life is refused after it, and one without is not", async () => {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => void vi.useRealTimers());
  const site = createSite({ gateway: { fetch, close() {} }, token: "token", pages: import.meta.dirname });
  const signIn = async (code) => {
    const request = new Request("http://localhost/sign-in", { method: "POST", headers: { "x-turnwise-code": code } });
    return (await site.fetch(request)).status;
  };
  const codes = [site.newCode(1000), site.newCode(3000), site.newCode(), ""];
  vi.advanceTimersByTime(2000);
  expect(await Promise.all(codes.map(signIn))).toEqual([401, 200, 200, 401]);
});
