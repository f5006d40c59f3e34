/** A confined program's only way to the network. */
import type { LookupAddress } from "node:dns";
import { lookup } from "node:dns/promises";
import { Agent } from "node:http";
import { connect, createServer, type LookupFunction, type Socket } from "node:net";
import type { Service } from "@turnwise/transcript/sandbox";
import ipaddr from "ipaddr.js";
import type { PrepareRequestFunctionOpts, PrepareRequestFunctionResult, Server } from "proxy-chain";
import type { Environment } from "../options.ts";
import { proxyFor } from "../proxy-for.ts";
import type { Job } from "./backend.ts";
import { KeyedService, withRealKeys } from "./keys.ts";
import { splice } from "./relay.ts";

const LOOPBACK = ["127.0.0.1", "localhost", "[::1]"];

export class Gateway {
  readonly #job: Job;
  readonly #dial: (port: number) => Promise<Socket | undefined>;
  /** By host and port. */
  readonly #services = new Map<string, KeyedService>();
  /** Loaded with the first connection, which most commands never make. */
  #server: Promise<Server> | undefined;

  /** `dial` connects to a port inside the sandbox. */
  constructor(job: Job, dial: (port: number) => Promise<Socket | undefined>) {
    this.#job = job;
    this.#dial = dial;
    for (const service of job.needs.services ?? []) this.allow(service);
  }

  /** The ports of the services on the host's loopback, which many clients reach without a proxy. */
  get loopbackPorts(): number[] {
    return [...this.#services.values()].filter(({ url }) => LOOPBACK.includes(url.hostname)).map(({ port }) => port);
  }

  /** Those of them that need no key put in. */
  get keylessLoopbackPorts(): number[] {
    return this.loopbackPorts.filter((port) => !this.#services.get(targetOf("localhost", port))?.hasKeys);
  }

  allow({ url, keys }: Service): void {
    const service = new KeyedService(new URL(url), this.#job.command.env);
    const target = targetOf(service.url.hostname, service.port);
    if (!this.#services.has(target)) this.#services.set(target, service);
    Object.assign(this.#services.get(target)?.keys ?? {}, keys);
  }

  /** Makes the program trust us in place of the HTTPS services whose keys we put in. `folder` gets the certificates. */
  async trustVariables(folder: string, env: Environment): Promise<Environment> {
    const secured = [...this.#services.values()].filter((service) => service.hasKeys && service.isSecure);
    if (secured.length === 0) return {};
    const { certify } = await import("./certificates.ts");
    const hosts = secured.map(({ url }) => bare(url.hostname));
    const { identity, variables } = await certify(hosts, folder, env);
    for (const service of secured) service.identity = identity;
    return variables;
  }

  /** Takes a connection to the proxy. */
  proxy(socket: Socket): void {
    const prepareRequestFunction = (request: PrepareRequestFunctionOpts): Promise<PrepareRequestFunctionResult> =>
      this.#route(request);
    this.#server ??= import("proxy-chain").then(({ Server }) => new Server({ prepareRequestFunction }));
    // The library drops a connection with no address, and one from a Unix socket has none.
    Object.defineProperty(socket, "remoteAddress", { value: "sandbox" }).on("error", () => {});
    this.#server.then(
      ({ server }) => socket.destroyed || server.emit("connection", socket),
      () => socket.destroy(),
    );
  }

  /** Takes a connection to a service on the host's loopback. */
  serve(port: number, socket: Socket): void {
    const service = this.#services.get(targetOf("localhost", port));
    if (service?.hasKeys) service.accept(socket);
    else splice(socket, connect({ host: bare(service?.url.hostname ?? "127.0.0.1"), port, allowHalfOpen: true }));
  }

  close(): void {
    this.#server?.then(
      (server) => server.closeConnections(),
      () => {},
    );
    for (const service of this.#services.values()) service.close();
  }

  async #route({ hostname, port, isHttp, request }: PrepareRequestFunctionOpts): Promise<PrepareRequestFunctionResult> {
    // One spelling for the policy and for the connection: a URL turns `0x7f.1` into `127.0.0.1`.
    const host = URL.parse(`http://${hostname}`)?.hostname;
    if (!host) throw await refusal("That is not a host.", 400);
    const isLoopback = LOOPBACK.includes(host);
    const upstreamProxyUrl = await proxyFor(new URL(`${isHttp ? "http" : "https"}://${host}:${port}`));

    const service = this.#services.get(targetOf(host, port));
    if (service?.hasKeys && !isHttp) return tunnelTo((socket) => service.accept(socket));
    if (service && isHttp && !service.isSecure) {
      request.rawHeaders = await withRealKeys(request.rawHeaders, service.keys);
    }
    if (service) return { upstreamProxyUrl };
    if (this.#job.needs.unwanted?.includes(host)) throw await refusal(`The sandbox refuses ${host}.`, 403);

    const inside = isLoopback ? await this.#dial(port) : undefined;
    if (inside && !isHttp) return tunnelTo((socket) => splice(socket, inside));
    if (inside) return { httpAgent: Object.assign(new Agent(), { createConnection: () => inside }) };

    // The name is judged before it is looked up, since a look-up already tells its owner something.
    const isKnownPrivate = isLoopback || isPrivate(bare(host));
    await this.#require(`${host}:${port}`, isKnownPrivate);
    const addresses = await lookup(bare(host), { all: true }).catch((): LookupAddress[] => []);
    if (!isKnownPrivate && addresses.some(({ address }) => isPrivate(address))) {
      await this.#require(`${host}:${port}`, true);
    }
    if (upstreamProxyUrl) return { upstreamProxyUrl };
    if (addresses.length === 0) throw await refusal(`${host} was not found.`, 502);
    // Its own agent, so that no connection that another conversation was allowed is used again.
    return { dnsLookup: answering(addresses) as never, httpAgent: new Agent() };
  }

  async #require(target: string, isPrivate: boolean): Promise<void> {
    if (await this.#job.rules.mayConnect({ effect: "network", target, ...(isPrivate && { private: true }) })) return;
    throw await refusal(`The sandbox did not allow a connection to ${target}.\n`, 403);
  }
}

async function refusal(message: string, status: number): Promise<Error> {
  return new (await import("proxy-chain")).RequestError(message, status);
}

function targetOf(host: string, port: number): string {
  return `${LOOPBACK.includes(host) ? "localhost" : host}:${port}`;
}

function tunnelTo(accept: (socket: Socket) => void): PrepareRequestFunctionResult {
  return { customConnectServer: createServer(accept) as never };
}

function bare(host: string): string {
  return host.replace(/^\[|\]$/g, "");
}

function isPrivate(address: string): boolean {
  return ipaddr.isValid(address) && ipaddr.process(address).range() !== "unicast";
}

/** Connects to the addresses that were judged. A second look-up could give others. */
function answering(addresses: LookupAddress[]): LookupFunction {
  const { address, family } = addresses[0] as LookupAddress;
  return (_host, { all }, done) => (all ? done(null, addresses) : done(null, address, family));
}
