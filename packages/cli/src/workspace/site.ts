/** What is served without a token: the page's files, the preview frame, and signing in. */
import { randomBytes } from "node:crypto";
import { serveStatic } from "@hono/node-server/serve-static";
import type { Gateway } from "@turnwise/server";
import { Hono } from "hono";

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
  "sandbox allow-scripts allow-forms",
  "default-src 'none'",
  "script-src 'unsafe-inline' 'unsafe-eval' blob: data:",
  "style-src 'unsafe-inline' blob: data:",
  "img-src blob: data:",
  "font-src blob: data:",
  "media-src blob: data:",
  "form-action 'none'",
  "frame-ancestors 'self'",
].join("; ");

/** A `srcdoc` frame would inherit the page's policy, which forbids inline scripts. This one is sent its HTML. */
const PREVIEW = `<!doctype html><html lang="en"><title>Preview</title><script>
onmessage = ({ source, data }) => {
  if (source !== parent) return;
  onmessage = null;
  document.open();
  document.write(data);
  document.close();
};
</script></html>`;

export function secret(): string {
  return randomBytes(32).toString("base64url");
}

export interface Site {
  fetch: Hono["fetch"];
  /** Good for one sign-in. A browser's history and a process list keep addresses, so the token is never in one. */
  newCode(): string;
}

export function createSite({ gateway, token, pages }: { gateway: Gateway; token: string; pages: string }): Site {
  const codes = new Set<string>();
  const site = new Hono();
  for (const path of ["/api/*", "/v1/*", "/health"]) site.all(path, ({ req }) => gateway.fetch(req.raw));
  site.use(async (context, next) => {
    context.header("content-security-policy", context.req.path === "/preview" ? PREVIEW_POLICY : PAGE_POLICY);
    context.header("referrer-policy", "no-referrer");
    context.header("x-content-type-options", "nosniff");
    context.header("cache-control", context.req.path.startsWith("/assets/") ? "max-age=31536000" : "no-store");
    await next();
  });
  site.post("/sign-in", (context) =>
    codes.delete(context.req.header("x-turnwise-code") ?? "") ? context.json({ token }) : context.body(null, 401),
  );
  site.get("/preview", (context) => context.html(PREVIEW));
  site.get("/assets/*", serveStatic({ root: pages }), (context) => context.body(null, 404));
  site.get("*", serveStatic({ root: pages, path: "index.html" }));
  site.notFound((context) => context.text("The workspace's page is not built. Run `npm run build`.", 404));
  return {
    fetch: site.fetch,
    newCode() {
      const code = secret();
      codes.add(code);
      return code;
    },
  };
}
