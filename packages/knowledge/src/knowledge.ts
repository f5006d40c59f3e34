import { untilAborted } from "@turnwise/tools/gate";
import { type Section, type TurnResult, TurnwiseError } from "@turnwise/transcript";
import { checkOptionNames } from "@turnwise/transcript/options";
import type { Plugin, TurnInfo } from "@turnwise/transcript/plugin";
import { attachmentSection, embedAttachments, filesToText } from "./attachments.ts";
import type { KnowledgeIndex } from "./contract.ts";
import { Documents, MAX_PASSAGES } from "./documents.ts";
import { type Embedder, embedAll } from "./embedder.ts";
import { erase, eraseLateQuotes, findQuotes, finishErasing } from "./erasing.ts";
import { checkCount, failure, uncheckedQuotes } from "./errors.ts";
import { extractRelations, Graph, recallRelations } from "./graph.ts";
import { Memories, recallMemories, remember } from "./memories.ts";
import { allowedFor, eraseDisallowedQuotes } from "./model-limits.ts";
import { Query } from "./query.ts";
import { conversationTag, keyOf, ownedSpace, readableSpaces, replacedSpace, turnTag } from "./scope.ts";
import { dataSection, type Quote, quoteOf } from "./sections.ts";
import { Shelf } from "./shelf.ts";
import { sqliteIndex } from "./sqlite/index.ts";
import { shorten } from "./words.ts";

/** Every feature that calls a model is off until it is given one. */
export interface KnowledgeOptions {
  /** Default: in memory. */
  index?: KnowledgeIndex;
  /** `"provider/model"`, or an embedder in this process. Without one, search goes by keywords. */
  embedder?: string | Embedder;
  /** The shared collections that a turn may read, besides its owner's documents. Default: none. */
  collections?: readonly string[] | ((turn: TurnInfo) => readonly string[] | Promise<readonly string[]>);
  /** Whether a turn may be given passages of the file at this path. Default: yes. */
  mayQuote?(path: string, turn: TurnInfo): boolean | Promise<boolean>;
  /** Turns attached documents into text, which is stored in their place. List this plugin before any that screens content. */
  attachments?: boolean;
  /** Summarizes each document as it is ingested. */
  summaries?: { model: string | string[] };
  /** Notes what the user says of themselves, after each turn. */
  memory?: { model: string | string[] };
  /** Notes entities and their relations, after each turn. */
  graph?: { model: string | string[] };
  /** How many passages a turn gets. Default 5. */
  passages?: number;
  /** The cosine below which a passage counts as unrelated. Default 0.2; the right value depends on the embedder. */
  minSimilarity?: number;
  /** How long a search waits for its query's vector. A turn waits twice this for all retrieval. Default 10,000. */
  timeoutMs?: number;
}

/** The plugin, with what it knows open to the host. */
export interface Knowledge extends Plugin {
  documents: Documents;
  memories: Memories;
  graph: Graph;
  /** Embeds, from its stored text, whatever another model or none has embedded. Resolves to how many that was. */
  reindex(options?: {
    signal?: AbortSignal;
    onProgress?(progress: { done: number; total: number }): void;
  }): Promise<number>;
  /** Closes the index and the embedder. The orchestrator's `close()` calls it. */
  close(): Promise<void>;
}

const EMBEDDED_SPACE = /^(documents|memories|attachments):/;
const NOTED_CHARACTERS = 8000;
/** `close()` and `delete()` wait for the work after a turn, so it must end. */
const AFTER_TURN_MS = 300_000;

/** Documents, attachments, memory and a graph for every turn, on models and agents alike. A failure to recall or to note is a notice. */
export function knowledge(options: KnowledgeOptions = {}): Knowledge {
  checkOptionNames("knowledge()", options, {
    index: true,
    embedder: true,
    collections: true,
    mayQuote: true,
    attachments: true,
    summaries: true,
    memory: true,
    graph: true,
    passages: true,
    minSimilarity: true,
    timeoutMs: true,
  });
  checkOptions(options);
  const { index = sqliteIndex(":memory:"), embedder, minSimilarity = 0.2, timeoutMs = 10_000 } = options;
  const shelf = new Shelf({ index, minSimilarity, timeoutMs }, embedder);
  return {
    name: "knowledge",
    dataPaths: index.dataPaths,
    documents: new Documents(shelf, options.summaries?.model),
    memories: new Memories(shelf),
    graph: new Graph(shelf),
    setup(host) {
      shelf.host = host;
    },
    ...(options.attachments && { content: filesToText }),
    async admit(turn) {
      const work = finishErasing(shelf).then(() => eraseDisallowedQuotes(shelf, turn));
      await untilAborted(AbortSignal.any([turn.signal, AbortSignal.timeout(2 * timeoutMs)]), work).catch(
        async (error) => {
          turn.signal.throwIfAborted();
          const quotes = await findQuotes(shelf.host, { conversationId: turn.conversationId }, () => true);
          if (quotes.length > 0) throw uncheckedQuotes(error);
          turn.notice(failure("Erasing quotes from the history", error));
        },
      );
    },
    event: (event) => event.type === "context.added" && eraseLateQuotes(shelf, event),
    sections: async (sections, turn) => [...sections, ...(await recall(shelf, options, turn))],
    afterTurn: (result, turn) => learn(shelf, options, result, turn),
    async erase({ conversationId, turnIds }) {
      if (turnIds) await erase(shelf, { tags: turnIds.map((id) => turnTag(conversationId, id)) });
      else await erase(shelf, { tags: [conversationTag(conversationId)] }, conversationId);
    },
    async eraseOwner(owner) {
      const spaces = (["documents", "memories", "relations"] as const).map((kind) => ownedSpace(kind, owner));
      await erase(shelf, { spaces: [...spaces, ...spaces.map(replacedSpace)] });
    },
    async reindex({ signal, onProgress } = {}) {
      if (!shelf.vectors) throw misconfigured("There is no embedder to reindex with.", "Set `embedder`.");
      const { label } = await embedAll(shelf.vectors, ["length"], { signal, purpose: "passage" });
      const found = (await index.list({ notEmbeddedBy: label })).filter(({ space }) => EMBEDDED_SPACE.test(space));
      const stale = typeof embedder === "string" ? await allowedFor(shelf, embedder, found) : found;
      return shelf.embedAgain(stale, { signal }, (done) => onProgress?.({ done, total: stale.length }));
    },
    async close() {
      await Promise.all([index.close(), typeof embedder === "object" && embedder.close?.()]);
    },
  };
}

async function recall(shelf: Shelf, options: KnowledgeOptions, turn: TurnInfo): Promise<Section[]> {
  const signal = AbortSignal.any([turn.signal, AbortSignal.timeout(2 * shelf.timeoutMs)]);
  const query = new Query(shelf, messageOf(turn), { turn, signal });
  const attempt = <Item>(what: string, work: Promise<Item[]>): Promise<Item[]> =>
    untilAborted(signal, work).catch((error) => {
      turn.signal.throwIfAborted();
      turn.notice(failure(what, error));
      return [];
    });

  const [passages, memories, relations, attachments] = await Promise.all([
    attempt("Searching the documents", findPassages(options, query, turn)),
    attempt("Recalling memories", recallMemories(shelf, query, turn)),
    options.graph ? attempt("Searching the graph", recallRelations(shelf, query, turn)) : [],
    options.attachments
      ? attachmentSection(shelf, query, turn, (work) => attempt("Searching the attachments", work))
      : [],
  ]);
  for (const notice of query.notices) turn.notice(notice);
  return [
    ...dataSection("documents", passages),
    ...dataSection("memories", [...memories, ...relations]),
    ...attachments,
  ];
}

async function findPassages(
  { collections, mayQuote, passages = 5 }: KnowledgeOptions,
  query: Query,
  turn: TurnInfo,
): Promise<Quote[]> {
  const granted = typeof collections === "function" ? await collections(turn) : collections;
  const found = await query.search(readableSpaces(turn.owner, granted), passages);
  const verdicts = await Promise.all(
    found.map(({ entry: { data } }) => !mayQuote || typeof data.path !== "string" || mayQuote(data.path, turn)),
  );
  const hits = found.filter((_, rank) => verdicts[rank]);
  return hits.map((hit, rank) => {
    const { id, data } = hit.entry;
    const isFirst = hits.findIndex(({ entry }) => entry.id === id) === rank;
    return {
      ...quoteOf(hit),
      key: keyOf(hit.entry),
      ...(isFirst && data.summary !== hit.text && { documentSummary: data.summary }),
    };
  });
}

async function learn(
  shelf: Shelf,
  { memory, graph, attachments }: KnowledgeOptions,
  result: TurnResult,
  given: TurnInfo,
): Promise<void> {
  if (!memory && !graph && !attachments) return;
  const { conversationId, turnId } = given;
  const before = await shelf.host.store.get(conversationId);
  const turn = { ...given, signal: AbortSignal.any([given.signal, AbortSignal.timeout(AFTER_TURN_MS)]) };
  const message = shorten(messageOf(turn), NOTED_CHARACTERS);
  const answer = shorten(result.text, NOTED_CHARACTERS);
  const worthNoting = result.status === "completed" && message !== "";
  const noteFailure =
    (what: string) =>
    (error: unknown): void =>
      turn.notice(failure(what, error));
  await Promise.all([
    attachments && embedAttachments(shelf, turn).catch(noteFailure("Embedding the attachments")),
    worthNoting && memory && remember(shelf, memory.model, message, turn).catch(noteFailure("Remembering")),
    worthNoting &&
      graph &&
      extractRelations(shelf, graph.model, { message, answer }, turn).catch(noteFailure("Extending the graph")),
  ]);
  // Another process may have deleted or redacted the conversation meanwhile, too early to erase these.
  const after = await shelf.host.store.get(conversationId);
  if (after && after.revision === before?.revision) return;
  if (!(await isUnchanged(shelf, turn, result))) await erase(shelf, { tags: [turnTag(conversationId, turnId)] });
}

/** Whether the log still has the turn's message and answer. A rewrite may have been for something else. */
async function isUnchanged({ host }: Shelf, turn: TurnInfo, result: TurnResult): Promise<boolean> {
  const { conversationId, turnId } = turn;
  const { items } = await host.store.scan({
    types: ["turn.queued", "item.completed"],
    conversationId,
    turnId,
    limit: 1000,
  });
  const queued = items.find((event) => event.type === "turn.queued");
  const said = items.filter((event) => event.type === "item.completed").find(({ kind }) => kind === "content");
  return queued !== undefined && messageOf(queued) === messageOf(turn) && result.text.endsWith(said?.text ?? "");
}

function messageOf({ input }: Pick<TurnInfo, "input">): string {
  return input.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
}

function checkOptions({
  embedder,
  passages = 5,
  timeoutMs = 1,
  minSimilarity = 0,
  collections,
  ...more
}: KnowledgeOptions): void {
  checkCount("passages", passages, MAX_PASSAGES);
  checkCount("timeoutMs", timeoutMs, 3_600_000);
  if (typeof collections !== "function") readableSpaces(undefined, collections);
  if (!(Math.abs(minSimilarity) <= 1))
    throw misconfigured(`\`minSimilarity\` is ${minSimilarity}.`, "Use a cosine, from -1 to 1.");
  // A provider's default model may change, and nothing stored would show it.
  if (
    embedder !== undefined &&
    !(typeof embedder === "string" ? /.\/./.test(embedder) : embedder?.id && embedder.embed)
  )
    throw misconfigured("`embedder` names no model.", 'Pass "provider/model", or { id, embed }.');
  if (more.index !== undefined && typeof more.index?.put !== "function")
    throw misconfigured("`index` is not an index.", "Pass sqliteIndex(path), or the like.");
  for (const name of ["summaries", "memory", "graph"] as const) {
    checkOptionNames(`\`${name}\``, more[name] || undefined, { model: true });
    if (more[name] && !more[name].model?.length)
      throw misconfigured(`\`${name}\` has no model.`, 'Pass { model: "provider/model" }.');
  }
}

function misconfigured(problem: string, remedy: string): TurnwiseError {
  return new TurnwiseError({ code: "invalid-config", problem, remedy });
}
