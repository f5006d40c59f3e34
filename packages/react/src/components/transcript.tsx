import type { Artifact, ConversationState, Entry, Trail, TurnState } from "@turnwise/transcript";
import {
  type ComponentProps,
  type ComponentType,
  createContext,
  memo,
  type ReactNode,
  useContext,
  useMemo,
} from "react";
import { DiffView, FileCard, Plan, ToolCall } from "./activity.tsx";
import { Message, UserMessage } from "./message.tsx";
import { Approval, Questions } from "./requests.tsx";

/** What a tool gave to `context.data()`. Only the host knows how to show it. */
const Data = (_: { name: string; value: unknown }): ReactNode => null;

const defaults = { Approval, Data, DiffView, FileCard, Message, Plan, Questions, ToolCall, UserMessage };

/** The components that a transcript is made of. */
export type TranscriptComponents = {
  [Name in keyof typeof defaults]: ComponentType<ComponentProps<(typeof defaults)[Name]>>;
};

export interface TranscriptProps {
  state: ConversationState;
  /** Your own, in place of ours. Keep its identity, and that of `onOpenFile`, or every item renders again. */
  components?: Partial<TranscriptComponents>;
  onOpenFile?(artifact: Artifact): void;
}

const Parts = /* @__PURE__ */ createContext<TranscriptComponents & Pick<TranscriptProps, "onOpenFile">>(defaults);

/** A whole conversation, with its open requests last. A delta renders only the item that it belongs to. */
export function Transcript({ state, components, onOpenFile }: TranscriptProps): ReactNode {
  const parts = useMemo(() => ({ ...defaults, ...components, onOpenFile }), [components, onOpenFile]);
  return (
    <Parts.Provider value={parts}>
      <div data-part="transcript" role="log">
        {state.turns.map((turn) => (
          <Turn key={turn.id} turn={turn} />
        ))}
        <Requests requests={state.requests} />
      </div>
    </Parts.Provider>
  );
}

/** What a turn or a sub-agent produced: its items, then its plan. */
export function AgentTrail({ trail }: { trail: Trail }): ReactNode {
  return (
    <div data-part="trail" data-model={trail.model}>
      {trail.entries.map((entry) => (
        <Item key={entry.id} entry={entry} />
      ))}
      <TrailPlan plan={trail.plan} />
    </div>
  );
}

const Turn = /* @__PURE__ */ memo(function Turn({ turn }: { turn: TurnState }): ReactNode {
  return (
    <article data-part="turn" data-status={turn.status}>
      <TurnInput input={turn.input} />
      <AgentTrail trail={turn} />
      {turn.error && <p role="alert">{turn.error.message}</p>}
    </article>
  );
});

const TurnInput = /* @__PURE__ */ memo(function TurnInput({ input }: Pick<TurnState, "input">): ReactNode {
  const parts = useContext(Parts);
  return input.length > 0 && <parts.UserMessage parts={input} />;
});

const TrailPlan = /* @__PURE__ */ memo(function TrailPlan({ plan }: Pick<Trail, "plan">): ReactNode {
  const parts = useContext(Parts);
  return plan && <parts.Plan entries={plan} />;
});

const Requests = /* @__PURE__ */ memo(function Requests({ requests }: Pick<ConversationState, "requests">): ReactNode {
  const parts = useContext(Parts);
  return requests.map((request) => {
    if (request.kind === "approval") return <parts.Approval key={request.id} request={request} />;
    return request.kind === "question" && <parts.Questions key={request.id} request={request} />;
  });
});

const Item = /* @__PURE__ */ memo(function Item({ entry }: { entry: Entry }): ReactNode {
  const parts = useContext(Parts);
  if (entry.type === "activity")
    return (
      <parts.ToolCall entry={entry}>
        {entry.activity.diffs?.map((diff) => (
          <parts.DiffView key={diff.path} diff={diff} />
        ))}
        {entry.trail && <AgentTrail trail={entry.trail} />}
      </parts.ToolCall>
    );
  if (entry.type !== "marker") return <parts.Message entry={entry} />;
  const { event } = entry;
  switch (event.type) {
    case "input.added":
      return !event.origin && <parts.UserMessage parts={event.input} />;
    case "artifact.created":
      return <parts.FileCard artifact={event.artifact} onOpen={parts.onOpenFile} />;
    case "data":
      return <parts.Data name={event.name} value={event.value} />;
    case "notice":
      return (
        <p data-part="notice" data-level={event.level ?? "info"}>
          {event.message}
        </p>
      );
    case "provider.switched":
      return <p data-part="handoff">{`${event.from} handed over to ${event.to}`}</p>;
    default:
      return null;
  }
});
