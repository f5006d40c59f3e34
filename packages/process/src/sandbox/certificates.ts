/** To put a key into an HTTPS request, we have to be the service that the program talks to. */
import { generateKeyPair, randomBytes } from "node:crypto";
import { writeFile } from "node:fs/promises";
import { isIP } from "node:net";
import { join } from "node:path";
import { createSecureContext, rootCertificates, type SecureContext } from "node:tls";
import { promisify } from "node:util";
import forge from "node-forge";
import type { Environment } from "../options.ts";
import { extraCertificates } from "./keys.ts";

const DAY_MS = 86_400_000;
const AUTHORITY = "Turnwise sandbox";

/** Made once, which takes a while. It never leaves this process's memory. */
let keyPair: Promise<{ publicKey: string; privateKey: string }> | undefined;

/** Gives a certificate for the hosts, and the variables that make one program trust it. */
export async function certify(
  hosts: readonly string[],
  folder: string,
  env: Environment,
): Promise<{ identity: SecureContext; variables: Environment }> {
  keyPair ??= promisify(generateKeyPair)("rsa", {
    modulusLength: 2048,
    publicKeyEncoding: { type: "spki", format: "pem" },
    privateKeyEncoding: { type: "pkcs8", format: "pem" },
  });
  const keys = await keyPair;
  const authority = issue(keys, AUTHORITY, [
    { name: "basicConstraints", cA: true, critical: true },
    { name: "keyUsage", keyCertSign: true, critical: true },
  ]);
  const altNames = hosts.map((host) => (isIP(host) ? { type: 7, ip: host } : { type: 2, value: host }));
  const cert = issue(keys, "Model service", [
    { name: "subjectAltName", altNames },
    { name: "extKeyUsage", serverAuth: true },
  ]);

  const [added, all] = [join(folder, "added.pem"), join(folder, "all.pem")];
  const extra = [authority, ...extraCertificates(env)];
  await Promise.all([writeFile(added, extra.join("\n")), writeFile(all, [...extra, ...rootCertificates].join("\n"))]);
  return {
    identity: createSecureContext({ key: keys.privateKey, cert }),
    variables: { NODE_EXTRA_CA_CERTS: added, CODEX_CA_CERTIFICATE: added, SSL_CERT_FILE: all },
  };
}

function issue(keys: { publicKey: string; privateKey: string }, name: string, extensions: object[]): string {
  const certificate = forge.pki.createCertificate();
  certificate.publicKey = forge.pki.publicKeyFromPem(keys.publicKey);
  certificate.serialNumber = `01${randomBytes(15).toString("hex")}`;
  certificate.validity.notBefore = new Date(Date.now() - DAY_MS);
  certificate.validity.notAfter = new Date(Date.now() + 365 * DAY_MS);
  certificate.setSubject([{ name: "commonName", value: name }]);
  certificate.setIssuer([{ name: "commonName", value: AUTHORITY }]);
  certificate.setExtensions(extensions);
  certificate.sign(forge.pki.privateKeyFromPem(keys.privateKey), forge.md.sha256.create());
  return forge.pki.certificateToPem(certificate);
}
