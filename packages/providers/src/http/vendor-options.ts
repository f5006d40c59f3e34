import { type JsonObject, TurnwiseError } from "@turnwise/transcript";
import type { ModelRequest, VendorTool } from "@turnwise/transcript/provider";
import type { Translator } from "./frames.ts";
import { isObject, listOf, merge, objectOf, textOf } from "./json.ts";

/** Sees each frame of a reply before its translator does, and reports what the vendor's own tools did. */
export type Watcher = (frame: JsonObject) => void;

/** These search only what the vendor holds, or run in its own closed container. Any other may reach the network. */
const closed = /^(file_?search|tool_search|code_?execution|code_interpreter|image_generation)/i;

/** A provider's `vendorOptions`, and over them a turn's. Fields win over ours; `tools` are offered beside the host's. */
export class VendorOptions {
  readonly #id: string;
  readonly #own: JsonObject;

  constructor(id: string, own: JsonObject = {}) {
    this.#id = id;
    this.#own = own;
    this.#tools(undefined);
  }

  /** Everything but the tools. */
  fieldsFor({ vendorOptions }: ModelRequest): JsonObject {
    const { tools: _tools, ...fields } = merge(this.#own, vendorOptions);
    return fields;
  }

  /** A vendor may run its own tools even when it is told to make no call, so then it is offered none. */
  toolsFor({ vendorOptions, withoutVendorTools, settings }: ModelRequest): JsonObject[] {
    return withoutVendorTools || settings.toolChoice === "none" ? [] : this.#tools(vendorOptions);
  }

  addTo(body: object, request: ModelRequest): JsonObject {
    const merged = merge(body as JsonObject, this.fieldsFor(request));
    const tools = this.toolsFor(request);
    return tools.length > 0 ? { ...merged, tools: joined(listOf(merged.tools).map(objectOf), tools) } : merged;
  }

  /** A plain function among them is left out: its calls come to the gate. */
  describeTools(vendorOptions: JsonObject | undefined): VendorTool[] {
    return this.#tools(vendorOptions)
      .filter(({ type, input_schema }) => type !== "function" && type !== "custom" && !input_schema)
      .flatMap(namesOf)
      .map((name) => ({ name, effect: closed.test(name) ? "tool" : "network" }));
  }

  /** The translator alone, unless the vendor's tools are on offer. */
  watching(translator: Translator, request: ModelRequest, create: () => Watcher): Translator {
    if (this.toolsFor(request).length === 0) return translator;
    const watch = create();
    return {
      frame(frame) {
        watch(frame);
        return translator.frame(frame);
      },
    };
  }

  #tools(vendorOptions: JsonObject | undefined): JsonObject[] {
    return joined(
      this.#checked(this.#own.tools, "invalid-config"),
      this.#checked(vendorOptions?.tools, "invalid-input"),
    );
  }

  #checked(tools: unknown = [], code: "invalid-config" | "invalid-input"): JsonObject[] {
    if (Array.isArray(tools) && tools.every(isObject)) return tools;
    const problem = `The vendor's \`tools\` for "${this.#id}" are not a list of objects.`;
    throw new TurnwiseError({ code, problem, remedy: "Write each as the vendor's API takes it." });
  }
}

/** Vendors refuse two tools of one name, so the later one stands. */
function joined(first: JsonObject[], second: JsonObject[]): JsonObject[] {
  const taken = new Set(second.flatMap(namesOf));
  return [...first.filter((tool) => !namesOf(tool).some((name) => taken.has(name))), ...second];
}

/** Anthropic names its tools, OpenAI gives a type or a server's label, the AI SDK an id, and Google has a field for each. */
export function namesOf(tool: JsonObject): string[] {
  const given = tool.name ?? objectOf(tool.function).name ?? tool.server_label ?? tool.mcp_server_name;
  const name = textOf(given) || textOf(tool.id).replace(/.*\./, "") || textOf(tool.type);
  return name ? [name] : Object.keys(tool).filter((field) => field !== "functionDeclarations");
}
