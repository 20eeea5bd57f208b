// A task's trace, as `admin_trace` and `admin_story` give it and the page draws it. It imports nothing, so that the
// page's type check, which knows no Node, can read it.

export type Happening =
  /** For a `prompt`, which no person typed just then, `from` is the task's kind. */
  | { kind: 'message'; from: string; text: string; prompt?: true }
  /** A pinned note has no snippet. */
  | { kind: 'memory'; memories: { source: string; snippet?: string }[] }
  | {
      kind: 'model';
      model: string;
      status: number;
      input_tokens: number;
      cached_tokens: number;
      output_tokens: number;
      cost?: number;
    }
  /** `result` is the start of what it returned, and `started` the background task that it made. */
  | { kind: 'tool'; tool: string; args: string; state: string; detail?: string; result?: string; started?: number }
  | {
      kind: 'question';
      id: number;
      tool?: string;
      text: string;
      /** `open`, `expired`, `withdrawn`, or the answer and who gave it. */
      outcome: string;
      answer?: string;
      decided_by?: string;
      /** The task at the question's other end: the one that asked it, or the one that went on from it. */
      asked_in?: number;
      continued_in?: number;
    }
  | { kind: 'reply'; chat: string; text: string; state: string; error?: string };

/** `offset_ms` counts from when the task was made. */
export type Step = Happening & { offset_ms: number; duration_ms?: number };

export interface TaskSummary {
  id: number;
  kind: string;
  group: string;
  chat: string;
  by: string;
  state: string;
  attempts: number;
  outside_data: boolean;
  request: string;
  created: string;
  duration_ms?: number;
  tokens: number;
  /** In dollars, without the calls whose price is unknown. */
  cost: number;
  unpriced_calls: number;
}

export interface Story extends TaskSummary {
  /** The request's first task, and each that went on from an answer. */
  parts: { id: number; state: string; steps: Step[]; result?: string }[];
}
