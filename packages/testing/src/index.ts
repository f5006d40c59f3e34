export type { AgentName } from "./agent-setups.ts";
export { type ProviderConformanceOptions, providerConformance } from "./conformance/provider.ts";
export { type FakeAgent, fakeAgent } from "./fakes/agent.ts";
export { fakeModel } from "./fakes/model.ts";
export { type OfflineAgent, offlineAgent } from "./offline-agent.ts";
export type { Scripted } from "./player.ts";
export type { Call, Reply, Script, ScriptRequest } from "./script.ts";
export { type ScriptedServer, type ScriptedServerOptions, scriptedServer } from "./server/server.ts";
export { type StoreConformanceOptions, storeConformance } from "./store-conformance/index.ts";
