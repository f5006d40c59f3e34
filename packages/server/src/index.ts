export { createGateway, type Gateway } from "./gateway.ts";
export type { Caller, ConversationAction, GatewayOptions, HostTurnOptions, Identity } from "./options.ts";
export { type ServerPort, servePort } from "./port.ts";
