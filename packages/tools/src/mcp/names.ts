import { createHash } from "node:crypto";

const MAX_LENGTH = 64;

/**
 * `server__tool` where that is legal and can be read only one way. Otherwise it is cleaned and given a digest of the
 * two real names. So a name never depends on which other servers there are, or on the order in which they connected.
 */
export function toolName(server: string, tool: string): string {
  const plain = `${server}__${tool}`;
  const isLegal = /^[A-Za-z][\w-]*$/.test(plain) && plain.length <= MAX_LENGTH;
  if (isLegal && plain.indexOf("__") === server.length) return plain;
  const digest = digestOf(server, tool);
  const prefix = clean(server).replace(/^(?![A-Za-z])/, "mcp_");
  return `${`${prefix.slice(0, 24)}__${clean(tool)}`.slice(0, MAX_LENGTH - digest.length - 1)}_${digest}`;
}

/** A property's own name if every model service takes it, and otherwise a cleaned one with a digest. */
export function propertyName(name: string): string {
  if (/^[\w.-]{1,64}$/.test(name)) return name;
  const digest = digestOf(name);
  return `${clean(name).slice(0, MAX_LENGTH - digest.length - 1)}_${digest}`;
}

function clean(name: string): string {
  return name.replace(/[^\w-]/g, "_");
}

function digestOf(...names: string[]): string {
  return createHash("sha256").update(JSON.stringify(names)).digest("hex").slice(0, 8);
}
