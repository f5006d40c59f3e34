export { createGateway, type Gateway, openApiDocument } from "./gateway.ts";
export type { Caller, GatewayOptions, HostTurnOptions, Limits } from "./options.ts";
export { type ServerPort, servePort } from "./port.ts";
