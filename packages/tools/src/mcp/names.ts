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
  const digest = createHash("sha256")
    .update(JSON.stringify([server, tool]))
    .digest("hex")
    .slice(0, 8);
  const clean = (name: string): string => name.replace(/[^\w-]/g, "_");
  const prefix = clean(server).replace(/^(?![A-Za-z])/, "mcp_");
  return `${`${prefix.slice(0, 24)}__${clean(tool)}`.slice(0, MAX_LENGTH - digest.length - 1)}_${digest}`;
}
