/** What people add to a PDF is kept apart from its pages: the values of a form, and text typed on top. */

/** A piece of a page's text. The last two numbers of `transform` are where it starts. */
export interface TextRun {
  str: string;
  hasEOL: boolean;
  transform: number[];
  width: number;
}

/** The fields that are used, of what PDF.js gives. */
export interface Annotation {
  subtype: string;
  rect: [left: number, bottom: number, right: number, top: number];
  contentsObj?: { str: string };
  fieldName?: string;
  alternativeText?: string;
  fieldValue?: string | string[] | null;
  options?: { exportValue: string; displayValue: string }[];
  checkBox?: boolean;
  radioButton?: boolean;
  exportValue?: string;
  buttonValue?: string;
  hidden?: boolean;
  password?: boolean;
}

/** In points. A baseline may lie a little below the box that it labels. */
const BASELINE_SLACK = 3;

/** A page's text, with each annotation in brackets after the words beside it, or else at the end. */
export function withAnnotations(runs: TextRun[], annotations: Annotation[]): string {
  const beside = new Map<TextRun | undefined, string[]>();
  for (const annotation of annotations) {
    const text = textOf(annotation);
    if (!text) continue;
    const label = labelOf(annotation, runs);
    beside.set(label, [...(beside.get(label) ?? []), `[${text}]`]);
  }
  const body = runs.map((run) => [run.str, ...(beside.get(run) ?? [])].join(" ") + (run.hasEOL ? "\n" : "")).join("");
  return [body, ...(beside.get(undefined) ?? [])].join("\n");
}

function textOf(annotation: Annotation): string | undefined {
  const { subtype, contentsObj, fieldValue, options, hidden, password } = annotation;
  if (hidden || password || subtype === "Popup" || subtype === "Link") return undefined;
  if (subtype !== "Widget") return contentsObj?.str && `${subtype === "FreeText" ? "" : "Comment: "}${contentsObj.str}`;
  const name = annotation.alternativeText || annotation.fieldName || "Field";
  if (annotation.checkBox)
    return `${name}: ${fieldValue && fieldValue === annotation.exportValue ? "checked" : "not checked"}`;
  if (annotation.radioButton)
    return fieldValue && fieldValue === annotation.buttonValue ? `${name}: selected (${fieldValue})` : undefined;
  const shown = (value: string): string =>
    options?.find(({ exportValue }) => exportValue === value)?.displayValue ?? value;
  const value = [fieldValue ?? []].flat().map(shown).join(", ");
  return value.trim() && `${name}: ${value}`;
}

/** The nearest words on the same line. A field to type in follows its label, and a box to tick may be on either side. */
function labelOf(
  { rect: [left, bottom, right, top], checkBox, radioButton }: Annotation,
  runs: TextRun[],
): TextRun | undefined {
  let nearest: { run: TextRun; gap: number } | undefined;
  for (const run of runs) {
    const [x = 0, y = 0] = run.transform.slice(4);
    if (y < bottom - BASELINE_SLACK || y > top || run.str.trim() === "") continue;
    if (x > left && !checkBox && !radioButton) continue;
    const gap = Math.max(0, x - right, left - x - run.width);
    if (!nearest || gap < nearest.gap) nearest = { run, gap };
  }
  return nearest?.run;
}
