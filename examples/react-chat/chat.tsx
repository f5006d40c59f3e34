// A whole chat. It streams, asks for approvals, and survives a reload or a restart of the server.
import { createClient, indexedDbCache, TurnwiseProvider, useConversation, useProviders } from "@turnwise/react";
import { Transcript } from "@turnwise/react/components";
import { useState } from "react";
import { createRoot } from "react-dom/client";

// The part of an address after `#` is never sent to a server or its logs.
const link = new URLSearchParams(location.hash.slice(1));
const client = createClient({ token: link.get("token") ?? "", cache: indexedDbCache() });

function Chat({ id }: { id: string }) {
  const chat = useConversation(id);
  const providers = useProviders().data ?? [];
  const [text, setText] = useState("");
  const [model, setModel] = useState<string>();
  const [problem, setProblem] = useState<string>();
  const report = (error: Error) => setProblem(error.message);

  async function submit() {
    setProblem(undefined);
    await (chat.running ? chat.steer(text) : chat.send(text, { model }));
    setText((now) => (now === text ? "" : now));
  }

  return (
    <main>
      <Transcript state={chat.state} />
      <p role="status">{problem ?? chat.error?.message ?? chat.connection}</p>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          submit().catch(report);
        }}
      >
        <select aria-label="Agent" onChange={(event) => setModel(event.target.value || undefined)}>
          <option value="">{chat.state.model?.[0] ?? "Default"}</option>
          {providers.map(({ id, name, available }) => (
            <option key={id} value={id} disabled={!available}>
              {name}
            </option>
          ))}
        </select>
        <input aria-label="Message" required value={text} onChange={(event) => setText(event.target.value)} />
        <button type="submit">{chat.running ? "Steer" : "Send"}</button>
        <button type="button" disabled={!chat.running} onClick={() => chat.cancel().catch(report)}>
          Stop
        </button>
      </form>
    </main>
  );
}

createRoot(document.body.appendChild(document.createElement("div"))).render(
  <TurnwiseProvider client={client}>
    <Chat id={link.get("chat") ?? "example"} />
  </TurnwiseProvider>,
);
