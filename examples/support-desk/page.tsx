// One page for all. What each person can load or answer is decided in server.ts, not here.
import type { UsageRow } from "@turnwise/core";
import {
  createClient,
  TurnwiseProvider,
  useClient,
  useConversation,
  useConversations,
  useResource,
} from "@turnwise/react";
import { Transcript, type TranscriptComponents } from "@turnwise/react/components";
import type { Identity } from "@turnwise/server";
import { type ApprovalRequest, isCallOf } from "@turnwise/transcript";
import { useState } from "react";
import { createRoot } from "react-dom/client";
import type { refund } from "./tools.ts";

function Desk() {
  const { data: me, error } = useResource("me", (client) => client.request<Required<Identity>>("/api/me"));
  if (!me) return <p role="status">{error?.message}</p>;
  return (
    <main>
      <h1>
        Support desk: {me.owner} {me.organization && `at ${me.organization}`}
      </h1>
      {me.roles.length === 0 ? <Customer /> : <Usage />}
      {me.roles.includes("manager") && <Queue />}
    </main>
  );
}

/** Goes on with the customer's latest conversation. */
function Customer() {
  const [fresh] = useState(() => crypto.randomUUID());
  const { data } = useConversations({ limit: 1 });
  return data && <Chat id={data.items[0]?.id ?? fresh} />;
}

function Chat({ id }: { id: string }) {
  const chat = useConversation(id);
  const [text, setText] = useState("");
  const [problem, setProblem] = useState<string>();

  async function submit() {
    setProblem(undefined);
    await chat.send(text);
    setText((now) => (now === text ? "" : now));
  }

  return (
    <>
      <Transcript state={chat.state} components={forCustomers} />
      <p role="status">{problem ?? chat.error?.message}</p>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          submit().catch((error) => setProblem(error.message));
        }}
      >
        <input aria-label="Message" required value={text} onChange={(event) => setText(event.target.value)} />
        <button type="submit">Send</button>
      </form>
    </>
  );
}

/** The organization's latest conversations, all live on one connection. */
function Queue() {
  const { data } = useConversations({ limit: 50 });
  if (data?.items.length === 0) return <p>No conversations</p>;
  // In the order that they began, so that no button moves away under the pointer.
  return data?.items.toSorted((a, b) => a.createdAt - b.createdAt).map(({ id }) => <Ticket key={id} id={id} />);
}

function Ticket({ id }: { id: string }) {
  const { conversation, state } = useConversation(id);
  return (
    <section aria-label={conversation?.title}>
      <h2>{conversation?.owner}</h2>
      <Transcript state={state} components={forManagers} />
    </section>
  );
}

function Decision({ request }: { request: ApprovalRequest }) {
  const client = useClient();
  const [problem, setProblem] = useState<string>();
  const answer = (decision: "allow" | "deny") =>
    client.requests.answer(request.id, { decision }).catch((error) => setProblem(error.message));
  if (!isCallOf<typeof refund>("refund", request)) return null;
  return (
    <fieldset>
      <legend>Refund {request.input.orderId}?</legend>
      <p>{request.input.why}</p>
      <button type="button" onClick={() => answer("allow")}>
        Approve
      </button>
      <button type="button" onClick={() => answer("deny")}>
        Refuse
      </button>
      {problem && <p role="alert">{problem}</p>}
    </fieldset>
  );
}

function Chart({ name, value }: { name: string; value: unknown }) {
  if (name !== "chart") return null;
  const bars = value as { label: string; value: number }[];
  const max = Math.max(...bars.map((bar) => bar.value));
  return (
    <table aria-label="Spending">
      <tbody>
        {bars.map((bar) => (
          <tr key={bar.label}>
            <th>{bar.label}</th>
            <td>
              <meter value={bar.value} max={max} />
            </td>
            <td>${bar.value}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function Usage() {
  const { data = [] } = useResource("usage", (client) => client.request<UsageRow[]>("/api/desk/usage"), {
    refreshMs: 30_000,
  });
  return (
    <table aria-label="Usage">
      <tbody>
        {data.map(({ key, usage: { inputTokens = 0, outputTokens = 0 } }) => (
          <tr key={key}>
            <th>{key}</th>
            <td>{inputTokens + outputTokens} tokens</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

const forManagers: Partial<TranscriptComponents> = { Data: Chart, Approval: Decision };
const forCustomers: Partial<TranscriptComponents> = {
  Data: Chart,
  Approval: () => <p>A manager will look at your refund.</p>,
  ToolCall: () => null,
};

// The part of an address after `#` is never sent to a server or its logs.
const client = createClient({ token: () => location.hash.slice(1) });
addEventListener("hashchange", () => location.reload());

createRoot(document.body.appendChild(document.createElement("div"))).render(
  <TurnwiseProvider client={client}>
    <Desk />
  </TurnwiseProvider>,
);
