import { checkOptionNames } from "@turnwise/transcript/options";
import type { AgentProvider } from "@turnwise/transcript/provider";
import type { ModelReference } from "../options.ts";
import { SHARED_OPTIONS, type TeamOptions } from "./options.ts";
import { team } from "./team.ts";

/** A team's options, with a model in place of each role. */
export interface CodingTeamOptions extends Omit<TeamOptions, "planner" | "roles" | "solo"> {
  planner: ModelReference;
  /** Each of these defaults to the planner's model. */
  coder?: ModelReference;
  architect?: ModelReference;
  vision?: ModelReference;
}

const READING = ["fs_read", "fs_list", "fs_search", "web_*", "skill_load"];

/** A planner that reads and coordinates, an architect that designs, a coder that alone may write, and a role that sees images. */
export function codingTeam(given: CodingTeamOptions): AgentProvider {
  checkOptionNames("codingTeam()", given, { ...SHARED_OPTIONS, coder: true, architect: true, vision: true });
  const { planner, coder = planner, architect = planner, vision = planner, ...options } = given;
  return team({
    ...options,
    solo: "coder",
    planner: {
      model: planner,
      readOnly: true,
      tools: [...READING, "ask_user"],
      instructions: "You may read, but only the coder changes anything.",
    },
    roles: {
      architect: {
        model: architect,
        readOnly: true,
        tools: READING,
        description: "Reads the code, then designs or reviews a change. Cannot write.",
        instructions:
          "You are the architect. Read what you need, then report a concrete design: which files change, and how.",
      },
      coder: {
        model: coder,
        description: "Edits files and runs commands.",
        instructions:
          "You are the coder. Make the change that you were given, and no other. Report what you changed and how you checked it.",
      },
      vision: {
        model: vision,
        readOnly: true,
        images: true,
        tools: ["fs_read"],
        description: "Sees the images in the user's message, and answers questions about them.",
        instructions: "Report what the images show, precisely enough for someone who cannot see them.",
      },
    },
  });
}
