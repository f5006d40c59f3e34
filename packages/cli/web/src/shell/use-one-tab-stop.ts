import { type KeyboardEvent, type RefObject, useEffect, useRef } from "react";

const ROWS = "a, button:not(.quiet)";

/** Makes a long list one stop for Tab, with that row's menu. Up, Down, Home and End move between its rows. */
export function useOneTabStop(): { ref: RefObject<HTMLDivElement | null>; onKeyDown(event: KeyboardEvent): void } {
  const ref = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const list = ref.current as HTMLDivElement;
    function mark(): void {
      const stop = [":focus", "[aria-current]", "a", "button"].map((each) => list.querySelector(each)).find(Boolean);
      const row = stop?.closest("li") ?? stop;
      for (const control of list.querySelectorAll<HTMLElement>("a, button"))
        control.tabIndex = row?.contains(control) || control.closest(".problem") ? 0 : -1;
    }
    const observer = new MutationObserver(mark);
    observer.observe(list, { childList: true, subtree: true, attributeFilter: ["aria-current"] });
    list.addEventListener("focusin", mark);
    mark();
    return () => {
      observer.disconnect();
      list.removeEventListener("focusin", mark);
    };
  }, []);

  function onKeyDown(event: KeyboardEvent): void {
    const rows = [...event.currentTarget.querySelectorAll<HTMLElement>(ROWS)];
    const at = rows.indexOf(event.target as HTMLElement);
    const to = { ArrowUp: at - 1, ArrowDown: at + 1, Home: 0, End: rows.length - 1 }[event.key];
    if (at < 0 || to === undefined) return;
    event.preventDefault();
    rows[to]?.focus();
  }
  return { ref, onKeyDown };
}
