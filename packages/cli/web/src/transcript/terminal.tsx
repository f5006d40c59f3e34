import { Button, Dialog, Flex } from "@radix-ui/themes";
import { useClient } from "@turnwise/react";
import type { ResumeCommand } from "@turnwise/transcript/reports";
import { SquareTerminal } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { useAction } from "../actions.ts";
import { providerOf } from "../format.ts";
import { CopyAction } from "../shell/controls.tsx";
import { useWorkspace } from "../workspace.tsx";
import { useChat } from "./context.ts";
import { Verbatim } from "./prose.tsx";

/** An idle conversation with an agent can go on in that agent's own terminal, and come back. */
export function Terminal({ model }: { model: string }): ReactNode {
  const agent = useWorkspace().providers?.find(({ id }) => id === providerOf(model));
  return agent?.hasSessions && <HandOver />;
}

function HandOver(): ReactNode {
  const client = useClient();
  const { id } = useChat();
  const { nameOf } = useWorkspace();
  const [resume, setResume] = useState<ResumeCommand>();
  const button = useRef<HTMLButtonElement>(null);
  const handOver = useAction(async () => setResume(await client.sessions.resumeCommand(id)));
  const sync = useAction(() => client.sessions.sync(id));
  useEffect(() => {
    const onFocus = (): void => void sync.run();
    addEventListener("focus", onFocus);
    return () => removeEventListener("focus", onFocus);
  });
  return (
    <>
      <Button ref={button} size="1" variant="ghost" color="gray" className="quiet" onClick={() => handOver.run()}>
        <SquareTerminal /> Go on in a terminal
      </Button>
      {resume && (
        <Dialog.Root open onOpenChange={() => setResume(undefined)}>
          <Dialog.Content maxWidth="560px" onCloseAutoFocus={() => button.current?.focus()}>
            <Dialog.Title size="4">Go on in a terminal</Dialog.Title>
            <Dialog.Description size="2" color="gray" mb="3" className="grant">
              Run this in <code>{resume.cwd}</code>. What you do there shows here when you come back.
              {resume.behind &&
                ` That session lacks the latest turns: send ${nameOf(resume.provider)} a message here first.`}
            </Dialog.Description>
            <Verbatim whole text={resume.command} />
            <Flex gap="3" mt="3" justify="end" align="center">
              <CopyAction label="Copy command" text={() => resume.command} />
              <Dialog.Close>
                <Button variant="soft" color="gray" highContrast>
                  Close
                </Button>
              </Dialog.Close>
            </Flex>
          </Dialog.Content>
        </Dialog.Root>
      )}
    </>
  );
}
