/** What is served without a token: the page's files, the preview frame, and signing in. */
import { randomBytes } from "node:crypto";
import { serveStatic } from "@hono/node-server/serve-static";
import type { Gateway } from "@turnwise/server";
import { Hono } from "hono";

/** A frame may go wherever its parent's `frame-src` lets it, and `'self'` would include the gateway. */
function pagePolicy(host: string): string {
  // A policy has no way to write an IPv6 address.
  return `${PAGE_POLICY}; frame-src ${/^[a-z\d.:-]+$/.test(host) ? `${host}/preview` : "'self'"}`;
}

const PAGE_POLICY = [
  "default-src 'self'",
  "style-src 'self' 'unsafe-inline'",
  // The transcript loads a remote image only on a click.
  "img-src 'self' blob: data: https:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
].join("; ");

/** A model wrote what runs here, so it gets an origin of its own and may load nothing, from the gateway or elsewhere. */
const PREVIEW_POLICY = [
  "sandbox allow-scripts allow-forms allow-modals",
  "default-src 'none'",
  "script-src 'unsafe-inline' 'unsafe-eval' blob: data:",
  "style-src 'unsafe-inline' blob: data:",
  "img-src blob: data:",
  "font-src blob: data:",
  "media-src blob: data:",
  "form-action 'none'",
  "frame-ancestors 'self'",
].join("; ");

/** No content security policy covers WebRTC. This header does, in the browsers that know it. */
const PREVIEW_CONNECTIONS = "();webrtc=block";

/**
 * A `srcdoc` frame would inherit the page's policy, which forbids inline scripts. This one is sent its HTML.
 * With no origin it has no storage, and a page that reads some would stop there, so it gets stand-ins that forget.
 * A browser that blocks WebRTC drops the servers that it is given. In any other, scripts wait for the user's word.
 */
const PREVIEW = `<!doctype html><html lang="en"><title>Preview</title><script>
for (const name of ["localStorage", "sessionStorage"]) {
  const value = Object.create({
    getItem: (key) => (Object.hasOwn(value, key) ? value[key] : null),
    setItem: (key, item) => void (value[key] = String(item)),
    removeItem: (key) => void delete value[key],
    clear: () => Object.keys(value).forEach((key) => delete value[key]),
    key: (index) => Object.keys(value)[index] ?? null,
    get length() { return Object.keys(value).length; },
  });
  Object.defineProperty(window, name, { value });
}
function blocksWebRTC() {
  if (!window.RTCPeerConnection) return true;
  try {
    // Making a connection sends nothing.
    const probe = new RTCPeerConnection({ iceServers: [{ urls: "stun:127.0.0.1" }] });
    const { iceServers } = probe.getConfiguration();
    probe.close();
    return iceServers.length === 0;
  } catch {
    return false;
  }
}
onmessage = ({ source, data: { html, alwaysRunScripts } }) => {
  if (source !== parent) return;
  onmessage = null;
  document.open();
  if (!alwaysRunScripts && !blocksWebRTC()) {
    document.write('<!doctype html><meta http-equiv="content-security-policy" content="script-src \\'none\\'">');
    parent.postMessage("scripts-off", "*");
  }
  const report = (problem) => parent.postMessage({ problem }, "*");
  addEventListener("error", ({ message }) => report(message));
  addEventListener("unhandledrejection", ({ reason }) => report(String(reason)));
  addEventListener("securitypolicyviolation", ({ blockedURI: address }) => {
    // The page around this one names the files that it could not find.
    if (/^https?:/.test(address) && !address.startsWith(location.origin)) report(address + " is blocked: a preview has no network.");
  });
  document.write(html);
  document.close();
  // Any other address is blocked, and would leave the browser's error page in the frame.
  addEventListener("click", (event) => {
    if (event.target.closest?.('a[href]:not([href^="#"], [href^="javascript:"])')) event.preventDefault();
  });
};
</script></html>`;

export function secret(): string {
  return randomBytes(32).toString("base64url");
}

export interface Site {
  fetch: Hono["fetch"];
  /** Good for one sign-in. A browser's history and a process list keep addresses, so the token is never in one. */
  newCode(lifeMs?: number): string;
}

interface SiteOptions {
  gateway: Gateway;
  token: string;
  pages: string;
  onLinkWanted?(): void;
}

const LINK_INTERVAL_MS = 5000;

export function createSite({ gateway, token, pages, onLinkWanted }: SiteOptions): Site {
  let linkWantedAt = 0;
  const expiries = new Map<string, number>();
  const site = new Hono();
  for (const path of ["/api/*", "/v1/*", "/health"]) site.all(path, ({ req }) => gateway.fetch(req.raw));
  site.use(async (context, next) => {
    const { pathname, host } = new URL(context.req.url);
    context.header("content-security-policy", pathname === "/preview" ? PREVIEW_POLICY : pagePolicy(host));
    context.header("referrer-policy", "no-referrer");
    context.header("x-content-type-options", "nosniff");
    context.header("cache-control", pathname.startsWith("/assets/") ? "max-age=31536000" : "no-store");
    await next();
  });
  site.post("/sign-in", (context) => {
    const code = context.req.header("x-turnwise-code") ?? "";
    const isGood = Date.now() < (expiries.get(code) ?? 0);
    expiries.delete(code);
    return isGood ? context.json({ token }) : context.body(null, 401);
  });
  // The link goes to the command's output and not to the caller. Another site's page cannot send the header.
  site.post("/sign-in/link", (context) => {
    if (!context.req.header("x-turnwise-link")) return context.body(null, 400);
    if (Date.now() - linkWantedAt < LINK_INTERVAL_MS) return context.body(null, 429);
    linkWantedAt = Date.now();
    onLinkWanted?.();
    return context.body(null, 204);
  });
  site.get("/preview", (context) => context.html(PREVIEW, 200, { "connection-allowlist": PREVIEW_CONNECTIONS }));
  site.get("/assets/*", serveStatic({ root: pages }), (context) => context.body(null, 404));
  site.get("*", serveStatic({ root: pages, path: "index.html" }));
  site.notFound((context) => context.text("The workspace's page is not built. Run `npm run build`.", 404));
  return {
    fetch: site.fetch,
    newCode(lifeMs = Number.POSITIVE_INFINITY) {
      const code = secret();
      expiries.set(code, Date.now() + lifeMs);
      return code;
    },
  };
}
