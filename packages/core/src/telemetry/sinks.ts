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
export async function langfuseSink(url: string, keys: string, log: (line: string) => void): Promise<Sink> {
  const { BasicTracerProvider, BatchSpanProcessor } = await import("@opentelemetry/sdk-trace-base");
  const { createOtlpHttpExportDelegate, httpAgentFactoryFromOptions } = await import(
    "@opentelemetry/otlp-exporter-base/node-http"
  );
  const { JsonTraceSerializer, TraceExporterMetricsHelper } = await import("@opentelemetry/otlp-transformer");
  const { resourceFromAttributes } = await import("@opentelemetry/resources");
  // The ready-made exporter would add OTEL_EXPORTER_OTLP_HEADERS, which hold another vendor's key.
  const settings = {
    url: `${url.replace(/\/+$/, "")}/api/public/otel/v1/traces`,
    headers: async () => ({
      Authorization: `Basic ${Buffer.from(keys).toString("base64")}`,
      "Content-Type": "application/json",
      "x-langfuse-ingestion-version": "4",
    }),
    agentFactory: httpAgentFactoryFromOptions({ keepAlive: false }),
    compression: "none",
    concurrencyLimit: 30,
    timeoutMillis: 10_000,
  } as const;
  const exporter = createOtlpHttpExportDelegate(
    settings,
    JsonTraceSerializer,
    "langfuse",
    TraceExporterMetricsHelper,
    undefined,
  );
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
