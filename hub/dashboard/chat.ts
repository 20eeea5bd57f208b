// What `admin_chat`, `admin_progress` and `admin_approvals` give, and the page draws. It imports nothing, so that the
// page's type check, which knows no Node, can read it.

export interface ShownQuestion {
  id: number;
  group: string;
  task?: number;
  /** The principal whose turn asks. */
  requester?: string;
  /** The principal who was asked. */
  decider: string;
  /** Whether the owner's answer counts. Another person's question is theirs to answer. */
  answerable: boolean;
  state: 'open' | 'answered' | 'expired' | 'withdrawn' | 'replaced';
  answer?: string;
  decided_by?: string;
  /** The agent's question, or the reason for an approval. */
  text: string;
  choices?: string[];
  expires: string;
  /** This and the rest are an approval's. */
  tool?: string;
  args?: Record<string, unknown>;
  summary?: string;
  details?: string;
  answers?: string[];
  /** What each of `answers` allows. */
  meanings?: Record<string, string>;
  reading?: string[];
  always?: boolean;
}

export interface ChatFile {
  id: string;
  name: string;
  mime: string;
  /** Unset once the hub no longer has it. */
  bytes?: number;
}

export interface ChatEntry {
  key: string;
  at_ms: number;
  chat: string;
  role: 'person' | 'agent' | 'hub';
  /** A person's words, or an agent's Markdown. */
  text: string;
  /** What code wrote, such as the list of changes. */
  note?: string;
  files: ChatFile[];
  task?: number;
  /** Of a person's message, the state of the task that it went to. */
  state?: string;
  /** The question that this message asked. */
  question?: ShownQuestion;
}

export interface OpenTask {
  id: number;
  state: string;
  /** Set for a background task: its brief. */
  brief?: string;
  /** How many of the person's messages it holds. */
  messages: number;
  draft?: string;
  checklist?: string;
}
