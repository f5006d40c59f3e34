/** The proxy that `HTTP_PROXY`, `HTTPS_PROXY`, `ALL_PROXY` and `NO_PROXY` choose for this URL, if any. */
export async function proxyFor(url: URL): Promise<string | undefined> {
  // A proxy's loopback is not ours, so a local server is always reached directly.
  if (/^(localhost|127(\.\d+){3}|\[::1\])$/.test(url.hostname)) return undefined;
  if (!Object.keys(process.env).some((name) => /^(https?|all)_proxy$/i.test(name))) return undefined;
  return (await import("proxy-from-env")).getProxyForUrl(url.href) || undefined;
}
