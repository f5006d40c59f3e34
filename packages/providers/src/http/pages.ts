import type { ModelInfo } from "@turnwise/transcript/provider";

/** Gathers a list of models that comes in pages. `next` is the cursor of the following page, if there is one. */
export async function allPages(
  page: (cursor: string | undefined) => Promise<{ models: ModelInfo[]; next?: string | undefined }>,
): Promise<ModelInfo[]> {
  const found = new Map<string, ModelInfo>();
  const asked = new Set<string | undefined>();
  // A cursor that does not advance would never end.
  for (let cursor: string | undefined; !asked.has(cursor); ) {
    asked.add(cursor);
    const { models, next } = await page(cursor);
    for (const model of models) found.set(model.id, model);
    cursor = next || undefined;
  }
  return [...found.values()];
}
