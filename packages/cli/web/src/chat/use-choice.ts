import { type ConversationSummary, useClient } from "@turnwise/react";
import type { ConversationState } from "@turnwise/transcript";
import { useEffect, useRef, useState } from "react";
import type { SwitchedOff } from "../../../src/workspace/api.ts";
import { readDraft, useDraft } from "../drafts.ts";
import { failureOf, sentencesOf } from "../plain-words.ts";
import { useWorkspace } from "../workspace.tsx";
import { type Choice, choiceIn, savedConfigOf } from "./choice.ts";

interface Choosing {
  choice: Choice;
  choose(choice: Choice): void;
  /** Skills that were switched and are not yet saved. */
  skills: Record<string, boolean>;
  chooseSkills(skills: Record<string, boolean>): void;
  /** Tools that were switched and are not yet saved. */
  off?: SwitchedOff;
  switchOff(off: SwitchedOff): void;
  /** Resolves once the server has every choice. Await it before a message, whose options are laid over the saved ones. */
  save(): Promise<void>;
}

/** What a conversation's next turn uses. A choice is a draft until the server has it, so every tab shows the same. */
export function useChoice({ id, config, model }: ConversationSummary, { turns }: ConversationState): Choosing {
  const client = useClient();
  const { tell } = useWorkspace();
  const [chosen, setChosen] = useDraft<Choice>(`${id}/choice`);
  const [skills = {}, setSkills] = useDraft<Record<string, boolean>>(`${id}/skills`);
  const [off, setOff] = useDraft<SwitchedOff>(`${id}/off`);
  const saving = useRef<Promise<unknown>>(undefined);
  const [saves, setSaves] = useState(0);
  const last = turns.at(-1)?.options;
  const stored: Choice = {
    ...choiceIn(config.model ? config : { ...last, model: model ?? last?.model }),
    trust: config.trust ?? (last?.readOnly ? "read-only" : "ask"),
  };
  const isStored = chosen !== undefined && config.model !== undefined && isSame(chosen, stored);
  useEffect(() => {
    if (isStored && saves === 0) setChosen(undefined);
  }, [isStored, saves, setChosen]);

  function save(): Promise<void> {
    setSaves((count) => count + 1);
    const saved = Promise.resolve(saving.current).then(async () => {
      // Configuring a conversation that was deleted elsewhere would make it again, and so would a message.
      await client.conversations.get(id);
      const [choice, switched] = [readDraft<Choice>(`${id}/choice`), readDraft<object>(`${id}/skills`)];
      if (choice) await client.configure(id, savedConfigOf(choice));
      const off = readDraft<SwitchedOff>(`${id}/off`);
      if (off) await client.request("/api/workspace/choices", { body: { conversationId: id, off } });
      setOff((now) => (JSON.stringify(now) === JSON.stringify(off) ? undefined : now));
      if (!switched) return;
      await client.request("/api/workspace/skills", { body: { conversationId: id, skills: switched } });
      setSkills((now) => (JSON.stringify(now) === JSON.stringify(switched) ? undefined : now));
    });
    saving.current = saved.catch(() => undefined).then(() => setSaves((count) => count - 1));
    return saved;
  }

  function saveSoon(): void {
    function retry(): void {
      tell(undefined);
      saveSoon();
    }
    save().catch((thrown) => tell({ text: sentencesOf(failureOf(thrown)), tone: "failure", retry }));
  }

  return {
    choice: chosen ?? stored,
    skills,
    save,
    choose(next) {
      setChosen(next);
      saveSoon();
    },
    off,
    switchOff(next) {
      setOff(next);
      saveSoon();
    },
    chooseSkills(next) {
      setSkills(next);
      saveSoon();
    },
  };
}

function isSame(a: Choice, b: Choice): boolean {
  return JSON.stringify(savedConfigOf(a)) === JSON.stringify(savedConfigOf(b));
}
