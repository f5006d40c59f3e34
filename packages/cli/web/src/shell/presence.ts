/** Whether the user is looking at the workspace, in this tab or in another of this browser's. */
const KEY = "turnwise/1/present-until";

let hadFocus = false;

/** A tab with the focus vouches for the next `forMs`, so that one which crashes does not silence the others. */
export function isUserPresent(forMs: number): boolean {
  const hasFocus = document.hasFocus();
  if (hasFocus) localStorage.setItem(KEY, String(Date.now() + forMs));
  else if (hadFocus) localStorage.removeItem(KEY);
  hadFocus = hasFocus;
  return Number(localStorage.getItem(KEY)) > Date.now();
}
