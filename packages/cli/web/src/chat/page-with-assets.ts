const ASSETS = [
  { selector: 'link[rel~="stylesheet"][href]', attribute: "href", type: "text/css;charset=utf-8" },
  { selector: "script[src]", attribute: "src", type: "text/javascript;charset=utf-8" },
  { selector: 'img[src$=".svg"]', attribute: "src", type: "image/svg+xml" },
];

/** The preview can fetch nothing, so the styles, scripts and drawings that `read` finds are put into the page. */
export async function pageWithAssets(path: string, read: (path: string) => Promise<Blob>): Promise<string> {
  const html = await (await read(path)).text();
  // Nothing in a parsed document runs or loads.
  const page = new DOMParser().parseFromString(html, "text/html");
  const folder = path.replace(/[^\\/]*$/, "");

  async function embed(element: Element, attribute: string, type: string): Promise<void> {
    const address = element.getAttribute(attribute) ?? "";
    if (/^(\w+:|\/\/)/.test(address)) throw new Error("It is not a file.");
    const bytes = await read(folder + decodeURIComponent(address.replace(/^\/|[?#].*/g, "")));
    element.setAttribute(attribute, await dataAddress(new Blob([bytes], { type })));
  }

  const outcomes = await Promise.allSettled(
    ASSETS.flatMap(({ selector, attribute, type }) =>
      Array.from(page.querySelectorAll(selector), (element) => embed(element, attribute, type)),
    ),
  );
  if (outcomes.every(({ status }) => status === "rejected")) return html;
  return (page.doctype ? "<!doctype html>" : "") + page.documentElement.outerHTML;
}

function dataAddress(bytes: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result as string);
    reader.onerror = reject;
    reader.readAsDataURL(bytes);
  });
}
