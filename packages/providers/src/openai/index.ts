export { type OpenAICompatibleOptions, openaiCompatible } from "./compatible.ts";
export { lmstudio } from "./lmstudio.ts";
export { openai } from "./openai.ts";
