import { Window } from "happy-dom";
import { onTestFinished, vi } from "vitest";

/** A document for React alone. Vitest's own DOM environment would also replace `fetch`, which the gateway needs. */
export async function installDom() {
  const window = new Window();
  vi.stubGlobal("window", window).stubGlobal("document", window.document);
  const library = await import("@testing-library/react/pure.js");
  onTestFinished(() => library.cleanup());
  return library;
}
