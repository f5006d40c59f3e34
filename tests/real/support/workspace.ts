import { symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import type { OfflineAgent } from "@turnwise/testing";
import axe from "axe-core";
import { type Browser, chromium, type Locator, type Page } from "playwright-core";
import { expect } from "vitest";

const { SCREENSHOTS } = process.env;
const PHONE = { phone: { width: 390, height: 780 }, sideways: { width: 667, height: 320 } };
export const patience = { timeout: 90_000 };

export function launch(): Promise<Browser> {
  return chromium.launch({
    executablePath: join(import.meta.dirname, "..", "..", "..", ".toolchain", "chromium", "chromium"),
    // Without the last, WebRTC would pass loopback over, and a test could not tell whether it is blocked.
    args: [
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-quic",
      "--allow-loopback-in-peer-connection",
    ],
  });
}

/** Puts the agents on a machine's PATH, and gives the variables that point them at the scripted server. */
export function install(host: { programs: string }, ...agents: OfflineAgent[]): Record<string, string> {
  for (const { options } of agents) symlinkSync(options.command, join(host.programs, basename(options.command)));
  const { PATH: _path, HOME: _home, ...env } = Object.assign({}, ...agents.map(({ options }) => options.env));
  return env;
}

/** One browser profile. `errors` gathers what its pages throw. */
export async function profile(browser: Browser) {
  const context = await browser.newContext({
    viewport: { width: 1440, height: 900 },
    reducedMotion: "reduce",
    permissions: ["clipboard-read", "clipboard-write"],
  });
  context.setDefaultTimeout(patience.timeout);
  const errors: Error[] = [];
  context.on("weberror", (event) => errors.push(event.error()));
  return { context, errors };
}

export function controls(page: Page) {
  const button = (name: string | RegExp) => page.getByRole("button", { name, exact: true });
  /** Runs axe in both themes. With SCREENSHOTS set to a folder, it also saves what the page looks like. */
  async function inspect(name: string) {
    for (const colorScheme of ["dark", "light"] as const) {
      await page.emulateMedia({ colorScheme });
      await page.locator(`.radix-themes.${colorScheme}`).first().waitFor();
      if (SCREENSHOTS) await page.screenshot({ path: join(SCREENSHOTS, `${name}-${colorScheme}.png`) });
      if (await page.evaluate("window.axe === undefined")) await page.evaluate(axe.source);
      const { violations }: axe.AxeResults = await page.evaluate(
        "axe.run({ iframes: false, resultTypes: ['violations'] })",
      );
      const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
      const findings = serious.flatMap(({ nodes }) =>
        nodes.map(({ html, failureSummary }) => `${html} ${failureSummary}`),
      );
      expect.soft(findings, `${name}, ${colorScheme}`).toEqual([]);
    }
  }
  return {
    button,
    see: (text: string | RegExp) => page.getByText(text).first().waitFor(),
    idle: () => button("Stop").waitFor({ state: "detached" }),
    async send(text: string) {
      await page.getByLabel("Message", { exact: true }).fill(text);
      await page.keyboard.press("Enter");
    },
    async pick(picker: string, option: string) {
      await button(new RegExp(`^${picker}: `)).click();
      await page.getByRole("menuitemradio", { name: option, exact: true }).click();
    },
    async setTrust(level: string) {
      await button(/^Trust: /).click();
      await page.getByRole("radio", { name: new RegExp(`^${level}`) }).click();
      await page.keyboard.press("Escape");
    },
    async switchTools() {
      await button(/^Workspace tools: /).click();
      await page.getByRole("menuitemcheckbox", { name: "Workspace tools" }).click();
      await page.keyboard.press("Escape");
    },
    /** Reaches a control with nothing but that key, and presses Enter on it. */
    async tabTo(control: Locator, key = "Tab") {
      await control.waitFor();
      for (let presses = 0; !(await control.evaluate((each) => each === document.activeElement)); presses++) {
        expect(presses, `presses of ${key} to reach ${control}`).toBeLessThan(20);
        await page.keyboard.press(key);
      }
      await page.keyboard.press("Enter");
    },
    inspect,
    /** With SCREENSHOTS, on a phone too, both ways up. */
    async inspectBoth(name: string) {
      await inspect(name);
      const desktop = page.viewportSize();
      if (!SCREENSHOTS || !desktop) return;
      for (const [way, size] of Object.entries(PHONE)) {
        await page.setViewportSize(size);
        await inspect(`${name}-${way}`);
      }
      await page.setViewportSize(desktop);
    },
  };
}
