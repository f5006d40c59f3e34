import { Button, Heading, Text } from "@radix-ui/themes";
import { useClient, useResource } from "@turnwise/react";
import { Play } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { useLocation } from "wouter";
import type { KeysInfo, SwitchedOff } from "../../../src/workspace/api.ts";
import { useAction } from "../actions.ts";
import { type Place, PlacePicker } from "../changes/place-picker.tsx";
import { startComparison } from "../changes/start-comparison.ts";
import { useDraft } from "../drafts.ts";
import { chatPath, providerOf } from "../format.ts";
import { usePreference } from "../preferences.ts";
import { Page, Sheet } from "../shell/page.tsx";
import { Loaded } from "../shell/problem.tsx";
import { ToolSwitches } from "../trust/tool-switches.tsx";
import { TrustControl } from "../trust/trust-control.tsx";
import { Providers } from "../views/providers.tsx";
import { useWorkspace } from "../workspace.tsx";
import { type Choice, configOf, firstUsable, savedConfigOf } from "./choice.ts";
import { Composer } from "./composer.tsx";
import { FolderPicker } from "./folder-picker.tsx";
import { type Message, useMessageDraft } from "./message-draft.ts";
import { expansionOf, inputOf, whenAccepted } from "./sending.ts";
import { SkillChips } from "./skill-chips.tsx";

/** What is chosen beside the message of a new conversation. */
interface Setup {
  choice?: Choice;
  cwd?: string;
  skills?: Record<string, boolean>;
  off?: SwitchedOff;
  place?: Place;
}

export function NewChat(): ReactNode {
  const { providers, info } = useWorkspace();
  const real = providers?.filter(({ id }) => id !== info.tour.id);
  const [lastModel] = usePreference("model");
  const wanted = [info.model, lastModel];
  const keys = useResource("keys", (client) => client.request<KeysInfo>("/api/workspace/keys"));
  const model = real && keys.data ? firstUsable(real, wanted, keys.data.keys) : wanted.find(Boolean);
  if (real?.every(({ available, pending }) => !available && !pending))
    return (
      <Page title="New conversation">
        <NothingFound />
      </Page>
    );
  return (
    <Page title="New conversation">
      <Loaded resource={keys} name="Your keys" />
      <Start model={model} />
    </Page>
  );
}

function Start({ model }: { model: string | undefined }): ReactNode {
  const client = useClient();
  const { info, providers = [] } = useWorkspace();
  const [, navigate] = useLocation();
  const [, rememberModel] = usePreference("model");
  const draft = useMessageDraft("new");
  const [setup = {}, setSetup] = useDraft<Setup>("new/setup");
  const { skills = {}, off, place = { kind: "folder" } } = setup;
  const { trust = "ask" } = setup.choice ?? {};
  const choice = { tools: true, ...setup.choice, model: setup.choice?.model ?? model };
  const agent = info.agents.find(({ id }) => id === providerOf(choice.model ?? ""));
  const cwd = setup.cwd ?? agent?.cwd ?? info.projects[0]?.path ?? "";

  // A provider that answers late may come first, and must not take over a message that is being written.
  const mustPin =
    draft.text !== "" &&
    setup.choice?.model === undefined &&
    providers.some(({ pending }) => pending) &&
    providers.some(({ id, available }) => available && id === providerOf(model ?? ""));
  useEffect(() => {
    if (mustPin) setSetup({ ...setup, choice });
  });

  function choose(changes: Setup): void {
    setSetup({ ...setup, ...changes });
    draft.change({});
  }

  /** These choices are kept on the conversation, so it has to exist before its first turn. */
  async function prepare(conversationId: string, saved: Choice): Promise<void> {
    if (place.kind === "copy") await client.request("/api/workspace/copy", { body: { conversationId, cwd } });
    await client.configure(conversationId, { ...savedConfigOf(saved), cwd });
    await client.request("/api/workspace/skills", { body: { conversationId, skills } });
    await client.request("/api/workspace/choices", { body: { conversationId, off } });
  }

  async function start(id: string, message: Message): Promise<void> {
    if (place.kind === "copy" || trust !== "ask" || off || Object.keys(skills).length > 0) await prepare(id, choice);
    const options = { ...configOf(choice), ...expansionOf(message.text), cwd, key: message.key };
    await whenAccepted(client, await client.send(id, await inputOf(message), options), () => {
      draft.change({});
      return client.conversations.delete(id);
    });
  }

  function compare(id: string, message: Message): Promise<void> {
    const create = (shared: Choice): Promise<void> => prepare(id, shared);
    return startComparison(client, message, { ...place, choice, create, onRefused: () => draft.change({}) });
  }

  async function send(message: Message): Promise<void> {
    // The conversation is named by the key too, so that a second try finds the first one's.
    const id = message.key;
    await (place.kind === "compare" ? compare : start)(id, message);
    if (choice.model) rememberModel(choice.model);
    setSetup(undefined);
    if (location.pathname === "/") navigate(chatPath(choice.model, id));
  }

  return (
    <div className="start">
      <div className="column">
        <Heading as="h2" size="7" weight="medium">
          What shall we work on?
        </Heading>
        <Text as="p" color="gray" mt="2">
          Start with any agent or model, and hand over to another whenever you like.
        </Text>
      </div>
      <Composer scope={{ cwd }} draft={draft} choice={choice} onChoose={(choice) => choose({ choice })} onSend={send}>
        <FolderPicker folder={cwd} onChange={(cwd) => choose({ cwd })} />
        <PlacePicker place={place} model={choice.model} onChange={(place) => choose({ place })} />
        <TrustControl cwd={cwd} trust={trust} onChange={(trust) => choose({ choice: { ...choice, trust } })} />
        <ToolSwitches
          isOn={choice.tools}
          onSwitchAll={(tools) => choose({ choice: { ...choice, tools } })}
          off={off}
          onChange={(off) => choose({ off })}
        />
        <SkillChips scope={{ cwd }} chosen={skills} onChange={(skills) => choose({ skills })} />
      </Composer>
    </div>
  );
}

function NothingFound(): ReactNode {
  const client = useClient();
  const { info } = useWorkspace();
  const [, navigate] = useLocation();
  const tour = useAction(async (_, key) => {
    const { id: model, prompt, folder: cwd } = info.tour;
    await client.request("/api/workspace/tour", { method: "POST" });
    navigate(chatPath(model, (await client.send(key, prompt, { model, cwd, key })).conversationId));
  });
  return (
    <Sheet>
      <section>
        <Heading as="h2" size="7" weight="medium" mt="5">
          No agent or model was found
        </Heading>
        <Text as="p" color="gray" mt="2" mb="4">
          Connect one below, or look around first. {info.tour.label}
        </Text>
        <Button size="3" loading={tour.busy} onClick={() => tour.run()}>
          <Play /> Take the offline tour
        </Button>
      </section>
      <Providers />
    </Sheet>
  );
}
