import { Badge } from "@radix-ui/themes";
import { type ConversationSummary, useClient, useConversation, useResource } from "@turnwise/react";
import { FileDiff, Folder, Link2 } from "lucide-react";
import { type ReactNode, useEffect, useLayoutEffect, useMemo, useRef, useState } from "react";
import { flushSync } from "react-dom";
import { Link, useLocation } from "wouter";
import type { Standing } from "../../../src/workspace/api.ts";
import { Changes } from "../changes/changes.tsx";
import { Attempts } from "../changes/comparison.tsx";
import { useCompare } from "../changes/use-compare.tsx";
import { baseName, chatPath, providerOf, textOf } from "../format.ts";
import { AllowNotifications } from "../shell/attention.tsx";
import { Action, CopyAction } from "../shell/controls.tsx";
import { ConversationMenu } from "../shell/conversation-menu.tsx";
import { Page } from "../shell/page.tsx";
import { Loaded, Problem } from "../shell/problem.tsx";
import { SignInFirst } from "../shell/sign-in-first.tsx";
import { type ChatActions, ChatContext } from "../transcript/context.ts";
import { withContinuations } from "../transcript/rows.ts";
import { Transcript } from "../transcript/transcript.tsx";
import { ToolSwitches } from "../trust/tool-switches.tsx";
import { TrustControl } from "../trust/trust-control.tsx";
import { useWorkspace } from "../workspace.tsx";
import { type Choice, configOf } from "./choice.ts";
import { Composer } from "./composer.tsx";
import { useMessageDraft } from "./message-draft.ts";
import { Meter } from "./meter.tsx";
import { FolderGone, Gone } from "./obstacles.tsx";
import { Preview, usePreview } from "./preview.tsx";
import { expansionOf, whenAccepted } from "./sending.ts";
import { SkillChips } from "./skill-chips.tsx";
import { useChoice } from "./use-choice.ts";
import { turnsAtWork, useSend } from "./use-send.ts";
import { siblingsAt } from "./versions.ts";

/** Resolves a deep link, whose `sessionId` is a conversation's or one of the agent's own. */
export function OpenedChat({ agentId, sessionId }: { agentId: string; sessionId: string }): ReactNode {
  const { data, error, refresh } = useResource(sessionId, (client) => client.sessions.open(agentId, sessionId));
  const [, navigate] = useLocation();
  const isAlias = data !== undefined && data.id !== sessionId;
  useEffect(() => {
    if (isAlias) navigate(chatPath(agentId, data.id), { replace: true });
  }, [isAlias, agentId, data, navigate]);
  if (data && !isAlias) return <Chat opened={data} />;
  return (
    <Page title="Conversation">
      {error?.code === "not-found" ? (
        <Gone id={sessionId} />
      ) : (
        <Problem error={error} lead="This conversation cannot be opened." retry={refresh} />
      )}
    </Page>
  );
}

function Chat({ opened }: { opened: ConversationSummary }): ReactNode {
  const { id, cwd, workdir = cwd } = opened;
  const client = useClient();
  const { info } = useWorkspace();
  const [, navigate] = useLocation();
  const chat = useConversation(id);
  const { state, conversation = opened, running, connection, error } = chat;
  const preview = usePreview(state, workdir);
  const [showsChanges, setShowsChanges] = useState(false);
  const changesButton = useRef<HTMLButtonElement>(null);
  const draft = useMessageDraft(id);
  const choosing = useChoice(conversation, state);
  const sender = useSend(id, chat, choosing, draft);
  const comparing = useCompare(id, running, choosing, draft);
  const { send, purpose } = comparing.sender ?? sender;
  const versions = useResource(id, () => client.conversations.versions(id), { refreshMs: 10_000 });
  const standing = useResource(
    // Each steering message that is taken adds a row to the running turn.
    `${id} ${state.turns.length} ${running && turnsAtWork(state.turns)[0]?.entries.length}`,
    () => client.request<Standing>("/api/workspace/standing", { query: { conversationId: id } }),
    { refreshMs: 3000 },
  );

  // The actions keep their identity while text streams, and read what changes from here.
  const now = useRef({ turns: state.turns, choosing, draft });
  useLayoutEffect(() => {
    now.current = { turns: state.turns, choosing, draft };
  });
  const actions = useMemo(
    (): ChatActions => ({
      id,
      cwd: workdir,
      preview(file) {
        setShowsChanges(false);
        preview.open(file);
      },
      whole: (turn) => withContinuations(now.current.turns, turn),
      siblingsAt: (afterTurnId) => siblingsAt(versions.data ?? [], id, afterTurnId),
      async resend(turn, versionKey, text) {
        const { turns, choosing, draft } = now.current;
        const { choice } = choosing;
        await choosing.save();
        const options = {
          ...configOf(choice),
          ...(choice.trust === "read-only" && { readOnly: true }),
          ...expansionOf(text ?? ""),
          text,
          versionKey,
        };
        const sent = await client.resend(id, withContinuations(turns, turn), options);
        await whenAccepted(client, sent, () => client.request("/api/workspace/refused-version", { body: sent }));
        draft.moveTo(sent.conversationId);
        navigate(chatPath(choice.model, sent.conversationId));
      },
      async goOn(turn, { waitForQuota } = {}) {
        await now.current.choosing.save();
        await client.request("/api/acp/session/continue", {
          body: { conversationId: id, key: `after ${turn.id}` },
          headers: waitForQuota && { "x-turnwise-wait-for-quota": "true" },
        });
      },
    }),
    [id, workdir, preview.open, client, navigate, versions.data],
  );

  /** The last first, so that none starts when the one before it ends. */
  async function stop(): Promise<void> {
    for (const turn of turnsAtWork(state.turns).toReversed()) await client.cancel(id, turn.id);
  }

  function choose(next: Choice): void {
    choosing.choose(next);
    draft.change({});
  }

  function closeChanges(): void {
    // On a phone the button is hidden until the panel has gone.
    flushSync(() => setShowsChanges(false));
    changesButton.current?.focus();
  }

  const isGone = error?.code === "not-found" || (connection === "live" && !chat.conversation);
  if (isGone || connection === "refused") {
    const refused =
      error?.code === "unauthorized" ? <SignInFirst /> : <Problem error={error} retry={() => location.reload()} />;
    return <Page title="Conversation">{isGone ? <Gone id={id} /> : refused}</Page>;
  }
  const { title = "Untitled" } = conversation;
  const { choice } = choosing;
  const { comparison } = standing.data ?? {};
  if (comparison?.id === id)
    return (
      <Page title={title} actions={<ConversationMenu conversation={conversation} label="Conversation options" />}>
        <Attempts comparison={comparison} isFromCopy={workdir !== cwd} />
      </Page>
    );
  return (
    <ChatContext value={actions}>
      <Page
        title={title}
        conversationId={id}
        detail={
          cwd && (
            <span title={cwd}>
              <Folder /> {workdir === cwd ? baseName(cwd) : `Copy of ${baseName(cwd)}`}
            </span>
          )
        }
        actions={
          <>
            {connection === "reconnecting" && <Badge color="gray">Reconnecting…</Badge>}
            <AllowNotifications />
            <Action
              ref={changesButton}
              label="Changes"
              aria-pressed={showsChanges}
              color={showsChanges ? "indigo" : "gray"}
              onClick={() => setShowsChanges(!showsChanges)}
            >
              <FileDiff /> <span className="bar-label">Changes</span>
            </Action>
            <CopyAction
              label="Copy link"
              icon={<Link2 />}
              text={() => location.origin + chatPath(conversation.model, id)}
            />
            <ConversationMenu conversation={conversation} label="Conversation options" />
          </>
        }
        aside={
          showsChanges ? (
            <Changes conversation={conversation} turns={state.turns} running={running} onClose={closeChanges} />
          ) : (
            preview.file && <Preview key={preview.file.path} {...preview.file} onClose={preview.close} />
          )
        }
      >
        {providerOf(choice.model ?? "") === info.tour.id && (
          <p className="banner">
            {info.tour.label} <Link href="/settings">Connect an agent or a model</Link>
          </p>
        )}
        {comparison && (
          <p className="banner">
            This is one attempt of <Link href={chatPath(undefined, comparison.id)}>a comparison</Link>.
          </p>
        )}
        {standing.data?.isFolderGone && <FolderGone conversation={conversation} />}
        {connection === "live" && (
          <Loaded
            resource={versions.error ? versions : { ...standing, data: undefined }}
            name="Part of this conversation"
          />
        )}
        <Transcript state={state} steering={running ? standing.data?.steering : undefined} />
        <Composer
          draft={draft}
          choice={choice}
          onChoose={choose}
          scope={{ conversationId: id }}
          onSend={standing.data?.isFolderGone ? refuseWithoutFolder : send}
          onStop={running ? stop : undefined}
          purpose={purpose}
          lastText={textOf(state.turns.findLast(({ input, origin }) => input.length > 0 && !origin)?.input ?? [])}
          openRequests={state.requests.length}
        >
          <TrustControl
            conversationId={id}
            cwd={cwd}
            isCopy={workdir !== cwd}
            trust={choice.trust ?? "ask"}
            onChange={(trust) => choose({ ...choice, trust })}
          />
          <ToolSwitches
            conversationId={id}
            isOn={choice.tools}
            onSwitchAll={(tools) => choose({ ...choice, tools })}
            off={choosing.off}
            onChange={choosing.switchOff}
          />
          {comparing.controls}
          <SkillChips scope={{ conversationId: id }} chosen={choosing.skills} onChange={choosing.chooseSkills} />
          <Meter conversationId={id} state={state} model={choice.model} running={running} />
        </Composer>
      </Page>
    </ChatContext>
  );
}

async function refuseWithoutFolder(): Promise<void> {
  throw new Error("The folder is gone. Put it back, or choose another above.");
}
