import type { Content, GenerateContentConfig } from "@google/genai/web";
import type { JsonObject } from "@turnwise/transcript";

/** The request as it goes on the wire. `isMixed` says that built-in tools are offered beside functions. */
export function bodyOf(
  contents: Content[],
  { systemInstruction: text, tools, toolConfig, ...generationConfig }: GenerateContentConfig,
  { isMixed, isVertex }: { isMixed: boolean; isVertex: boolean },
): JsonObject {
  const calling = toolConfig?.functionCallingConfig;
  // Beside built-in tools, the mode `AUTO` is refused. Vertex AI has no such flag as the second.
  const mixed = {
    functionCallingConfig: !calling || calling.mode === "AUTO" ? { mode: "VALIDATED" } : calling,
    includeServerSideToolInvocations: isVertex ? undefined : true,
  };
  return {
    contents,
    systemInstruction: text && { role: "user", parts: [{ text }] },
    tools,
    toolConfig: isMixed ? mixed : toolConfig,
    generationConfig,
  };
}
