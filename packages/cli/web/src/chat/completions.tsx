import { type Client, useResource } from "@turnwise/react";
import { type ComponentProps, type KeyboardEvent, type ReactNode, type RefObject, useId, useState } from "react";
import { flushSync } from "react-dom";
import { matches } from "../format.ts";
import { Loaded } from "../shell/problem.tsx";

/** Where commands and files are looked for. A new conversation has only a folder. */
export interface Scope {
  conversationId?: string;
  cwd?: string;
  model?: string;
}

interface Offer {
  name: string;
  detail?: string;
  /** What takes the typed word's place. */
  text: string;
}

interface Completions {
  list: ReactNode;
  fieldProps: ComponentProps<"textarea">;
  /** Whether the list took the key. */
  takeKey(event: KeyboardEvent): boolean;
}

const WORD_BEING_TYPED = /^\/\S*$|(?<=^|\s)@(?:"[^"\n]*|[^\s"]*)$/;

/** Offers commands after a leading `/`, and files after an `@`. */
export function useCompletions(
  field: RefObject<HTMLTextAreaElement | null>,
  text: string,
  setText: (text: string) => void,
  scope: Scope,
): Completions {
  const id = useId();
  const [caret, setCaret] = useState(0);
  const [dismissed, setDismissed] = useState<string>();
  const [picked, setPicked] = useState({ word: "", index: 0 });
  const [word = ""] = (dismissed !== text && WORD_BEING_TYPED.exec(text.slice(0, caret))) || [];
  // The commands are loaded once, and filtered here.
  const query = word.startsWith("/") ? "/" : word;
  const found = useResource(JSON.stringify([query, scope]), async (client) => ({
    query,
    offers: await offersFor(client, query, scope),
  }));
  const offers = (found.data?.query === query ? found.data.offers : [])
    .filter(({ name }) => query !== "/" || matches(name, word.slice(1)))
    .toSorted((a, b) => Number(b.name === word) - Number(a.name === word));
  const index = picked.word === word ? Math.min(picked.index, offers.length - 1) : 0;

  function accept({ text: whole }: Offer): void {
    const before = text.slice(0, caret - word.length) + whole;
    flushSync(() => {
      setText(before + text.slice(caret));
      setCaret(before.length);
    });
    field.current?.setSelectionRange(before.length, before.length);
  }

  function takeKey(event: KeyboardEvent): boolean {
    const { key, shiftKey, nativeEvent } = event;
    const offer = offers[index];
    if (!offer || shiftKey || nativeEvent.isComposing) return false;
    const step = { ArrowDown: 1, ArrowUp: offers.length - 1 }[key];
    if (step !== undefined) {
      const next = (index + step) % offers.length;
      setPicked({ word, index: next });
      document.getElementById(`${id}-${next}`)?.scrollIntoView({ block: "nearest" });
    } else if (key === "Escape") setDismissed(text);
    else if (key === "Tab" || (key === "Enter" && offer.text.trim() !== word)) accept(offer);
    else return false;
    event.preventDefault();
    return true;
  }

  return {
    takeKey,
    fieldProps: {
      "aria-autocomplete": "list",
      "aria-controls": offers.length > 0 ? id : undefined,
      "aria-activedescendant": offers.length > 0 ? `${id}-${index}` : undefined,
      onSelect: ({ currentTarget }) => setCaret(currentTarget.selectionStart),
      onInput: ({ currentTarget }) => setCaret(currentTarget.selectionStart),
    },
    list: word && (
      <Loaded resource={found} name={query === "/" ? "The commands" : "The files"}>
        {() =>
          offers.length > 0 && (
            <div className="completions" id={id} role="listbox" aria-label={query === "/" ? "Commands" : "Files"}>
              {offers.map((offer, place) => (
                <button
                  type="button"
                  role="option"
                  className="item"
                  tabIndex={-1}
                  key={offer.name}
                  id={`${id}-${place}`}
                  aria-selected={place === index}
                  // The message box keeps the keyboard.
                  onMouseDown={(event) => event.preventDefault()}
                  onClick={() => accept(offer)}
                >
                  <span>{offer.name}</span> <small>{offer.detail}</small>
                </button>
              ))}
            </div>
          )
        }
      </Loaded>
    ),
  };
}

async function offersFor(client: Client, query: string, { conversationId, cwd, model }: Scope): Promise<Offer[]> {
  if (query === "") return [];
  if (query === "/") {
    const commands = await client.commands(conversationId ?? "new", { cwd, model });
    return commands.map(({ name, description }) => ({ name: `/${name}`, detail: description, text: `/${name} ` }));
  }
  const typed = query.replace(/^@"?/, "");
  const paths = await client.request<string[]>("/api/workspace/paths", { query: { conversationId, cwd, typed } });
  return paths.map((path) => {
    const quote = /[\s#]/.test(path) ? '"' : "";
    // A folder stays open, so that its files are offered next.
    return { name: path, text: path.endsWith("/") && !quote ? `@${path}` : `@${quote}${path}${quote} ` };
  });
}
