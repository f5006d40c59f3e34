/** Where our requests differ from those of the vendors' AI SDK providers, and why. */

interface Difference {
  vendors: RegExp;
  /** Matched against lines such as `tools.*.strict: false | absent`, which have our value first. */
  pattern: RegExp;
  reason: string;
}

const on = (vendors: RegExp, pattern: RegExp, reason: string): Difference => ({ vendors, pattern, reason });

export const explained: Difference[] = [
  on(/./, /\.\$schema: absent \|/, "It says nothing to a model, and some gateways refuse it."),
  on(/./, /^(tool_choice|toolConfig): absent \| .*"auto"/i, "Automatic choice is the default."),

  on(/^anthropic/, /\.cache_control: {"type":"ephemeral"} \| absent/, "We cache prompts by default."),
  on(
    /^anthropic/,
    /content: \[{"text":"Mild","type":"text"}\] \| "Mild"/,
    "A result may also hold images, so it is a list.",
  ),
  on(/^anthropic/, /\.description: "\(minimum: 1\) \(maximum: 9\)" \| "minimum/, "Both put bounds in words."),
  on(
    /^anthropic$/,
    /^thinking(\.block_binding)?: .*"drop_block".* \| absent/,
    "Compaction changes what thinking was signed with.",
  ),
  on(/^anthropic$/, /^max_tokens: 64000 \| 128000/, "The limit takes room in the window. `maxOutputTokens` raises it."),
  on(/budget/, /^thinking\.budget_tokens: 16384 \|/, "An effort has no official budget."),

  on(/^openai$/, /^instructions, in the input/, "The API has a field for them."),
  on(/^openai$/, /^prompt_cache_key: "\w+" \| absent/, "A conversation's steps should meet one cache."),
  on(
    /^openai$/,
    /^input\.\*\.(id|status|type): "(msg \d|fc \d|completed|message)" \| absent/,
    "OpenAI drops reasoning that follows a changed item.",
  ),
  on(
    /^openai$/,
    /^input\.\*\.content: \[{"annotations":\[\],"text":"Looking\.".* \| "Looking\."/,
    "A message goes back in the form that it came in.",
  ),
  on(/^openai$/, /\.detail: "auto" \| absent/, "It is the default, and OpenAI's own types require it."),
  on(/^openai$/, /^reasoning\.summary: "auto" \| "detailed"/, "Automatic picks the fullest that a model has."),

  on(/google/, /thinkingConfig(: {"includeThoughts":true}|\.includeThoughts: true) \| absent/, "We show reasoning."),
  on(/google/, /thinkingLevel: "HIGH" \| "high"/, "Google's own SDK writes capitals."),
  on(/google/, /^systemInstruction\.role: "user" \| absent/, "Google's own SDK adds the role."),
  on(
    /google/,
    /functionResponse\.response\.(output: "Mild" \| absent|(content|name): absent)/,
    "Google documents `output` and `error`.",
  ),
  on(
    /google/,
    /^thought summaries, sent back/,
    "The signature carries the reasoning, and the summary would cost tokens.",
  ),

  on(/openai, chat/, /role: "system" \| "developer"/, "OpenAI takes either, and other models on Azure only the first."),
  on(/openai, chat/, /^store: absent \| false/, "Chat completions are stored only when asked."),
  on(/openai, chat/, /content: "" \| null/, "Many chat templates fail on null."),
  on(
    /deepseek/,
    /^(schema, in a message of its own|messages\.\*\.content: "Be brief\.\\n\\nGive your final)/,
    "Both ask for the schema in words.",
  ),
  on(
    /deepseek/,
    /^response_format: absent \| {"type":"json_object"}/,
    "It enforces no schema, and core checks the answer.",
  ),
  on(/groq/, /^(max_completion_tokens: 500 \| absent|max_tokens: absent \| 500)/, "Groq has deprecated `max_tokens`."),
  on(/groq/, /^stream_options: {"include_usage":true} \| absent/, "A proxy may drop Groq's own field for usage."),
  on(
    /mistral/,
    /content: "How is the weather\?" \| \[{"text"|image_url: {"url":"data:.* \| "data:/,
    "Mistral takes either form.",
  ),
  on(/mistral/, /^messages\.\*\.name: absent \| "get_weather"/, "It is optional, since the id names the call."),
  on(/mistral/, /strict: true \| false/, "We want the schema enforced."),
];

type Request = ReturnType<typeof JSON.parse>;

/** One line for each field that differs. */
export function differencesBetween(ours: Request[], theirs: Request[]): string[] {
  return ours.flatMap((request, index) => {
    const other = structuredClone(theirs[index]);
    return [...align(other), ...compare(numbered(request), numbered(other), [])];
  });
}

/** Takes out the list entries that only they have, which would otherwise shift all the rest. Each is reported. */
function* align(theirs: Request): Iterable<string> {
  if (theirs.input?.[0].role === "developer") {
    theirs.instructions = theirs.input.shift().content;
    yield "instructions, in the input";
  }
  if (theirs.messages?.[1]?.role === "system") {
    theirs.messages.shift();
    yield "schema, in a message of its own";
  }
  for (const { parts } of theirs.contents ?? []) {
    if (!parts[0].thought) continue;
    parts.shift();
    yield "thought summaries, sent back";
  }
}

/** Ids and signatures are random, so each becomes its kind and the order of its first use. Links stay comparable. */
function numbered(request: Request): unknown {
  const seen: Record<string, string[]> = {};
  return JSON.parse(JSON.stringify(request), (key, value) => {
    if (typeof value !== "string" || !/^(id|\w+_id|signature|thoughtSignature|encrypted_content)$/.test(key))
      return value;
    const kind = key.endsWith("id") ? (/^(rs|msg|fc)_/.exec(value)?.[1] ?? "call") : key;
    seen[kind] = [...new Set([...(seen[kind] ?? []), value])];
    return `${kind} ${seen[kind].indexOf(value)}`;
  });
}

function* compare(ours: unknown, theirs: unknown, path: string[]): Iterable<string> {
  if (ours instanceof Object && theirs instanceof Object && ours.constructor === theirs.constructor) {
    for (const key of new Set([...Object.keys(ours), ...Object.keys(theirs)])) {
      yield* compare(Reflect.get(ours, key), Reflect.get(theirs, key), [...path, Array.isArray(ours) ? "*" : key]);
    }
  } else if (ours !== theirs) {
    yield `${path.join(".")}: ${shown(ours)} | ${shown(theirs)}`;
  }
}

function shown(value: unknown): string {
  const inOrder = (_: string, field: unknown) =>
    field?.constructor === Object ? Object.fromEntries(Object.entries(field).sort()) : field;
  return JSON.stringify(value, inOrder) ?? "absent";
}
