import { Badge } from "@radix-ui/themes";
import { type ConversationSummary, type Input, useClient, useConversation, useResource } from "@turnwise/react";
import { isTurnwiseError } from "@turnwise/transcript";
import { Folder, Link2 } from "lucide-react";
import { type ReactNode, useEffect, useMemo, useRef, useState } from "react";
import { useLocation } from "wouter";
import { baseName, chatPath, formatUsage, forUser, providerOf } from "../format.ts";
import { CopyAction, withCode } from "../shell/controls.tsx";
import { Empty, Page, SignInFirst } from "../shell/page.tsx";
import { type ChatActions, ChatContext } from "../transcript/context.ts";
import { Transcript } from "../transcript/transcript.tsx";
import { useWorkspace } from "../workspace.tsx";
import { type Choice, choiceIn, configOf } from "./choice.ts";
import { Composer } from "./composer.tsx";
import { Grants } from "./grants.tsx";
import { Preview, usePreview } from "./preview.tsx";
import { SkillChips } from "./skill-chips.tsx";

/** Resolves a deep link, whose `sessionId` is a conversation's or one of the agent's own. */
export function OpenedChat({ agentId, sessionId }: { agentId: string; sessionId: string }): ReactNode {
  const { data, error } = useResource(sessionId, (client) => client.sessions.open(agentId, sessionId));
  const [, navigate] = useLocation();
  const isAlias = data !== undefined && data.id !== sessionId;
  useEffect(() => {
    if (isAlias) navigate(chatPath(agentId, data.id), { replace: true });
  }, [isAlias, agentId, data, navigate]);
  if (data && !isAlias) return <Chat opened={data} />;
  return (
    <Page title="Conversation">
      {error && <Empty title="This conversation cannot be opened">{withCode(forUser(error.message))}</Empty>}
    </Page>
  );
}

function Chat({ opened }: { opened: ConversationSummary }): ReactNode {
  const { id, cwd } = opened;
  const client = useClient();
  const { info, attempt } = useWorkspace();
  const [, navigate] = useLocation();
  const { state, conversation = opened, running, connection, error, ...chat } = useConversation(id);
  const preview = usePreview(state, cwd);
  const [skills, setSkills] = useState({});
  const [chosen, setChosen] = useState<Choice>();
  const stored = conversation.config.model
    ? conversation.config
    : { ...state.turns.at(-1)?.options, model: conversation.model };
  const choice = chosen ?? { ...choiceIn(stored), readOnly: state.turns.at(-1)?.options.readOnly };
  const saved = useRef<Promise<unknown>>(undefined);

  /** In order, and before the next message, since the gateway lays a message's options over the saved ones. */
  function save(change: () => Promise<unknown>): void {
    saved.current = attempt(Promise.resolve(saved.current).then(change));
  }

  function choose(next: Choice): void {
    setChosen(next);
    save(() => chat.configure(configOf(next)));
  }

  function chooseSkills(next: Record<string, boolean>): void {
    setSkills(next);
    save(() => client.request("/api/workspace/skills", { body: { conversationId: id, skills: next } }));
  }

  async function send(input: Input): Promise<unknown> {
    await saved.current;
    const start = (): Promise<unknown> => chat.send(input, { ...configOf(choice), readOnly: choice.readOnly });
    // A message that steers runs under its turn's rules, so a read-only one waits behind a turn that may write.
    const mayWrite = state.turns.some(({ endedAt, options }) => endedAt === undefined && !options.readOnly);
    if (!running || (choice.readOnly && mayWrite)) return start();
    return chat
      .steer(input)
      .catch((failure) => (isTurnwiseError(failure, "turn-ended") ? start() : Promise.reject(failure)));
  }

  const { model, mode, effort, tools, readOnly } = choice;
  const { title = "Untitled" } = conversation;
  const actions = useMemo(
    (): ChatActions => ({
      id,
      cwd,
      preview: preview.open,
      async resend(turn, text) {
        const options = { ...configOf({ model, mode, effort, tools }), ...(readOnly && { readOnly }), text };
        const { conversationId } = await client.resend(id, turn, options);
        navigate(chatPath(model, conversationId));
        // The sidebar would otherwise show two of one name.
        await client.conversations.rename(conversationId, `Branch: ${title.replace(/^Branch: /, "").slice(0, 150)}`);
      },
    }),
    [id, cwd, title, preview.open, client, navigate, model, mode, effort, tools, readOnly],
  );

  if (connection === "refused") {
    return (
      <Page title="Conversation">
        {error?.code === "unauthorized" ? (
          <SignInFirst />
        ) : (
          <Empty title="This conversation is gone">{error?.message}</Empty>
        )}
      </Page>
    );
  }
  return (
    <ChatContext value={actions}>
      <Page
        title={title}
        conversationId={id}
        detail={
          cwd && (
            <span title={cwd}>
              <Folder /> {baseName(cwd)}
            </span>
          )
        }
        actions={
          <>
            {connection === "reconnecting" && <Badge color="gray">Reconnecting…</Badge>}
            <span className="bar-usage" title="Tokens and cost of this conversation">
              {formatUsage(state.usage)}
            </span>
            <Grants conversationId={id} />
            <CopyAction
              label="Copy link"
              icon={<Link2 />}
              text={() => location.origin + chatPath(conversation.model, id)}
            />
          </>
        }
        aside={preview.file && <Preview key={preview.file.path} {...preview.file} onClose={preview.close} />}
      >
        {providerOf(model ?? "") === info.tour.id && <p className="banner">{info.tour.label}</p>}
        <Transcript state={state} />
        <Composer
          draftId={id}
          choice={choice}
          onChoose={choose}
          onSend={send}
          onStop={running ? chat.cancel : undefined}
          openRequests={state.requests.length}
        >
          <SkillChips scope={{ conversationId: id }} chosen={skills} onChange={chooseSkills} />
        </Composer>
      </Page>
    </ChatContext>
  );
}
