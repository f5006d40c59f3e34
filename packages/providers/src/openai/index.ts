export type { HttpModelOptions, Price } from "../model/options.ts";
export { type OpenAICompatibleOptions, openaiCompatible } from "./compatible.ts";
export { type LMStudioOptions, lmstudio } from "./lmstudio.ts";
