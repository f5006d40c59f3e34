/** Reads an address as `OLLAMA_HOST` may hold it: a bare host or port, a listening address, or a URL. */
export function ollamaURL(host = ""): string {
  const hasScheme = host.includes("://");
  const bare = host === "::" ? "[::]" : host;
  const url = URL.parse(hasScheme ? host : `http://${/^(:|$)/.test(bare) ? "127.0.0.1" : ""}${bare}`);
  // The endpoint says what is wrong with it.
  if (!url) return host;
  if (!hasScheme && !/:\d+(\/|$)/.test(bare)) url.port = "11434";
  // A server listens on "every address", but a client cannot dial that on every system.
  if (url.hostname === "0.0.0.0" || url.hostname === "[::]") url.hostname = "127.0.0.1";
  url.pathname = url.pathname.replace(/\/(v1|api)\/?$/, "");
  return url.href.replace(/\/$/, "");
}
