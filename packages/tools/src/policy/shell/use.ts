/** The files that a search opens, as absolute paths. */
export interface Found {
  files: string[];
  /** Set if it may open others too. */
  isPartial?: boolean;
}

/** What one program does with files, as far as its arguments show. */
export interface Use {
  /** Whether it only reads, and nothing but the files below. */
  onlyLooks: boolean;
  /** Paths as they were written. A relative one starts at the command's folder. */
  reads?: string[];
  writes?: string[];
  /** Words that may or may not be paths. */
  mentions?: string[];
  /** Finds the files that it reads without naming them. */
  reaches?(folder: string): Promise<Found>;
  /** Finds the files whose names it gives, which `-exec` or `xargs` may hand to a program that reads them. */
  lists?(folder: string): Promise<Found>;
  /** Set if `reaches` starts the program to ask it, which must wait until the rest of the line is allowed. */
  startsProgram?: boolean;
}
