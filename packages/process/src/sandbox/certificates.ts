/**
 * To put a key into an HTTPS request, we have to be the service that the program talks to. Node can sign but cannot
 * lay out a certificate (RFC 5280), and the libraries that can would add up to half a second to an agent's start.
 */
import { generateKeyPairSync, type KeyObject, randomBytes, sign, X509Certificate } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import ipaddr from "ipaddr.js";
import type { Environment } from "../options.ts";
import { extraCertificates } from "./keys.ts";

const DAY_MS = 86_400_000;

const TAG = { integer: 2, bits: 3, bytes: 4, id: 6, text: 12, time: 23, sequence: 48, set: 49 };
/** Object identifiers, as DER writes them. */
const ID = {
  commonName: "550403",
  ecdsaWithSha256: "2a8648ce3d040302",
  serverAuth: "2b06010505070301",
  subjectKeyId: "551d0e",
  keyUsage: "551d0f",
  altNames: "551d11",
  basicConstraints: "551d13",
  authorityKeyId: "551d23",
  extendedKeyUsage: "551d25",
};
const TRUE = Buffer.from([1, 1, 255]);

interface Party {
  name: Buffer;
  keyId: Buffer;
  publicKey: KeyObject;
  privateKey: KeyObject;
}

/** Gives a certificate for the hosts, and the variables that make one program trust it. No key leaves memory. */
export async function certify(
  hosts: readonly string[],
  folder: string,
  env: Environment,
): Promise<{ identity: SecureContext; variables: Environment }> {
  const [authority, service] = [party("Turnwise sandbox"), party("Model service")];
  const maySignCertificates = der(TAG.bits, Buffer.from([2, 4]));
  const root = issue(authority, authority, [
    extension("basicConstraints", sequence(TRUE), TRUE),
    extension("keyUsage", maySignCertificates, TRUE),
  ]);
  const cert = issue(service, authority, [
    extension("altNames", sequence(...hosts.map(altName))),
    extension("extendedKeyUsage", sequence(id("serverAuth"))),
  ]);

  const [added, all] = [join(folder, "added.pem"), join(folder, "all.pem")];
  const extra = [root, ...extraCertificates(env)];
  await Promise.all([writeFile(added, extra.join("\n")), writeFile(all, [...extra, ...rootCertificates].join("\n"))]);
  return {
    identity: createSecureContext({ key: service.privateKey.export({ type: "pkcs8", format: "pem" }), cert, ca: root }),
    variables: { NODE_EXTRA_CA_CERTS: added, CODEX_CA_CERTIFICATE: added, SSL_CERT_FILE: all },
  };
}

function party(commonName: string): Party {
  const name = sequence(der(TAG.set, sequence(id("commonName"), der(TAG.text, Buffer.from(commonName)))));
  return { name, keyId: randomBytes(20), ...generateKeyPairSync("ec", { namedCurve: "P-256" }) };
}

function issue(subject: Party, issuer: Party, extensions: Buffer[]): string {
  const algorithm = sequence(id("ecdsaWithSha256"));
  const version3 = der(0xa0, der(TAG.integer, Buffer.from([2])));
  const serialNumber = der(TAG.integer, Buffer.from([1]), randomBytes(15));
  const keyIds = [
    extension("subjectKeyId", der(TAG.bytes, subject.keyId)),
    extension("authorityKeyId", sequence(der(0x80, issuer.keyId))),
  ];
  const signed = sequence(
    ...[version3, serialNumber, algorithm, issuer.name, sequence(inDays(-1), inDays(365)), subject.name],
    subject.publicKey.export({ type: "spki", format: "der" }),
    der(0xa3, sequence(...extensions, ...keyIds)),
  );
  const signature = der(TAG.bits, Buffer.from([0]), sign("sha256", signed, issuer.privateKey));
  return new X509Certificate(sequence(signed, algorithm, signature)).toString();
}

function altName(host: string): Buffer {
  return ipaddr.isValid(host) ? der(0x87, Buffer.from(ipaddr.parse(host).toByteArray())) : der(0x82, Buffer.from(host));
}

function extension(name: keyof typeof ID, value: Buffer, ...critical: Buffer[]): Buffer {
  return sequence(id(name), ...critical, der(TAG.bytes, value));
}

function inDays(days: number): Buffer {
  const digits = new Date(Date.now() + days * DAY_MS).toISOString().replace(/\D/g, "");
  return der(TAG.time, Buffer.from(`${digits.slice(2, 14)}Z`));
}

function id(name: keyof typeof ID): Buffer {
  return der(TAG.id, Buffer.from(ID[name], "hex"));
}

function sequence(...parts: Buffer[]): Buffer {
  return der(TAG.sequence, ...parts);
}

/** A tag, a length below 64 KB in its shortest form, and the content. */
function der(tag: number, ...parts: Buffer[]): Buffer {
  const content = Buffer.concat(parts);
  const { length } = content;
  const size = length < 128 ? [length] : length < 256 ? [0x81, length] : [0x82, length >> 8, length & 255];
  return Buffer.concat([Buffer.from([tag, ...size]), content]);
}
