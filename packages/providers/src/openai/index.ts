export { type OpenAICompatibleOptions, openaiCompatible } from "./compatible.ts";
export { lmstudio } from "./lmstudio.ts";
export { type OpenAIOptions, openai } from "./openai.ts";
