import { Button, Heading, Text } from "@radix-ui/themes";
import { type Input, useClient, useResource } from "@turnwise/react";
import { Play } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useLocation } from "wouter";
import type { KeysInfo } from "../../../src/workspace/api.ts";
import { chatPath, providerOf } from "../format.ts";
import { usePreference } from "../preferences.ts";
import { Page, Sheet } from "../shell/page.tsx";
import { Providers } from "../views/providers.tsx";
import { useWorkspace } from "../workspace.tsx";
import { type Choice, configOf, firstUsable } from "./choice.ts";
import { Composer } from "./composer.tsx";
import { FolderPicker } from "./folder-picker.tsx";
import { SkillChips } from "./skill-chips.tsx";

export function NewChat(): ReactNode {
  const { providers, info } = useWorkspace();
  const real = providers?.filter(({ id }) => id !== info.tour.id);
  const [lastModel] = usePreference("model");
  const wanted = [info.model, lastModel];
  const keys = useResource("keys", (client) => client.request<KeysInfo>("/api/workspace/keys")).data?.keys;
  const model = real && keys ? firstUsable(real, wanted, keys) : wanted.find(Boolean);
  const foundNothing = real?.every(({ available }) => !available);
  return <Page title="New conversation">{foundNothing ? <NothingFound /> : <Start model={model} />}</Page>;
}

function Start({ model }: { model: string | undefined }): ReactNode {
  const client = useClient();
  const { info } = useWorkspace();
  const [, navigate] = useLocation();
  const [, rememberModel] = usePreference("model");
  const [chosen, setChosen] = useState<Choice>({ tools: true });
  const [chosenFolder, setCwd] = useState<string>();
  const [skills, setSkills] = useState({});
  const choice = { ...chosen, model: chosen.model ?? model };
  const agent = info.agents.find(({ id }) => id === providerOf(choice.model ?? ""));
  const cwd = chosenFolder ?? agent?.cwd ?? info.projects[0]?.path ?? "";

  async function send(input: Input): Promise<void> {
    const config = { ...configOf(choice), cwd };
    let id: string | undefined;
    if (Object.keys(skills).length > 0) {
      // Skills are kept on the conversation, so it has to exist before its first turn.
      id = crypto.getRandomValues(new Uint32Array(4)).join("");
      await client.configure(id, config);
      await client.request("/api/workspace/skills", { body: { conversationId: id, skills } });
    }
    const { conversationId } = await client.send(id, input, { ...config, readOnly: choice.readOnly });
    if (choice.model) rememberModel(choice.model);
    navigate(chatPath(choice.model, conversationId));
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
      <Composer draftId="new" choice={choice} onChoose={setChosen} onSend={send}>
        <FolderPicker folder={cwd} onChange={setCwd} />
        <SkillChips scope={{ cwd }} chosen={skills} onChange={setSkills} />
      </Composer>
    </div>
  );
}

function NothingFound(): ReactNode {
  const client = useClient();
  const { info, attempt } = useWorkspace();
  const [, navigate] = useLocation();
  async function startTour(): Promise<void> {
    const { id: model, prompt, folder: cwd } = info.tour;
    await client.request("/api/workspace/tour", { method: "POST" });
    navigate(chatPath(model, (await client.send(undefined, prompt, { model, cwd })).conversationId));
  }
  return (
    <Sheet>
      <section>
        <Heading as="h2" size="7" weight="medium" mt="5">
          No agent or model was found
        </Heading>
        <Text as="p" color="gray" mt="2" mb="4">
          Connect one below, or look around first. {info.tour.label}
        </Text>
        <Button size="3" onClick={() => attempt(startTour())}>
          <Play /> Take the offline tour
        </Button>
      </section>
      <Providers />
    </Sheet>
  );
}
