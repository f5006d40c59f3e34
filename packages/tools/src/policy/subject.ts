/** One thing that must be allowed: a path, a host, a tool, or one command of a command line. */
export interface Subject {
  /** Whether the pattern covers it beyond doubt. An allow needs this. */
  is(pattern: string): boolean;
  /** Whether the pattern covers any reading of it. This is enough for a deny or an ask. */
  mayBe(pattern: string): boolean;
  /** Patterns that cover it and others like it, the narrowest first. */
  suggestions?(): string[];
}

/** Why a target asks even under a broad allow. */
export interface Protection {
  /** Stands in requests and the audit trail as a rule's name does. */
  name: string;
  reason: string;
  /** Whether the pattern was written with such targets in mind, as `.env*` was and `**` was not. */
  isNamedBy(pattern: string): boolean;
}

/** An action, made ready for rules. */
export interface Reading {
  /** Empty when the action does not say what it touches. */
  subjects: Subject[];
  /** What a remembered approval stores. Absent when nothing narrow can be remembered. */
  grant?: string;
  runsByDefault: boolean;
  protection?: Protection;
}
