/** The token is kept in local storage, which other tabs share and, unlike a cookie, other ports do not. */
const KEY = "turnwise/1/token";

export function storedToken(): string {
  return localStorage.getItem(KEY) ?? "";
}

/** Trades the address's one-time code for the token, and reloads whenever a new sign-in comes. */
export async function signIn(): Promise<void> {
  addEventListener("storage", ({ key }) => key === KEY && location.reload());
  addEventListener("hashchange", () => location.hash.startsWith("#code=") && location.reload());
  const code = /^#code=([\w-]+)/.exec(location.hash)?.[1];
  if (!code) return;
  history.replaceState(null, "", location.pathname);
  const response = await fetch("/sign-in", { method: "POST", headers: { "x-turnwise-code": code } }).catch(
    () => undefined,
  );
  if (response?.ok) localStorage.setItem(KEY, (await response.json()).token);
}
