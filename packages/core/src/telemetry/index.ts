import type { Tracer } from "@opentelemetry/api";
import { isDelta, isTurnEnd, type TurnwiseEvent } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Plugin, PluginHost } from "@turnwise/transcript/plugin";
import { langfuseSink, logSink, type Sink, tracerSink } from "./sinks.ts";
import { spanOfTurn } from "./spans.ts";

/** Up to this many events are cheaper to read than to skip. */
const NEAR = 20;

/** Spans go to one place: `tracer`, or else Langfuse if both of its keys are set, or else `log`. */
export interface TelemetryOptions {
  /** Your own OpenTelemetry tracer. It takes the place of Langfuse and of log lines. */
  tracer?: Tracer;
  /** Also record messages, arguments and results, as they were stored. Default false. */
  content?: boolean;
  /** Where `LANGFUSE_PUBLIC_KEY`, `LANGFUSE_SECRET_KEY` and `LANGFUSE_BASE_URL` are read. Default `process.env`. */
  env?: Record<string, string | undefined>;
  /** Gets one line of JSON per span when there is neither tracer nor Langfuse, and one when Langfuse refuses spans. Default: writes to stderr. */
  log?(line: string): void;
}

/** Spans for turns, model calls and tools. They are made from the log when a turn ends, so one that moved between processes is whole. */
export function telemetry(options: TelemetryOptions = {}): Plugin {
  checkOptionNames("telemetry()", options, { tracer: true, content: true, env: true, log: true });
  let store: PluginHost["store"];
  let sink: Promise<Sink> | undefined;
  return {
    name: "telemetry",
    setup(host) {
      store = host.store;
    },
    async event(end) {
      if (!isTurnEnd(end)) return;
      const [events, conversation] = await Promise.all([
        eventsOfTurn(store, end),
        store.get(end.conversationId, { lists: false }),
      ]);
      if (events.at(-1)?.seq !== end.seq) return;
      sink ??= openSink(options);
      (await sink).write(spanOfTurn(events, { owner: conversation?.owner, content: options.content ?? false }));
    },
    close: async () => (await sink)?.close?.(),
  };
}

async function eventsOfTurn(
  store: PluginHost["store"],
  { conversationId, turnId, seq }: TurnwiseEvent,
): Promise<TurnwiseEvent[]> {
  const find = async (type: "turn.queued" | "turn.started"): Promise<TurnwiseEvent | undefined> =>
    (await store.scan({ types: [type], conversationId, turnId, limit: 1 })).items[0];
  const queued = await find("turn.queued");
  if (!queued) return [];
  // While it waited in the queue, the log had only other turns' work.
  const from = seq - queued.seq <= NEAR ? queued.seq + 1 : ((await find("turn.started"))?.seq ?? seq);
  const events = await store.read(conversationId, { after: from - 1, limit: seq - from + 1 });
  return [queued, ...events.filter((event) => event.turnId === turnId && event.seq <= seq && !isDelta(event))];
}

async function openSink({
  tracer,
  env = process.env,
  log = (line) => void process.stderr.write(`${line}\n`),
}: TelemetryOptions): Promise<Sink> {
  const { LANGFUSE_PUBLIC_KEY: publicKey, LANGFUSE_SECRET_KEY: secretKey } = env;
  const baseURL = env.LANGFUSE_BASE_URL || env.LANGFUSE_HOST || "https://cloud.langfuse.com";
  if (tracer) return tracerSink(tracer);
  return publicKey && secretKey ? langfuseSink(baseURL, `${publicKey}:${secretKey}`, log) : logSink(log);
}
