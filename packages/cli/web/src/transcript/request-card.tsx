import { Button, Flex, TextField } from "@radix-ui/themes";
import { useClient } from "@turnwise/react";
import { QuestionForm } from "@turnwise/react/components";
import {
  type Answer,
  type ApprovalRequest,
  type Effect,
  isTurnwiseError,
  type OpenRequest,
  type QuestionRequest,
} from "@turnwise/transcript";
import { Hand, MessageCircleQuestionMark } from "lucide-react";
import { type ReactNode, useState } from "react";
import { TRUST_WARNING, trustQuestion } from "../../../src/wording.ts";
import { useAction } from "../actions.ts";
import { useDraft } from "../drafts.ts";
import { asText, joined, revealed, within } from "../format.ts";
import { Disclosure } from "../shell/controls.tsx";
import { useWorkspace } from "../workspace.tsx";
import { answerRequest } from "./answering.ts";
import { Diffs } from "./diff.tsx";
import { Verbatim } from "./prose.tsx";

const ASKS: Record<string, string> = {
  command: "Run this command?",
  write: "Make this change?",
  read: "Allow reading this?",
  network: "Connect to this host?",
};

const COVERS: Record<Effect, string> = {
  command: "this exact command",
  write: "any change to these files",
  read: "reading these paths",
  network: "this host",
  tool: "every call of this tool",
};

export function RequestCard({ request, cwd }: { request: OpenRequest; cwd?: string }): ReactNode {
  // The workspace runs no client tools.
  if (request.kind === "result") return null;
  if (request.kind === "question") return <Question request={request} />;
  const trust = trustQuestion(request);
  return trust ? <Trust request={request} question={trust} /> : <Approval request={request} cwd={cwd} />;
}

/** `draft` is what has been typed into the card. It is kept until the card is answered. */
function useAnswer<Draft>(request: OpenRequest): {
  busy: boolean;
  answer(given: Answer): Promise<void>;
  draft?: Draft;
  setDraft(draft: Draft): void;
} {
  const client = useClient();
  const { tell } = useWorkspace();
  const [draft, setDraft] = useDraft<Draft>(`${request.conversationId}/answer/${request.id}`);
  const [isSettled, setSettled] = useState(false);
  const { run, busy } = useAction(async (given: Answer) => {
    await answerRequest(client, request, given).catch((error) => {
      if (!isTurnwiseError(error, "conflict")) throw error;
      tell({ text: error.message, tone: "warning" });
    });
    setSettled(true);
    setDraft(undefined);
  });
  return { busy: busy || isSettled, answer: run, draft, setDraft };
}

function Question({ request }: { request: QuestionRequest }): ReactNode {
  const { busy, answer, draft, setDraft } = useAnswer<string[][]>(request);
  return (
    <section className="request" aria-label="Question" tabIndex={-1}>
      <header>
        <MessageCircleQuestionMark /> <b>A question for you</b> <span className="hint">{request.agent}</span>
      </header>
      <QuestionForm questions={request.questions} initial={draft} busy={busy} onChange={setDraft} onAnswer={answer} />
    </section>
  );
}

function Trust({ request, question }: { request: ApprovalRequest; question: string }): ReactNode {
  const { busy, answer } = useAnswer(request);
  return (
    <section className="request" aria-label="Approval" tabIndex={-1}>
      <header>
        <Hand /> <b>Trust this folder?</b>
      </header>
      <p className="grant">{revealed(question)}</p>
      <p className="hint">{TRUST_WARNING}</p>
      <Flex gap="2" wrap="wrap">
        <Button disabled={busy} onClick={() => answer({ decision: "allow" })}>
          Trust once
        </Button>
        <Button disabled={busy} variant="soft" onClick={() => answer({ decision: "allow", remember: true })}>
          Trust in this conversation
        </Button>
        <Button disabled={busy} variant="soft" color="gray" highContrast onClick={() => answer({ decision: "deny" })}>
          Do not trust
        </Button>
      </Flex>
    </section>
  );
}

function Approval({ request, cwd }: { request: ApprovalRequest; cwd?: string }): ReactNode {
  const { tool, actions, diffs = [], input, agent, rule, suggestions = [] } = request;
  const { busy, answer, draft: reason = "", setDraft: setReason } = useAnswer<string>(request);
  const main =
    actions.find(({ effect }) => effect === "command") ??
    actions.find(({ effect }) => effect === "write") ??
    actions[0];
  // Some agents choose where a command runs, which changes what it does.
  const { workdir, cwd: named = workdir } = (input ?? {}) as { workdir?: unknown; cwd?: unknown };
  const folder = main?.cwd ?? named;
  const inDiffs = new Set(diffs.map(({ path }) => within(cwd, path)));
  const targets = actions.filter(
    ({ effect, target }) => target && !(effect === "write" && inDiffs.has(within(cwd, target))),
  );

  return (
    <section className="request" aria-label="Approval" tabIndex={-1}>
      <header>
        <Hand /> <b>{ASKS[main?.effect ?? ""] ?? "Use this tool?"}</b>
        <span className="hint">{joined([agent, tool, rule && `rule: ${rule}`])}</span>
      </header>
      {targets.map(({ effect, target = "" }) => (
        <Verbatim key={effect + target} whole label={actions.length > 1 ? effect : undefined} text={revealed(target)} />
      ))}
      {typeof folder === "string" && folder !== cwd && <Verbatim whole label="In the folder" text={revealed(folder)} />}
      {cwd && (folder ?? cwd) === cwd && (
        <p className="hint">
          In <code>{revealed(cwd)}</code>
        </p>
      )}
      <Diffs diffs={diffs} cwd={cwd} />
      <Disclosure
        className="step"
        summary={<span>Full input</span>}
        suggestOpen={diffs.length === 0 && main?.effect !== "command"}
      >
        <Verbatim whole text={revealed(asText(input) ?? "")} />
      </Disclosure>
      <Flex gap="2" wrap="wrap">
        <Button disabled={busy} onClick={() => answer({ decision: "allow" })}>
          Allow once
        </Button>
        <Button disabled={busy} variant="soft" onClick={() => answer({ decision: "allow", remember: true })}>
          Always allow
        </Button>
        <form className="deny" action={() => answer({ decision: "deny", reason: reason.trim() || undefined })}>
          <TextField.Root
            className="grow"
            aria-label="Reason for denying"
            placeholder="Reason (optional)"
            value={reason}
            onChange={({ target }) => setReason(target.value)}
          />
          <Button disabled={busy} variant="soft" color="gray" highContrast>
            Deny
          </Button>
        </form>
      </Flex>
      {suggestions.length > 0 && (
        <Flex className="suggestions" gap="2" wrap="wrap">
          {suggestions.map((match) => (
            <Button
              key={match}
              disabled={busy}
              size="1"
              variant="soft"
              onClick={() => answer({ decision: "allow", remember: { match } })}
            >
              Always allow <code>{revealed(match)}</code>
            </Button>
          ))}
        </Flex>
      )}
      <p className="hint">
        Always allow covers {COVERS[main?.effect ?? "tool"]}
        {suggestions.length > 0 && ", or all that a pattern matches,"} for the rest of this conversation. The trust
        control above the message box lists it, and takes it back.
      </p>
    </section>
  );
}
