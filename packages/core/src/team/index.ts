export type { Role, TeamOptions } from "./options.ts";
export { type CodingTeamOptions, codingTeam } from "./preset.ts";
export { type RouterOptions, router } from "./router.ts";
export { team } from "./team.ts";
