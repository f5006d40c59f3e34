/** One thing that must be allowed: a path, a host, a tool, or one command of a command line. */
export interface Subject {
  /** Whether the pattern covers it beyond doubt. An allow needs this. */
  is(pattern: string): boolean;
  /** Whether the pattern covers any reading of it. This is enough for a deny or an ask. */
  mayBe(pattern: string): boolean;
}

/** An action, made ready for rules. */
export interface Reading {
  /** Empty when the action does not say what it touches. */
  subjects: Subject[];
  /** What a remembered approval stores. Absent when nothing narrow can be remembered. */
  grant?: string;
  runsByDefault: boolean;
}
