import { z } from "zod";

export const Query = z.object({
  pattern: z.string().min(1).max(2000).describe("A regular expression, matched against each line"),
  path: z.string().optional().describe("A folder or file. By default, the project's root"),
  glob: z.string().max(1000).optional().describe("Only files like this, such as *.ts"),
  literal: z.boolean().optional().describe("Take the pattern as plain text"),
  ignoreCase: z.boolean().optional(),
});

export type Query = z.infer<typeof Query>;

export interface Match {
  name: string;
  line: number;
  text: string;
}
