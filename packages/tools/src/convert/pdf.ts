import { type Annotation, type TextRun, withAnnotations } from "./pdf-annotations.ts";

export interface PdfSetup {
  /** The folder of Adobe's character maps, which Chinese, Japanese and Korean fonts refer to. */
  characterMaps?: string | undefined;
  /** Where the library's warnings arrive, if they can be caught. */
  warnings?: Set<string>;
}

/** The library's warnings that mean that it left text out. */
const SKIPPED_TEXT =
  /translateFont failed|preEvaluateFont failed|Font .* is not available\.|getTextContent - ignoring (XObject|errors)|ignoring sub-stream|Invalid stream/;
/** A font that does not say which letters it draws gives control characters. */
const NOT_LETTERS = /[^\P{Cc}\t\n\r]|\uFFFD/gu;
const SKIPPED_PICTURE = /Image exceeded|getOperatorList - ignoring/;
/** A blank page may have a background, a frame and a rule or two. More may be letters drawn as outlines. */
const MAX_BLANK_SHAPES = 4;
const MAX_PAGES_NAMED = 20;

export async function readPdf(
  { bytes }: { bytes: Uint8Array },
  { characterMaps, warnings }: PdfSetup,
): Promise<{ pages: string[]; unread?: string; onlyBlank?: boolean }> {
  const { getDocumentProxy, getResolvedPDFJS } = await import("unpdf");
  // The library takes over the buffer that it is given.
  const document = await getDocumentProxy(new Uint8Array(bytes), {
    verbosity: warnings ? 1 : 0,
    // No picture is decoded. Each gives a warning instead.
    maxImageSize: 0,
    ...(characterMaps && { cMapUrl: characterMaps, cMapPacked: true }),
  });
  try {
    const pages: string[] = [];
    const empty: number[] = [];
    let blanks = 0;
    const partial: number[] = [];
    const { OPS } = await getResolvedPDFJS();
    // A broken font is warned of once, on the first page that uses it.
    let hasBrokenFont = false;
    for (let number = 1; number <= document.numPages; number++) {
      warnings?.clear();
      const page = await document.getPage(number);
      const runs = (await page.getTextContent()).items.filter((item): item is typeof item & TextRun => "str" in item);
      const skipped = [...(warnings ?? [])].filter((warning) => SKIPPED_TEXT.test(warning));
      const raw = withAnnotations(runs, (await page.getAnnotations()) as Annotation[]);
      const text = raw.replace(NOT_LETTERS, "\uFFFD");
      if (text.trim() === "" && warnings && skipped.length === 0) {
        const { fnArray } = await page.getOperatorList();
        const shapes = fnArray.filter((operator) => operator === OPS.constructPath).length;
        const hasPicture = [...warnings].some((warning) => SKIPPED_PICTURE.test(warning));
        if (!hasPicture && shapes <= MAX_BLANK_SHAPES) blanks++;
      }
      page.cleanup();
      pages.push(text);
      hasBrokenFont ||= skipped.some((warning) => warning.includes("Font"));
      if (text.trim() === "") empty.push(number);
      else if (skipped.length > 0 || text.includes("\uFFFD")) partial.push(number);
    }
    const info: { IsXFAPresent?: boolean; IsAcroFormPresent?: boolean } = (await document.getMetadata()).info;
    const gaps = [
      empty.length > 0 && `These pages are blank, scanned or damaged, and have no text: ${listOf(empty)}.`,
      partial.length > 0 &&
        `Some text is missing from these pages, whose fonts or content cannot be read: ${listOf(partial)}.`,
      hasBrokenFont && "Text in a font that cannot be read is missing wherever that font is used.",
      info.IsXFAPresent && !info.IsAcroFormPresent && "It holds an XFA form, which is not read.",
    ].filter(Boolean);
    const onlyBlank = gaps.length === 1 && blanks > 0 && blanks === empty.length && blanks < pages.length;
    return { pages, ...(gaps.length > 0 && { unread: gaps.join(" ") }), ...(onlyBlank && { onlyBlank }) };
  } finally {
    await document.loadingTask.destroy();
  }
}

function listOf(pages: number[]): string {
  const more = pages.length - MAX_PAGES_NAMED;
  return pages.slice(0, MAX_PAGES_NAMED).join(", ") + (more > 0 ? ` and ${more} more` : "");
}
