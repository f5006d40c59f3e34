import { type Client, useClient } from "@turnwise/react";
import type { MediaPart } from "@turnwise/transcript";
import { Download, Eye, FileCode, FileText, Paperclip } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { useAction } from "../actions.ts";
import { baseName } from "../format.ts";
import { Action } from "../shell/controls.tsx";
import { saveAs } from "../shell/save-file.ts";
import { useChat } from "./context.ts";
import { isPage, type Written } from "./written.ts";

/** The bytes stay untyped: an SVG or a page at a typed blob's address would run with this page's rights. */
async function bytesOf(client: Client, conversationId: string, { blob, data = "" }: MediaPart): Promise<Blob> {
  if (blob) return client.blob(conversationId, blob);
  const bytes = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
  return new Blob([bytes], { type: "application/octet-stream" });
}

export function Attachment({ part }: { part: MediaPart }): ReactNode {
  const client = useClient();
  const { id } = useChat();
  const [source, setSource] = useState<string>();
  const name = part.name || part.mediaType;
  const download = useAction(async () => saveAs(name, await bytesOf(client, id, part)));
  useEffect(() => {
    if (part.type !== "image") return;
    const address = bytesOf(client, id, part).then(URL.createObjectURL, () => undefined);
    void address.then(setSource);
    return () => void address.then((href) => href && URL.revokeObjectURL(href));
  }, [client, id, part]);
  if (source) return <img className="attachment" src={source} alt={name} onError={() => setSource(undefined)} />;
  return (
    <button type="button" className="chip" onClick={() => download.run()}>
      <Paperclip /> <span>{name}</span>
    </button>
  );
}

export function FileCard({ file, turnId }: { file: Written; turnId: string }): ReactNode {
  const client = useClient();
  const { id, preview } = useChat();
  const name = baseName(file.path);
  const download = useAction(async () => saveAs(name, await client.artifact(id, file.path, turnId)));
  return (
    <div className="file-card" title={file.path}>
      {isPage(file) ? <FileCode /> : <FileText />}
      <span>{name}</span>
      {isPage(file) && (
        <Action label={`Preview ${name}`} onClick={() => preview(file)}>
          <Eye />
        </Action>
      )}
      <Action label={`Download ${name}`} onClick={() => download.run()}>
        <Download />
      </Action>
    </div>
  );
}
