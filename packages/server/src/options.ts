import type { SendOptions } from "@turnwise/core";
import type { Answer, Budget, JsonObject, OpenRequest } from "@turnwise/transcript";
import { checkOptionNames, type OptionNames } from "@turnwise/transcript/options";
import type { NewConversation } from "@turnwise/transcript/store";
import { refusal } from "./http/errors.ts";

type Awaitable<Value> = Value | Promise<Value>;

/** Who is signed in. */
export interface Identity {
  /** The person's id, which no other person has in any organization. */
  owner: string;
  /** Stored as `metadata.organization` with each conversation that they start. */
  organization?: string;
  /** For your own hooks. No role means anything to the gateway. */
  roles?: readonly string[];
}

/** Who made a request. `owner` is absent for the holder of the gateway's `token`. */
export interface Caller extends Partial<Identity> {
  request: Request;
}

/** What `may` decides. Each of the others needs `view` too. */
export type ConversationAction = "view" | "send" | "configure" | "delete";

/** What the host decides about a turn. No client can set these. */
export interface HostTurnOptions {
  /** Given to tools, policy, plugins and `apiKey` functions. */
  context?: JsonObject;
  /** The tools and tool sets on offer. A client may choose among these names and no others. */
  tools?: string[];
  /** Placed before any system message of the client's. */
  instructions?: string;
  maxSteps?: number;
  /** For each turn, also one that continues another. */
  budget?: Budget;
  /** The turn waits in the store until then. */
  at?: Date;
  /** When its providers are spent, the turn waits for a reset instead of failing. */
  waitForQuota?: boolean;
  /** The turn completes once one of these tools has run. */
  stopOn?: string[];
  /** The shape of the answer. A page reads it as it streams with `partialOutput()`. */
  output?: SendOptions["output"];
  /** Makes the turn read-only, whatever the client asks. */
  readOnly?: boolean;
  /** Whether a client may use commands and `@` mentions, which read its folder. By default it may, unless `tools` is set. */
  expand?: boolean;
  /** Your command, run after the answer. */
  check?: { command: string; rounds?: number };
  /** Isolates a new conversation whatever the client asks, and refuses one that is not. `setup` runs in a new folder first. */
  isolate?: boolean | { setup?: string };
}

/** Each is counted in this process alone. */
export interface Limits {
  /** Attachments included, as base64. Default 32 MiB. */
  bodyBytes: number;
  /** Nesting of a JSON body. Default 64. */
  depth: number;
  /** For each owner. Default 6,000, all of which may come at once. */
  requestsPerMinute: number;
  /** Open event streams for each owner, where each conversation that is followed counts as one. Default 2,000. */
  streams: number;
}

interface CommonOptions {
  /** The names in a `Host` header to accept, without ports, beside `localhost`, `127.0.0.1` and `[::1]`. */
  hosts?: string[];
  /** Pages on other origins that may call the gateway, such as `https://app.example.com`. */
  origins?: string[];
  /** The folders in which a client may put a conversation; the first is the default. With none, it cannot choose. A caller for whom the function gives none cannot start one. */
  roots?: string[] | ((caller: Caller) => Awaitable<string[]>);
  /** The model of a conversation whose client names none. */
  model?: string | string[];
  /** The path that the gateway is mounted at, if requests reach it with that path still on, as in Next.js. */
  basePath?: string;
  /**
   * For AI SDK and AG-UI clients that send only their newest message. Without it, the list that a client sends is
   * the whole chat, so a list of one message starts the chat again.
   */
  lastMessageOnly?: boolean;
  /**
   * Called before each turn, with the model that it will use, and before an isolated fork. `isolated` says that the
   * conversation is, or that the client asks for it. Throw a `TurnwiseError` with the code `forbidden` to refuse.
   */
  turn?(
    turn: Caller & { conversationId: string; model?: string | string[]; isolated: boolean },
  ): Awaitable<HostTurnOptions | undefined>;
  /** Stored with each conversation that a caller starts. */
  metadata?(caller: Caller): Awaitable<JsonObject | undefined>;
  /**
   * Whether a caller may do this to a conversation, their own and one that they are about to start included. Default:
   * only its owner, and the holder of `token`. To someone who may not `view` it, it does not exist.
   */
  may?(
    action: ConversationAction,
    subject: { caller: Caller; conversation: Omit<NewConversation, "hidden"> & { metadata: JsonObject } },
  ): Awaitable<boolean | undefined>;
  /**
   * With `may`, a list passes over everyone's conversations to find those that the caller may view. Return `false` for
   * a caller who needs only their own listed, which the store finds at once.
   */
  listsOthers?(caller: Caller): boolean | undefined;
  /**
   * Whether a caller may answer a request in a conversation that they may view. Default: if they may `send`, unless a
   * hook is deciding it. It is asked again with each `answer`, and `request.input` is then the edited one, if there is one.
   */
  mayAnswer?(request: OpenRequest, caller: Caller, answer?: Answer): Awaitable<boolean | undefined>;
  /** Your own routes, behind the same checks. It gets what the gateway has no route for. */
  routes?(request: Request, caller: Caller): Awaitable<Response | undefined>;
  /** Hears of the failures that a client is told only are `internal`. */
  onError?(error: unknown, request: Request): void;
  limits?: Partial<Limits>;
}

/** A gateway can run commands, so it takes exactly one of `token` and `authenticate`. */
export type GatewayOptions = CommonOptions &
  (
    | {
        /** A secret that clients send as `Authorization: Bearer …`. Its holder sees every conversation. */
        token: string;
        authenticate?: undefined;
      }
    | {
        /** Names the request's owner, alone or in an `Identity`, or refuses it by returning nothing. It must not read the body. */
        authenticate(request: Request): Awaitable<string | Identity | null | undefined>;
        token?: undefined;
      }
  );

const optionNames: OptionNames<GatewayOptions> = {
  token: true,
  authenticate: true,
  hosts: true,
  origins: true,
  roots: true,
  model: true,
  basePath: true,
  lastMessageOnly: true,
  turn: true,
  metadata: true,
  may: true,
  listsOthers: true,
  mayAnswer: true,
  routes: true,
  onError: true,
  limits: true,
};

const turnOptionNames: OptionNames<HostTurnOptions> = {
  context: true,
  tools: true,
  instructions: true,
  maxSteps: true,
  budget: true,
  at: true,
  waitForQuota: true,
  stopOn: true,
  output: true,
  readOnly: true,
  expand: true,
  check: true,
  isolate: true,
};

export function checkOptions(options: GatewayOptions): void {
  checkOptionNames("createGateway()", options, optionNames);
}

/** A role given as one string would pass `roles.includes()` for any part of its name. */
export function checkIdentity(identity: Identity): void {
  const what = "The result of the gateway's `authenticate` hook";
  checkOptionNames(what, identity, { owner: true, organization: true, roles: true });
  const { organization = "-", roles = [] } = identity;
  const areNames = Array.isArray(roles) && roles.every((role) => typeof role === "string");
  if (areNames && typeof organization === "string" && organization !== "") return;
  const remedy =
    "Give `organization` as a string that is not empty and `roles` as a list of strings, or leave them out.";
  throw refusal("invalid-config", `${what} is not usable.`, remedy);
}

export function checkTurnOptions(options: HostTurnOptions): void {
  checkOptionNames("The result of the gateway's `turn` hook", options, turnOptionNames);
}

const defaultLimits: Limits = { bodyBytes: 32 * 2 ** 20, depth: 64, requestsPerMinute: 6000, streams: 2000 };

/** A limit that is not a number would never be reached. */
export function limitsOf(options: GatewayOptions): Limits {
  const given = Object.entries(options.limits ?? {}).filter(([, value]) => value !== undefined);
  const [odd] = given.find(([name, value]) => !(name in defaultLimits && value > 0)) ?? [];
  if (odd === undefined) return { ...defaultLimits, ...Object.fromEntries(given) };
  const remedy = `Give a number above 0 for any of: ${Object.keys(defaultLimits).join(", ")}.`;
  throw refusal("invalid-config", `\`limits.${odd}\` is not usable.`, remedy);
}
