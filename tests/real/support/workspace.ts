import { join } from "node:path";
import axe from "axe-core";
import { type Browser, chromium, type Page } from "playwright-core";
import { expect } from "vitest";

const { SCREENSHOTS } = process.env;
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
    /** Runs axe in both themes. With SCREENSHOTS set to a folder, it also saves what the page looks like. */
    async inspect(name: string) {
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
    },
  };
}
