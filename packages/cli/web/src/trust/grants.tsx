import { Button, Flex } from "@radix-ui/themes";
import { useClient, useResource } from "@turnwise/react";
import type { ReactNode } from "react";
import { useAction } from "../actions.ts";
import { revealed } from "../format.ts";
import { Loaded, Problem } from "../shell/problem.tsx";

/** What "Always allow" has allowed in a conversation, each with a way to take it back. */
export function GrantList({ conversationId }: { conversationId: string }): ReactNode {
  const client = useClient();
  const grants = useResource(conversationId, () => client.grants.list(conversationId));
  const revoke = useAction((id: string) => client.grants.revoke(conversationId, id).then(grants.refresh), {
    inline: true,
  });
  const { data, error } = grants;
  if (!data || error) return <Loaded resource={grants} name="The list" waiting={<p className="hint">Looking…</p>} />;
  if (data.length === 0) return <p className="hint">Nothing is always allowed in this conversation.</p>;
  return (
    <Flex direction="column" gap="2">
      <b>Always allowed in this conversation</b>
      <Problem {...revoke} />
      {data.map(({ id, effect, match, pattern }) => (
        <Flex key={id} gap="3" align="center">
          <div className="grow grant">
            <code>{revealed(match)}</code>
            <p className="hint">{pattern ? `Any ${effect} that matches` : `This ${effect} only`}</p>
          </div>
          <Button
            size="1"
            variant="soft"
            color="gray"
            highContrast
            aria-label={`Revoke ${match}`}
            onClick={() => revoke.run(id)}
          >
            Revoke
          </Button>
        </Flex>
      ))}
    </Flex>
  );
}
