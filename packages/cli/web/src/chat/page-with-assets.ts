const LINKS = [
  { selector: 'link[rel~="stylesheet"][href]', attribute: "href" },
  { selector: "script[src]", attribute: "src" },
  { selector: "img[src]", attribute: "src" },
];

/** A browser tells the kind of any other picture from its bytes. */
const TYPES: Record<string, string> = {
  css: "text/css;charset=utf-8",
  js: "text/javascript;charset=utf-8",
  mjs: "text/javascript;charset=utf-8",
  svg: "image/svg+xml",
};

const RELATIVE_IMPORT = /(\b(?:from|import)\s*\(?\s*)(["'])(\.{0,2}\/[^"'\n]+)\2/g;
const MAX_FILES = 200;

/**
 * The preview can fetch nothing, so the styles, scripts, modules and pictures that `read` finds are put into the page.
 * `missing` names those that it did not.
 */
export async function pageWithAssets(
  path: string,
  html: string,
  read: (path: string) => Promise<Blob>,
): Promise<{ html: string; missing: string[] }> {
  // Nothing in a parsed document runs or loads.
  const page = new DOMParser().parseFromString(html, "text/html");
  const links = LINKS.flatMap(({ selector, attribute }) =>
    Array.from(page.querySelectorAll(selector), (element) => ({
      element,
      attribute,
      address: element.getAttribute(attribute) ?? "",
    })),
  ).filter(({ address }) => !/^(\w+:|\/\/)/.test(address));
  const wanted = new Set(links.map(({ address }) => resolve(path, address)));
  const imports: Record<string, string> = {};
  const missing: string[] = [];

  /** A module at a `data:` address has no folder, so its imports get names that the import map knows. */
  function withMappedImports(from: string, script: string): string {
    return script.replace(RELATIVE_IMPORT, (_, lead, quote, address) => {
      wanted.add(resolve(from, address));
      return `${lead}${quote}${nameOf(resolve(from, address))}${quote}`;
    });
  }

  for (const script of page.querySelectorAll('script[type="module"]'))
    script.textContent = withMappedImports(path, script.textContent ?? "");
  if (wanted.size === 0) return { html, missing };
  // The set grows as modules are read.
  for (const file of wanted) {
    const bytes = Object.keys(imports).length < MAX_FILES ? await read(file).catch(() => undefined) : undefined;
    const type = TYPES[file.split(".").at(-1)?.toLowerCase() ?? ""] ?? "image/png";
    const content = bytes && type.includes("javascript") ? withMappedImports(file, await bytes.text()) : bytes;
    if (content === undefined) missing.push(file);
    else imports[nameOf(file)] = await dataAddress(new Blob([content], { type }));
  }
  for (const { element, attribute, address } of links)
    element.setAttribute(attribute, imports[nameOf(resolve(path, address))] ?? address);
  if (page.querySelector("script")) {
    const textContent = JSON.stringify({ imports }).replaceAll("<", "\\u003c");
    page.head.prepend(Object.assign(page.createElement("script"), { type: "importmap", textContent }));
  }
  return { html: (page.doctype ? "<!doctype html>" : "") + page.documentElement.outerHTML, missing };
}

function nameOf(file: string): string {
  return `file/${file}`;
}

/** The path that an address in the file `from` leads to. One with a leading slash starts beside that file too. */
function resolve(from: string, address: string): string {
  const names = from.split(/[\\/]/).slice(0, -1);
  // Unlike `decodeURIComponent`, this takes a lone percent sign.
  const plain =
    new URLSearchParams(`path=${address.replace(/[?#].*/, "").replace(/[+&]/g, encodeURIComponent)}`).get("path") ?? "";
  for (const name of plain.split("/")) {
    if (name === ".." && names.length > 0) names.pop();
    else if (name !== "." && name !== "") names.push(name);
  }
  return names.join("/");
}

function dataAddress(bytes: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = reject;
    reader.readAsDataURL(bytes);
  });
}
