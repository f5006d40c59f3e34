const fenceLine = /^ {0,3}(`{3,}|~{3,})(.*)$/;
/** After a blank line, these carry on the list or code above them. */
const continuation = /^(\s|[-*+](\s|$)|\d{1,9}([.)](\s|$)|$))/;
/** Link definitions, footnotes and some HTML reach across blank lines. */
const farReaching = /\]:|^ {0,3}<(?:[!?]|pre|script|style|textarea)/i;

/**
 * Cuts Markdown into pieces that mean the same apart as together, so that a delta costs the parsing of the last
 * piece alone. Joined, they give the text back.
 */
export function splitBlocks(text: string): string[] {
  const blocks: string[] = [];
  let block = "";
  let fence: string | undefined;
  let afterBlank = false;
  for (const whole of text.split(/(?<=\n)/)) {
    const line = whole.trimEnd();
    const [, marks, rest = ""] = fenceLine.exec(line) ?? [];
    if (fence) {
      if (marks?.startsWith(fence) && rest === "") fence = undefined;
    } else {
      if (farReaching.test(line)) return [text];
      if (afterBlank && line !== "" && !continuation.test(line)) {
        blocks.push(block);
        block = "";
      }
      if (marks && !(marks[0] === "`" && rest.includes("`"))) {
        // An indented fence may belong to a list item, and then it ends with the item. That takes a parser to tell.
        if (line[0] === " ") return [...blocks, text.slice(blocks.join("").length)];
        fence = marks;
      }
    }
    afterBlank = /^[ \t]*\r?\n$/.test(whole);
    block += whole;
  }
  return [...blocks, block];
}
