/** The token is kept in local storage, which other tabs share and, unlike a cookie, other ports do not. */
const KEY = "turnwise/1/token";
/** The address that a browser asked for before it was signed in. */
const WANTED_KEY = "turnwise/1/wanted";

export function storedToken(): string {
  return localStorage.getItem(KEY) ?? "";
}

/**
 * Trades the address's one-time code for the token, and reloads whenever a new sign-in comes. Resolves to whether a
 * code was refused.
 */
export async function signIn(): Promise<boolean> {
  addEventListener("storage", ({ key }) => key === KEY && location.reload());
  addEventListener("hashchange", () => location.hash.startsWith("#code=") && location.reload());
  const code = /^#code=([\w-]+)/.exec(location.hash)?.[1];
  if (!code) return false;
  const wanted = location.pathname === "/" ? localStorage.getItem(WANTED_KEY) : null;
  history.replaceState(null, "", wanted ?? location.pathname);
  const response = await fetch("/sign-in", { method: "POST", headers: { "x-turnwise-code": code } }).catch(
    () => undefined,
  );
  if (!response?.ok) return response !== undefined;
  localStorage.removeItem(WANTED_KEY);
  localStorage.setItem(KEY, (await response.json()).token);
  return false;
}

/** The next sign-in link leads back to this address. */
export function rememberAddress(): void {
  localStorage.setItem(WANTED_KEY, location.pathname);
}

/** Has the command print a link. A 429 means that it printed one a moment ago. */
export async function askForLink(): Promise<boolean> {
  const asking = fetch("/sign-in/link", { method: "POST", headers: { "x-turnwise-link": "1" } });
  return asking.then(
    ({ ok, status }) => ok || status === 429,
    () => false,
  );
}
