// Compiled with exactOptionalPropertyTypes by tests/options.test.ts, and never run.
import type { PgvectorOptions } from "@turnwise/cluster";
import type { TemporalWorkerOptions } from "@turnwise/cluster/temporal";
import type { Conversation, Orchestrator, OrchestratorOptions, SendOptions } from "@turnwise/core";
import type { Launch, Program, ProgramOptions, StartOptions, WaitOptions } from "@turnwise/process";
import type { AgentDefinition, ModelDefinition, Price } from "@turnwise/providers";
import type { AcpOptions } from "@turnwise/providers/acp";
import type { AnthropicOptions } from "@turnwise/providers/anthropic";
import type { CodexOptions } from "@turnwise/providers/codex";
import type { agentProviders, DiscoverOptions } from "@turnwise/providers/discover";
import type { OllamaOptions } from "@turnwise/providers/ollama";
import type { lmstudio, OpenAICompatibleOptions } from "@turnwise/providers/openai";
import type {
  fakeAgent,
  fakeModel,
  offlineAgent,
  ProviderConformanceOptions,
  ScriptedServerOptions,
} from "@turnwise/testing";
import type { PolicyRule, ToolDefinition } from "@turnwise/tools";
import type { FileToolsOptions } from "@turnwise/tools/fs";
import type { SandboxOptions, TerminalToolsOptions } from "@turnwise/tools/terminal";
import type { WebToolsOptions } from "@turnwise/tools/web";

/** The optional fields that refuse `undefined`, of each type in a union. */
type Refusing<Options> = Options extends object
  ? {
      [Name in keyof Options]-?: object extends Pick<Options, Name>
        ? Record<Name, undefined> extends Pick<Options, Name>
          ? never
          : Name
        : never;
    }[keyof Options]
  : never;

type All =
  | OrchestratorOptions
  | OrchestratorOptions["sessions"]
  | SendOptions
  | SendOptions["settings"]
  | Parameters<Conversation["events" | "watch" | "update" | "fork" | "redact" | "delete"]>[0]
  | Parameters<Orchestrator["conversation" | "health"]>[0]
  | Parameters<Orchestrator["conversations"]["list" | "bindings"] | Orchestrator["audit"]["list" | "export"]>[0]
  | Parameters<Orchestrator["conversations"]["import"] | Orchestrator["requests"]["answer"]>[1]
  | PgvectorOptions
  | TemporalWorkerOptions
  | TemporalWorkerOptions["host"]
  | Launch
  | Program
  | ProgramOptions
  | StartOptions
  | WaitOptions
  | AgentDefinition
  | AgentDefinition["capabilities"]
  | AgentDefinition["coverage"]
  | ModelDefinition
  | ModelDefinition["capabilities"]
  | Price
  | AcpOptions
  | AnthropicOptions
  | CodexOptions
  | DiscoverOptions
  | OllamaOptions
  | OpenAICompatibleOptions
  | Parameters<typeof agentProviders | typeof lmstudio>[0]
  | Parameters<typeof fakeAgent | typeof fakeModel>[1]
  | Parameters<typeof offlineAgent>[2]
  | ProviderConformanceOptions
  | ScriptedServerOptions
  | PolicyRule
  | ToolDefinition
  | FileToolsOptions
  | SandboxOptions
  | TerminalToolsOptions
  | WebToolsOptions
  | WebToolsOptions["search" | "crawl4ai"];

declare const refusing: Refusing<All>;
export const none: never = refusing;
declare const control: Refusing<{ strict?: string }>;
// The one error that the test expects, which shows that the check works.
export const one: never = control;
