// Makes `.toolchain/chromium/chromium` a link to a browser: the one in CHROMIUM_PATH, one on PATH, or Debian's.
import { spawnSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

const { CHROMIUM_PATH, PATH = "" } = process.env;
const link = fileURLToPath(new URL("../../.toolchain/chromium/chromium", import.meta.url));

function onPath(name) {
  return PATH.split(delimiter)
    .map((folder) => join(folder, name))
    .find(existsSync);
}

function findBrowser() {
  const known = [CHROMIUM_PATH, ...["chromium", "chromium-browser", "google-chrome"].map(onPath)];
  return [...known, "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome"].find(
    (path) => path && existsSync(path),
  );
}

if (!findBrowser() && process.getuid?.() === 0 && onPath("apt-get")) {
  const options = { stdio: "inherit", env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" } };
  spawnSync("apt-get", ["update", "-qq"], options);
  spawnSync("apt-get", ["install", "-y", "-qq", "--no-install-recommends", "chromium"], options);
}

const browser = findBrowser();
if (!browser) {
  console.error("The browser tests need Chromium. Install it (apt-get install chromium), or set CHROMIUM_PATH.");
  process.exit(1);
}
mkdirSync(dirname(link), { recursive: true });
rmSync(link, { force: true });
symlinkSync(browser, link);
