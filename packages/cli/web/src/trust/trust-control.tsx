import { Button, Popover, RadioGroup } from "@radix-ui/themes";
import { type Resource, useClient, useResource } from "@turnwise/react";
import { ChevronDown, Eye, Hand, Zap } from "lucide-react";
import type { ReactNode } from "react";
import { TRUST_WARNING } from "../../../src/wording.ts";
import type { InForce } from "../../../src/workspace/api.ts";
import { useAction } from "../actions.ts";
import type { Trust } from "../chat/choice.ts";
import { baseName } from "../format.ts";
import { forUser } from "../plain-words.ts";
import { keepMovedFocus, withCode } from "../shell/controls.tsx";
import { Loaded, Problem } from "../shell/problem.tsx";
import { GrantList } from "./grants.tsx";

const LEVELS = {
  ask: { Icon: Hand, label: "Ask", detail: "Edits and commands wait for you, unless a rule allows them." },
  "read-only": { Icon: Eye, label: "Read only", detail: "It can look, and change nothing." },
  auto: {
    Icon: Zap,
    label: "Auto in the sandbox",
    detail: "Commands and edits run unasked, and can write only in the folder. A new network host still asks.",
  },
};

interface TrustProps {
  trust: Trust;
  onChange(trust: Trust): void;
  cwd?: string;
  /** Whether the conversation works in a copy of `cwd`. */
  isCopy?: boolean;
  /** Absent until the conversation exists. */
  conversationId?: string;
}

/** How much a conversation may do unasked, with all else that holds in it. */
export function TrustControl(props: TrustProps): ReactNode {
  const { trust, cwd, conversationId } = props;
  const { Icon, label } = LEVELS[trust];
  // Loaded ahead, since a list that grew after it opened would put another control under the pointer.
  const facts = useResource(cwd ?? "", (client) =>
    client.request<InForce>("/api/workspace/in-force", { query: { cwd, conversationId } }),
  );
  return (
    <Popover.Root onOpenChange={(isOpen) => isOpen && facts.refresh()}>
      <Popover.Trigger>
        <Button
          type="button"
          variant="ghost"
          color={trust === "ask" ? "gray" : "indigo"}
          className="quiet picker"
          aria-label={`Trust: ${label}`}
        >
          <Icon /> <span>{label}</span> <ChevronDown />
        </Button>
      </Popover.Trigger>
      <Popover.Content
        onCloseAutoFocus={keepMovedFocus}
        className="sections"
        width="420px"
        maxWidth="92vw"
        side="top"
        aria-label="Trust"
      >
        <Details {...props} facts={facts} />
      </Popover.Content>
    </Popover.Root>
  );
}

function Details({
  trust,
  onChange,
  cwd,
  isCopy,
  conversationId,
  facts,
}: TrustProps & { facts: Resource<InForce> }): ReactNode {
  const client = useClient();
  const trustFolder = useAction(
    (isTrusted: boolean) =>
      client.request("/api/workspace/folder-trust", { body: { cwd, isTrusted } }).then(facts.refresh),
    { inline: true },
  );
  const obstacle = facts.data?.sandboxProblem;
  return (
    <>
      <section>
        <RadioGroup.Root aria-label="Trust" value={trust} onValueChange={(value) => onChange(value as Trust)}>
          {Object.entries(LEVELS).map(([value, { label, detail }]) => (
            <RadioGroup.Item key={value} value={value} disabled={value === "auto" && obstacle !== undefined}>
              <b>{label}</b>
              <span className="hint">{value === "auto" && obstacle ? withCode(forUser(obstacle)) : detail}</span>
            </RadioGroup.Item>
          ))}
        </RadioGroup.Root>
        <p className="hint">For this conversation only, from its next turn.</p>
      </section>
      {conversationId && (
        <section>
          <GrantList conversationId={conversationId} />
        </section>
      )}
      <Loaded resource={facts} name="The rules">
        {({ rules, limits, isAlwaysConfined, isFolderTrusted }) => (
          <>
            <Lines title="Rules" lines={isAlwaysConfined ? ["Every turn runs in the sandbox", ...rules] : rules} />
            <Lines title="Budget and limits" lines={limits} />
            {cwd && (
              <section>
                <div className="change-row">
                  <b className="grow">
                    {baseName(cwd)} is {isFolderTrusted ? "trusted" : "not trusted here"}
                  </b>
                  <Button
                    size="1"
                    variant="soft"
                    color="gray"
                    highContrast
                    onClick={() => trustFolder.run(!isFolderTrusted)}
                  >
                    {isFolderTrusted ? "Stop trusting" : "Trust this folder"}
                  </Button>
                </div>
                <p className="hint">
                  Agents load a trusted folder’s hooks, plugins and settings, from their next turn. {TRUST_WARNING}
                </p>
                {isCopy && <p className="hint">This conversation works in a copy, which that does not cover.</p>}
                <Problem {...trustFolder} />
              </section>
            )}
          </>
        )}
      </Loaded>
    </>
  );
}

function Lines({ title, lines }: { title: string; lines: string[] }): ReactNode {
  return (
    <section>
      <b>{title}</b>
      <ul className="hint">
        {lines.length === 0 && <li>turnwise.toml sets none.</li>}
        {[...new Set(lines)].map((line) => (
          <li key={line}>{withCode(line)}</li>
        ))}
      </ul>
    </section>
  );
}
