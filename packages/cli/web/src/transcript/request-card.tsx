import { Button, Flex, TextField } from "@radix-ui/themes";
import { useClient } from "@turnwise/react";
import { Questions } from "@turnwise/react/components";
import type { Answer, ApprovalRequest, OpenRequest } from "@turnwise/transcript";
import { Hand, MessageCircleQuestionMark } from "lucide-react";
import { type ReactNode, useState } from "react";
import { TRUST_WARNING, trustQuestion } from "../../../src/wording.ts";
import { asText, joined, revealed, within } from "../format.ts";
import { Disclosure } from "../shell/controls.tsx";
import { useWorkspace } from "../workspace.tsx";
import { Diffs } from "./diff.tsx";
import { Verbatim } from "./prose.tsx";

const ASKS: Record<string, string> = {
  command: "Run this command?",
  write: "Make this change?",
  read: "Allow reading this?",
  network: "Connect to this host?",
};

export function RequestCard({ request, cwd }: { request: OpenRequest; cwd?: string }): ReactNode {
  if (request.kind === "approval") {
    const trust = trustQuestion(request);
    return trust ? <Trust id={request.id} question={trust} /> : <Approval request={request} cwd={cwd} />;
  }
  // The workspace runs no client tools.
  if (request.kind === "result") return null;
  return (
    <section className="request" aria-label="Question">
      <header>
        <MessageCircleQuestionMark /> <b>A question for you</b> <span className="hint">{request.agent}</span>
      </header>
      <Questions request={request} />
    </section>
  );
}

function useAnswer(id: string): { busy: boolean; answer(given: Answer): Promise<void> } {
  const client = useClient();
  const { attempt } = useWorkspace();
  const [busy, setBusy] = useState(false);
  async function answer(given: Answer): Promise<void> {
    setBusy(true);
    if (!(await attempt(client.requests.answer(id, given)))) setBusy(false);
  }
  return { busy, answer };
}

function Trust({ id, question }: { id: string; question: string }): ReactNode {
  const { busy, answer } = useAnswer(id);
  return (
    <section className="request" aria-label="Approval">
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
  const { id, tool, actions, diffs = [], input, agent, rule, suggestions = [] } = request;
  const { busy, answer } = useAnswer(id);
  const [reason, setReason] = useState("");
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
    <section className="request" aria-label="Approval">
      <header>
        <Hand /> <b>{ASKS[main?.effect ?? ""] ?? "Use this tool?"}</b>
        <span className="hint">{joined([agent, tool, rule && `rule: ${rule}`])}</span>
      </header>
      {targets.map(({ effect, target = "" }) => (
        <Verbatim key={effect + target} whole label={actions.length > 1 ? effect : undefined} text={revealed(target)} />
      ))}
      {typeof folder === "string" && folder !== cwd && <Verbatim whole label="In the folder" text={revealed(folder)} />}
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
        <Button
          disabled={busy}
          variant="soft"
          title="For the rest of this conversation"
          onClick={() => answer({ decision: "allow", remember: true })}
        >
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
              title="Everything that matches, for the rest of this conversation"
              onClick={() => answer({ decision: "allow", remember: { match } })}
            >
              Always allow <code>{revealed(match)}</code>
            </Button>
          ))}
        </Flex>
      )}
    </section>
  );
}
