export { createGateway, type Gateway } from "./gateway.ts";
export type { Caller, GatewayOptions, HostTurnOptions } from "./options.ts";
export { type ServerPort, servePort } from "./port.ts";
