import { Button, Popover, Progress } from "@radix-ui/themes";
import { useClient, useResource } from "@turnwise/react";
import type { Budget, ConversationState, Usage } from "@turnwise/transcript";
import type { UsageLimit } from "@turnwise/transcript/provider";
import type { ReactNode } from "react";
import type { Spending } from "../../../src/workspace/api.ts";
import { useAction } from "../actions.ts";
import { counted, formatCost, formatMoment, formatTokens, formatUsage, joined, providerOf } from "../format.ts";
import { keepMovedFocus } from "../shell/controls.tsx";
import { Loaded } from "../shell/problem.tsx";

const HOUR_MS = 3_600_000;

interface MeterProps {
  conversationId: string;
  state: ConversationState;
  model?: string;
  running: boolean;
}

/** What a conversation has cost, how full its context is, and how much of the agent's subscription is used. */
export function Meter({
  conversationId,
  state: { usage, context, turns },
  model = "",
  running,
}: MeterProps): ReactNode {
  const client = useClient();
  const provider = providerOf(model);
  // An agent reports its limits while it works, and asking it may start its program.
  const reported = useResource(`${provider} ${turns.findLast(({ endedAt }) => endedAt)?.id}`, async () => ({
    provider,
    limits: await client.request<UsageLimit[]>("/api/workspace/subscription", { query: { provider } }),
  }));
  const compact = useAction(() => client.compact(conversationId));
  const limits = (reported.data?.provider === provider ? reported.data.limits : []).filter(
    ({ resetsAt }) => resetsAt === undefined || resetsAt > Date.now(),
  );
  const used = limits.flatMap(({ usedPercent }) => usedPercent ?? []);
  const full = context?.window ? Math.round((100 * context.tokens) / context.window) : undefined;
  const summary = joined([
    usage.costUsd !== undefined && formatCost(usage.costUsd),
    context && (full === undefined ? `${formatTokens(context.tokens)} tokens in context` : `${full}% of context`),
    used.length > 0 && `${Math.round(Math.max(...used))}% of plan`,
  ]);
  return (
    <Popover.Root>
      <Popover.Trigger>
        <Button
          type="button"
          variant="ghost"
          color="gray"
          className="quiet meter"
          aria-label={`Usage: ${summary || "none yet"}`}
        >
          {summary || "Usage"}
        </Button>
      </Popover.Trigger>
      <Popover.Content
        // It may have to scroll, and hold no button.
        tabIndex={0}
        onCloseAutoFocus={keepMovedFocus}
        className="sections"
        width="320px"
        maxWidth="92vw"
        side="top"
        align="end"
        aria-label="Usage"
      >
        <Allowances conversationId={conversationId} usage={usage} />
        <Gauge title="This conversation" detail={formatUsage(usage) || "Nothing was reported."} />
        {context && (
          <Gauge
            title="Context"
            percent={full}
            detail={`${formatTokens(context.tokens)}${context.window ? ` of ${formatTokens(context.window)}` : ""} tokens`}
          >
            <Button size="1" variant="soft" color="gray" highContrast disabled={running} onClick={() => compact.run()}>
              Compact
            </Button>
          </Gauge>
        )}
        <Loaded resource={reported} name="The subscription’s limits" />
        {limits.map(({ windowMs, usedPercent, resetsAt }) => (
          <Gauge
            key={`${windowMs} ${resetsAt}`}
            title={joined(["Subscription", windowMs !== undefined && lengthOf(windowMs)])}
            percent={usedPercent}
            detail={joined([
              usedPercent !== undefined && `${Math.round(usedPercent)}% used`,
              resetsAt !== undefined && `resets ${formatMoment(resetsAt)}`,
            ])}
          />
        ))}
      </Popover.Content>
    </Popover.Root>
  );
}

/**
 * How much of the budget and of each limit is used. Adding that up reads the store, so it waits until the list opens.
 * It comes first because the list grows upwards, and nothing then moves under the pointer.
 */
function Allowances({ conversationId, usage }: { conversationId: string; usage: Usage }): ReactNode {
  const spending = useResource(`${conversationId} ${JSON.stringify(usage)}`, (client) =>
    client.request<Spending>("/api/workspace/spending", { query: { conversationId } }),
  );
  return (
    <Loaded resource={spending} name="The budget and limits">
      {({ budget, limits }) => (
        <>
          {budget && <Allowance title="Budget" most={budget} used={usage} />}
          {limits.map(({ windowMs, used, ...most }) => (
            <Allowance
              key={JSON.stringify([windowMs, most])}
              title={`All conversations · last ${lengthOf(windowMs)}`}
              most={most}
              used={used}
            />
          ))}
        </>
      )}
    </Loaded>
  );
}

/** The bar shows the figure that is nearest to its limit. */
function Allowance({ title, most, used }: { title: string; most: Budget; used: Usage }): ReactNode {
  const tokens = (used.inputTokens ?? 0) + (used.outputTokens ?? 0);
  const figures = [
    { spent: used.costUsd ?? 0, limit: most.costUsd, format: formatCost, unit: "" },
    { spent: tokens, limit: most.tokens, format: formatTokens, unit: " tokens" },
  ].flatMap(({ spent, limit, format, unit }) =>
    limit === undefined
      ? []
      : { share: spent < limit ? spent / limit : 1, text: `${format(spent)} of ${format(limit)}${unit}` },
  );
  if (figures.length === 0) return null;
  const percent = 100 * Math.max(...figures.map(({ share }) => share));
  return <Gauge title={title} percent={percent} detail={joined(figures.map(({ text }) => text))} />;
}

function Gauge(props: { title: string; detail: string; percent?: number; children?: ReactNode }): ReactNode {
  const { title, detail, percent, children } = props;
  return (
    <section>
      <div className="change-row">
        <b className="grow">{title}</b>
        {children}
      </div>
      {percent !== undefined && <Progress aria-label={title} value={Math.min(percent, 100)} />}
      <p className="hint">{detail}</p>
    </section>
  );
}

function lengthOf(windowMs: number): string {
  const hours = Math.round((10 * windowMs) / HOUR_MS) / 10;
  return hours < 48 ? counted(hours, "hour") : counted(Math.round(hours / 24), "day");
}
