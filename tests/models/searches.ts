// A web search on each wire, written from the types of the vendors' SDKs. The scripted server runs no tool of its own.
export const page = { title: "Tide tables", url: "https://example.com/tides" };
const text = "High tide is at noon.";
const events = (frames: object[]) => frames.map((frame) => `data: ${JSON.stringify(frame)}\n\n`).join("");

const block = (index: number, content_block: object, ...deltas: object[]) => [
  { type: "content_block_start", index, content_block },
  ...deltas.map((delta) => ({ type: "content_block_delta", index, delta })),
  { type: "content_block_stop", index },
];
const usage = { input_tokens: 10, output_tokens: 5 };
const found = { type: "web_search_result", ...page, encrypted_content: "opaque", page_age: null };
const citation = { type: "web_search_result_location", ...page, cited_text: "Noon.", encrypted_index: "opaque" };

const search = { type: "web_search_call", id: "ws_1" };
const output = [
  { ...search, status: "completed", action: { type: "search", query: "tides" } },
  {
    type: "message",
    id: "msg_1",
    role: "assistant",
    content: [{ type: "output_text", text, annotations: [{ type: "url_citation", ...page }] }],
  },
];

const groundingMetadata = {
  webSearchQueries: ["tides"],
  groundingChunks: [{ web: { title: page.title, uri: page.url } }],
};

export const searches = {
  anthropic: {
    name: "web_search",
    tool: { type: "web_search_20250305", name: "web_search" },
    reply: events([
      { type: "message_start", message: { id: "msg_1", usage } },
      ...block(
        0,
        { type: "server_tool_use", id: "srvtoolu_1", name: "web_search", input: {} },
        ...['{"query":', '"tides"}'].map((partial_json) => ({ type: "input_json_delta", partial_json })),
      ),
      ...block(1, { type: "web_search_tool_result", tool_use_id: "srvtoolu_1", content: [found] }),
      ...block(2, { type: "text", text: "" }, { type: "citations_delta", citation }, { type: "text_delta", text }),
      { type: "message_delta", delta: { stop_reason: "end_turn" }, usage },
      { type: "message_stop" },
    ]),
  },
  openai: {
    name: "web_search",
    tool: { type: "web_search" },
    reply: events([
      { type: "response.output_item.added", output_index: 0, item: { ...search, status: "in_progress" } },
      ...output.map((item, output_index) => ({ type: "response.output_item.done", output_index, item })),
      { type: "response.completed", response: { output, usage } },
    ]),
  },
  google: {
    name: "googleSearch",
    tool: { googleSearch: {} },
    reply: events([
      { candidates: [{ content: { parts: [{ text }] }, groundingMetadata }] },
      { candidates: [{ finishReason: "STOP", groundingMetadata }] },
    ]),
  },
};
