import { readHtml } from "./html.ts";
import { OverLimit } from "./over-limit.ts";

const MAX_UNPACKED_BYTES = 20 * 2 ** 20;
/** Deflate expands about a thousandfold at most, so a slice overshoots the limit by little. */
const SLICE_BYTES = 8192;
const MAX_SKIPPED_COLUMNS = 63;

/** Content that the library passes over, by a sign of it in the XML. */
const UNREAD: [sign: RegExp, what: string][] = [
  [/<m:oMath\b/, "equations"],
  [/<w:altChunk\b/, "embedded documents"],
  [/<o:OLEObject\b/, "embedded objects"],
  [/<c:chart\b/, "charts"],
  [/<dgm:relIds\b/, "diagrams"],
];

export async function readDocx({ bytes }: { bytes: Uint8Array }): Promise<{ text: string; unread?: string }> {
  const [{ default: mammoth }, { zipSync }] = await Promise.all([import("mammoth"), import("fflate")]);
  const parts = await unpack(bytes);
  const margins = new Set<string>();
  const unread = new Set<string>();
  for (const [name, part] of parts) {
    const role = /^word\/(document|footnotes|endnotes|header|footer)\d*\.xml$/.exec(name)?.[1];
    if (!role) continue;
    const xml = part.toString();
    if (role === "header" || role === "footer") {
      for (const line of linesOf(xml)) margins.add(`<p>Page ${role}: ${line}</p>`);
    } else {
      for (const [sign, what] of UNREAD) if (sign.test(xml)) unread.add(what);
      const simpler = simplified(xml);
      if (simpler !== xml) parts.set(name, Buffer.from(simpler));
    }
  }
  const buffer = Buffer.from(zipSync(Object.fromEntries(parts), { level: 0 }));
  const convertImage = mammoth.images.imgElement(async () => ({ src: "" }));
  const { value } = await mammoth.convertToHtml({ buffer }, { convertImage });
  const { text } = await readHtml({ source: value + [...margins].join("") });
  return { text, ...(unread.size > 0 && { unread: `Its ${[...unread].join(" and ")} are not read.` }) };
}

/** The archive without its media. An archive can lie about its sizes, so what comes out of it is counted. */
async function unpack(bytes: Uint8Array): Promise<Map<string, Buffer>> {
  const { Unzip, UnzipInflate, unzipSync } = await import("fflate");
  // This only reads the directory, which a file that was cut short has lost.
  unzipSync(bytes, { filter: () => false });
  const parts = new Map<string, Buffer>();
  let unpacked = 0;
  const archive = new Unzip((part) => {
    if (/\/(media|embeddings|fonts)\/|\/$/.test(part.name)) return;
    const pieces: Uint8Array[] = [];
    part.ondata = (error, piece, isLast) => {
      if (error) throw error;
      unpacked += piece.length;
      if (unpacked > MAX_UNPACKED_BYTES) throw new OverLimit(`${MAX_UNPACKED_BYTES} bytes of XML`);
      pieces.push(piece);
      if (isLast && !parts.has(part.name)) parts.set(part.name, Buffer.concat(pieces));
    };
    part.start();
  });
  archive.register(UnzipInflate);
  for (let start = 0; start < bytes.length; start += SLICE_BYTES)
    archive.push(bytes.subarray(start, start + SLICE_BYTES), start + SLICE_BYTES >= bytes.length);
  return parts;
}

/** Rewrites what the library would drop or misplace into forms that it knows. */
function simplified(xml: string): string {
  return (
    xml
      // A field's value, such as a date, and a word that has its pronunciation above it.
      .replace(/<w:rt>.*?<\/w:rt>|<\/?w:(fldSimple|ruby|rubyBase)\b[^<>]*>/gs, "")
      // A row that starts some columns in.
      .replace(
        /<w:gridBefore w:val="(\d+)".*?<\/w:trPr>/gs,
        (properties, columns) =>
          properties + "<w:tc><w:p/></w:tc>".repeat(Math.min(Number(columns), MAX_SKIPPED_COLUMNS)),
      )
  );
}

/** The paragraphs that have words, still escaped. The library does not read headers and footers. */
function linesOf(xml: string): string[] {
  return xml
    .split("</w:p>")
    .map((paragraph) =>
      [...paragraph.matchAll(/<w:t(?: [^<>]*)?>([^<]*)|<w:(?:tab|br)\/>/g)].map(([, text]) => text ?? " ").join(""),
    )
    .filter((line) => /\p{L}/u.test(line));
}
