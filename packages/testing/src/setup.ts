/** What points one agent CLI at a scripted server. */
export interface Setup {
  command: string;
  args?: string[];
  model: string;
  env: Record<string, string>;
  /** By path under HOME. An object is written as JSON. */
  files?: Record<string, string | object>;
}

/** As long as a real key, since short values are not taken for secrets. */
export const dummyKey = "dummy-key-for-tests-0123";
