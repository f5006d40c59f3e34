import { readFile, realpath, stat } from "node:fs/promises";
import { isAbsolute, relative, resolve, sep } from "node:path";
import { TurnwiseError } from "@turnwise/transcript";

const ASSET = /\.(css|m?js|svg|png|jpe?g|gif|webp|avif|ico)$/i;
const MAX_BYTES = 16 * 2 ** 20;

/**
 * A style, script or picture that a previewed page links to, in base64. A model may have written the link, so
 * nothing else is read: no other kind of file, none that is hidden, and none outside the folder.
 */
export async function readAsset(folder: string, path: string): Promise<string> {
  const isAllowed = (way: string): boolean =>
    ASSET.test(way) && !isAbsolute(way) && !way.split(sep).some((name) => name.startsWith("."));
  const root = await realpath(folder);
  const wanted = resolve(root, path);
  const real = isAllowed(relative(root, wanted)) && (await realpath(wanted).catch(() => undefined));
  const file = real && isAllowed(relative(root, real)) ? await stat(real) : undefined;
  if (real && file?.isFile() && file.size <= MAX_BYTES) return readFile(real, "base64");
  const problem = `${path} is not a style, script or picture of up to 16 MB in this conversation's folder.`;
  throw new TurnwiseError({ code: "not-found", problem, remedy: "Check the link to it." });
}
