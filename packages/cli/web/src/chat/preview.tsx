import { Button } from "@radix-ui/themes";
import { useResource } from "@turnwise/react";
import type { ConversationState } from "@turnwise/transcript";
import { RotateCw, X } from "lucide-react";
import { type ReactNode, useCallback, useEffect, useRef, useState } from "react";
import { Action } from "../shell/controls.tsx";
import { Problem } from "../shell/problem.tsx";
import { useChat } from "../transcript/context.ts";
import { isPage, type Written, writtenIn } from "../transcript/written.ts";
import { pageWithAssets } from "./page-with-assets.ts";

/** A quick turn can end before the page has opened its conversation. */
const RECENT_MS = 3000;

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
  const assetSeq = written.findLast((each) => /\.(css|m?js|svg)$/i.test(each.path))?.seq;
  useEffect(() => {
    // On a narrow screen it would cover the conversation, so there it waits to be asked.
    if (path !== undefined && seq !== undefined && matchMedia("(min-width: 900px)").matches) setFile({ path, seq });
  }, [path, seq]);
  useEffect(() => {
    if (assetSeq !== undefined) setFile((shown) => shown && { ...shown, seq: Math.max(shown.seq, assetSeq) });
  }, [assetSeq]);
  return { file, open: setFile, close: useCallback(() => setFile(undefined), []) };
}

export function Preview({ path, seq, onClose }: Written & { onClose(): void }): ReactNode {
  const { id } = useChat();
  const [reloads, setReloads] = useState(0);
  const frame = useRef<HTMLIFrameElement>(null);
  // The user's word holds for the page that they saw, not for what a model writes over it.
  const [trustedSeq, setTrustedSeq] = useState<number>();
  const [scriptsOff, setScriptsOff] = useState(false);
  const alwaysRunScripts = trustedSeq === seq;
  useEffect(() => {
    function listen({ source, data }: MessageEvent): void {
      if (source === frame.current?.contentWindow && data === "scripts-off") setScriptsOff(true);
    }
    addEventListener("message", listen);
    return () => removeEventListener("message", listen);
  }, []);
  const version = `${seq} ${reloads} ${alwaysRunScripts}`;
  const { data, error } = useResource(version, async (client) => ({
    version,
    alwaysRunScripts,
    html: await pageWithAssets(path, (file) => client.artifact(id, file)),
  }));
  return (
    <aside className="preview" aria-label="Preview">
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
      {data && !error && (
        <iframe
          key={data.version}
          ref={frame}
          title={`Preview of ${path}`}
          src="/preview"
          sandbox="allow-scripts allow-forms"
          // A sandboxed frame's origin has no name to address it by.
          onLoad={({ currentTarget }) => currentTarget.contentWindow?.postMessage(data, "*")}
        />
      )}
    </aside>
  );
}
