import { Button } from "@radix-ui/themes";
import { type Client, useResource } from "@turnwise/react";
import { type ConversationState, isSettled } from "@turnwise/transcript";
import { RotateCw, X } from "lucide-react";
import { type ReactNode, useCallback, useEffect, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { Action, closeOnEscape } from "../shell/controls.tsx";
import { Problem } from "../shell/problem.tsx";
import { useChat } from "../transcript/context.ts";
import { isPage, type Written, writtenIn } from "../transcript/written.ts";
import { pageWithAssets } from "./page-with-assets.ts";

/** A quick turn can end before the page has opened its conversation. */
const RECENT_MS = 3000;
const LOOKING = new Set(["read", "search", "fetch"]);
const PROBLEMS_SHOWN = 5;

/** Opens by itself when a page is written while the conversation is on show. */
export function usePreview(
  state: ConversationState,
  cwd: string | undefined,
): { file?: Written; open(file: Written): void; close(): void } {
  const [file, setFile] = useState<Written>();
  const [since] = useState(() => Date.now() - RECENT_MS);
  const turn = state.turns.findLast(({ status }) => status !== "queued");
  const isFresh = turn !== undefined && (turn.endedAt ?? Number.POSITIVE_INFINITY) > since;
  const written = isFresh ? writtenIn(turn.entries, cwd) : [];
  const { path, seq } = written.findLast(isPage) ?? {};
  // A command reports no files, so any call that may have written one has the page read again.
  const changeSeq = turn?.entries.findLast(
    (entry) => entry.type === "activity" && isSettled(entry.activity) && !LOOKING.has(entry.activity.kind),
  )?.seq;
  useEffect(() => {
    // On a narrow screen it would cover the conversation, so there it waits to be asked.
    if (path !== undefined && seq !== undefined && matchMedia("(min-width: 900px)").matches) setFile({ path, seq });
  }, [path, seq]);
  useEffect(() => {
    if (changeSeq !== undefined) setFile((shown) => shown && { ...shown, seq: Math.max(shown.seq, changeSeq) });
  }, [changeSeq]);

  // The keyboard follows only the user's own opening and closing. On a phone, one of the two places is always hidden.
  const opener = useRef<HTMLElement>(null);
  const open = useCallback((asked: Written) => {
    opener.current = document.activeElement as HTMLElement;
    flushSync(() => setFile(asked));
    document.getElementById("preview")?.focus();
  }, []);
  function close(): void {
    flushSync(() => setFile(undefined));
    (opener.current?.isConnected ? opener.current : document.getElementById("content"))?.focus();
  }
  return { file, open, close };
}

export function Preview({ path, seq, onClose }: Written & { onClose(): void }): ReactNode {
  const { id } = useChat();
  const [reloads, setReloads] = useState(0);
  const frame = useRef<HTMLIFrameElement>(null);
  // The user's word holds for the page that they saw, not for what a model writes over it.
  const [trustedSeq, setTrustedSeq] = useState<number>();
  const [scriptsOff, setScriptsOff] = useState(false);
  const [failures, setFailures] = useState<string[]>([]);
  const alwaysRunScripts = trustedSeq === seq;
  useEffect(() => {
    function listen({ source, data }: MessageEvent): void {
      if (source !== frame.current?.contentWindow) return;
      if (data === "scripts-off") setScriptsOff(true);
      if (typeof data?.problem === "string")
        setFailures((known) => (known.length < PROBLEMS_SHOWN ? [...known, data.problem.slice(0, 300)] : known));
    }
    addEventListener("message", listen);
    return () => removeEventListener("message", listen);
  }, []);
  const version = `${seq} ${reloads} ${alwaysRunScripts}`;
  const { data, error } = useResource(version, async (client) => ({
    version,
    alwaysRunScripts,
    ...(await pageWithAssets(path, await (await client.artifact(id, path)).text(), (file) =>
      readAsset(client, id, file),
    )),
  }));
  // biome-ignore lint/correctness/useExhaustiveDependencies: it runs again for each version of the page
  useEffect(() => setFailures([]), [data?.version]);
  const problems = [
    ...new Set([...(data?.missing ?? []).map((file) => `${file} could not be read from the folder.`), ...failures]),
  ];
  return (
    <aside id="preview" className="preview" aria-label="Preview" tabIndex={-1} onKeyDown={closeOnEscape(onClose)}>
      <header className="bar">
        <h2 title={path}>{path}</h2>
        <span className="bar-detail">Sandboxed</span>
        <Action label="Reload" onClick={() => setReloads(reloads + 1)}>
          <RotateCw />
        </Action>
        <Action label="Close" onClick={onClose}>
          <X />
        </Action>
      </header>
      {scriptsOff && !alwaysRunScripts && (
        <p className="banner">
          Scripts are off, since this browser cannot keep them from reaching other servers.{" "}
          <Button size="1" variant="soft" onClick={() => setTrustedSeq(seq)}>
            Run scripts
          </Button>
        </p>
      )}
      <Problem error={error} lead="This file cannot be shown." retry={() => setReloads(reloads + 1)} />
      {problems.length > 0 && (
        <ul className="notice preview-problems" data-level="warning" aria-label="What failed in the page">
          {problems.slice(0, PROBLEMS_SHOWN).map((problem) => (
            <li key={problem}>{problem}</li>
          ))}
        </ul>
      )}
      {data && !error && (
        <iframe
          key={data.version}
          ref={frame}
          title={`Preview of ${path}`}
          src="/preview"
          sandbox="allow-scripts allow-forms allow-modals"
          // A sandboxed frame's origin has no name to address it by.
          onLoad={({ currentTarget }) => currentTarget.contentWindow?.postMessage(data, "*")}
        />
      )}
    </aside>
  );
}

async function readAsset(client: Client, conversationId: string, path: string): Promise<Blob> {
  const base64 = await client.request<string>("/api/workspace/asset", { query: { conversationId, path } });
  return new Blob([Uint8Array.from(atob(base64), (character) => character.charCodeAt(0))]);
}
