import type { Context, Tracer } from "@opentelemetry/api";
import type { SpanExporter } from "@opentelemetry/sdk-trace-base";
import type { SpanData } from "./spans.ts";

export interface Sink {
  write(span: SpanData): void;
  close?(): Promise<void>;
}

export function logSink(log: (line: string) => void): Sink {
  const write = (
    { name, start, end, attributes, children }: SpanData,
    turnId = attributes["turnwise.turn.id"],
    parent?: string,
  ): void => {
    for (const child of children) write(child, turnId, name);
    log(
      JSON.stringify({
        time: new Date(start).toISOString(),
        name,
        parent,
        durationMs: end - start,
        "turnwise.turn.id": turnId,
        ...attributes,
      }),
    );
  };
  return { write };
}

export async function tracerSink(tracer: Tracer): Promise<Sink> {
  const { ROOT_CONTEXT, SpanKind, SpanStatusCode, trace } = await import("@opentelemetry/api");
  const write = ({ name, start, end, attributes, children }: SpanData, parent: Context = ROOT_CONTEXT): void => {
    const kind = attributes["gen_ai.operation.name"] === "chat" ? SpanKind.CLIENT : SpanKind.INTERNAL;
    const span = tracer.startSpan(name, { kind, attributes, startTime: new Date(start) }, parent);
    if (attributes["error.type"]) span.setStatus({ code: SpanStatusCode.ERROR });
    for (const child of children) write(child, trace.setSpan(parent, span));
    span.end(new Date(end));
  };
  return { write };
}

/** A tracer provider of our own, which is never registered globally. */
export async function langfuseSink({
  baseURL,
  publicKey,
  secretKey,
  log,
}: {
  baseURL: string;
  publicKey: string;
  secretKey: string;
  log(line: string): void;
}): Promise<Sink> {
  const [{ BasicTracerProvider, BatchSpanProcessor }, { OTLPTraceExporter }, { resourceFromAttributes }] =
    await Promise.all([
      import("@opentelemetry/sdk-trace-base"),
      import("@opentelemetry/exporter-trace-otlp-http"),
      import("@opentelemetry/resources"),
    ]);
  const exporter = new OTLPTraceExporter({
    url: `${baseURL.replace(/\/+$/, "")}/api/public/otel/v1/traces`,
    headers: {
      Authorization: `Basic ${Buffer.from(`${publicKey}:${secretKey}`).toString("base64")}`,
      "x-langfuse-ingestion-version": "4",
    },
    keepAlive: false,
  });
  // The SDK tells only its global logger of a failure, so a wrong key would lose every trace in silence.
  const reporting: SpanExporter = {
    export: (spans, done) =>
      exporter.export(spans, ({ error }) => {
        done({ code: 0 });
        const message = `Langfuse did not take ${spans.length} spans: ${error?.message}. Check the LANGFUSE_ variables.`;
        if (error) log(JSON.stringify({ time: new Date().toISOString(), name: "export failed", message }));
      }),
    shutdown: () => exporter.shutdown(),
  };
  const provider = new BasicTracerProvider({
    resource: resourceFromAttributes({ "service.name": "turnwise" }),
    spanProcessors: [new BatchSpanProcessor(reporting)],
  });
  return { ...(await tracerSink(provider.getTracer("turnwise"))), close: () => provider.shutdown() };
}
