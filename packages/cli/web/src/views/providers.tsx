import { Badge, Button, Flex, Heading, TextField } from "@radix-ui/themes";
import { useClient, useResource } from "@turnwise/react";
import { RefreshCw } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { KeyStatus, KeysInfo } from "../../../src/workspace/api.ts";
import { useAction } from "../actions.ts";
import { counted, joined } from "../format.ts";
import { detailOf } from "../plain-words.ts";
import { withCode } from "../shell/controls.tsx";
import { Loaded } from "../shell/problem.tsx";
import { useWorkspace } from "../workspace.tsx";

/** Each provider, with how to connect it if it is not. */
export function Providers(): ReactNode {
  const client = useClient();
  const { providers, info, resources } = useWorkspace();
  const keys = useResource("keys", (client) => client.request<KeysInfo>("/api/workspace/keys"));
  const check = useAction(async () => {
    keys.refresh();
    await client.providers({ refresh: true, wait: false });
    resources.providers.refresh();
  });
  return (
    <section>
      <Flex justify="between" align="center" mb="2">
        <Heading as="h2" size="3">
          Agents and models
        </Heading>
        <Button
          size="1"
          variant="soft"
          color="gray"
          loading={check.busy || resources.providers.loading}
          aria-label="Check again"
          onClick={() => check.run()}
        >
          <RefreshCw /> Check again
        </Button>
      </Flex>
      <Loaded resource={resources.providers} name="Agents and models" />
      <Loaded resource={keys} name="Your keys" />
      {keys.data?.hasKeyring === false && (
        <p className="hint lead">
          No keyring can be reached on this machine, so keys cannot be saved here. Set them in the environment or in{" "}
          <code>.env.local</code>, and start again.
        </p>
      )}
      <ul className="list">
        {resources.providers.loading && <li className="hint">Looking…</li>}
        {providers
          ?.filter(({ id }) => id !== info.tour.id)
          .toSorted((a, b) => Number(b.available) - Number(a.available))
          .map(({ id, name, available, pending, version, models, ...status }) => {
            const key = keys.data?.keys.find((each) => each.id === id);
            return (
              <li key={id}>
                <Line name={name} isReady={pending ? undefined : available}>
                  {withCode(
                    joined([
                      pending && "Checking…",
                      version,
                      models.length > 0 && counted(models.length, "model"),
                      key?.source && `Key from the ${key.source === "project" ? "project’s .env file" : key.source}`,
                      detailOf(status),
                    ]),
                  )}
                </Line>
                {key && keys.data?.hasKeyring && key.source !== "environment" && (
                  <KeyForm name={name} status={key} onSaved={check.run} />
                )}
              </li>
            );
          })}
        <li>
          <Line name="Another endpoint or ACP agent">
            Add it to <code>{info.files.config}</code>
          </Line>
        </li>
      </ul>
    </section>
  );
}

export function Line({ name, isReady, children }: { name: string; isReady?: boolean; children: ReactNode }): ReactNode {
  return (
    <Flex gap="3" align="start">
      <div className="grow">
        <b>{name}</b>
        <p className="hint">{children}</p>
      </div>
      {isReady !== undefined && (
        <Badge color={isReady ? "green" : "gray"} highContrast={isReady}>
          {isReady ? "Ready" : "Not connected"}
        </Badge>
      )}
    </Flex>
  );
}

function KeyForm({ name, status, onSaved }: { name: string; status: KeyStatus; onSaved(): void }): ReactNode {
  const client = useClient();
  const { tell } = useWorkspace();
  // Not a draft: a key is never kept in the browser.
  const [typed, setTyped] = useState("");
  const save = useAction(async (key: string | undefined) => {
    await client.request("/api/workspace/keys", { body: { id: status.id, key } });
    setTyped("");
    tell({ text: key ? "Saved to the keyring." : "Removed from the keyring.", tone: "done" });
    onSaved();
  });
  return (
    <Flex asChild gap="2" mt="2">
      <form action={() => save.run(typed)} aria-label={`${name} key`}>
        <TextField.Root
          className="grow"
          value={typed}
          onChange={({ target }) => setTyped(target.value)}
          type="password"
          autoComplete="off"
          required
          aria-label={`${name} API key`}
          placeholder={status.source === "keyring" ? "Replace the saved key" : "Paste an API key"}
        />
        <Button variant="soft">Save</Button>
        {status.source === "keyring" && (
          <Button type="button" variant="soft" color="gray" onClick={() => save.run(undefined)}>
            Remove
          </Button>
        )}
      </form>
    </Flex>
  );
}
