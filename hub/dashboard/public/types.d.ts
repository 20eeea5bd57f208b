// What the page reads from the hub's tools, and what a view is.
import type { Attributes, ComponentChildren, JSX, VNode } from 'preact';
import type { ChatEntry, OpenTask, ShownQuestion } from '../chat.ts';
import type { Story, TaskSummary } from '../step.ts';

export interface Health {
  name: string;
  state: string;
  detail?: string;
}

export interface Schedule {
  id: number;
  state: string;
  prompt: string;
  schedule_type: string;
  schedule_value: string;
  timezone: string;
  group: string;
  next_run: string | null;
  last_runs: { task: number; at: string; state: string }[];
}

export interface Server {
  name: string;
  trust: string;
  state: string;
  idle: boolean;
  cause?: string;
  tools: string[];
  changed: { tool: string; fields: { field: string; before: unknown; after: unknown }[] }[];
  digest?: string;
}

export interface Group {
  id: string;
  chat?: string;
  person?: string;
  is_admin: boolean;
  model?: string;
  tools?: string[];
  always_approved: string[];
}

export interface Day {
  day: string;
  groups: { group: string; tokens: number; cost: number; tool_calls: number }[];
}

export interface AuditCall {
  id: number;
  at: string;
  group: string;
  by: string;
  via: string;
  task?: number;
  tool: string;
  args: string;
  state: string;
  detail?: string;
  duration_ms?: number;
}

export interface Results {
  status_overview: {
    version: string;
    model?: string;
    channels: Health[];
    agents: Health[];
    servers: Health[];
    queue: Record<'running' | 'waiting' | 'set_aside' | 'unsent' | 'failed_sends' | 'open_questions', number>;
  };
  admin_names: Record<'groups' | 'callers' | 'chats', Record<string, string>>;
  admin_activity: { days: Day[] };
  status_usage: {
    cost: number | null;
    unpriced_calls: number;
    budgets: { period: string; group?: string; limit: number; spent: number }[];
  };
  admin_requests: { requests: TaskSummary[]; next?: number };
  admin_story: Story;
  admin_audit: { calls: AuditCall[]; next?: number };
  admin_approvals: { approvals: ShownQuestion[]; closed: ShownQuestion[] };
  admin_queue: {
    tasks: {
      id: number;
      kind: string;
      group: string;
      state: string;
      request: string;
      result?: string;
      created: string;
    }[];
    sends: { id: number; chat: string; state: string; error?: string; text: string }[];
  };
  admin_chat: { entries: ChatEntry[]; next?: number; unread: number };
  admin_progress: { tasks: OpenTask[] };
  admin_file: { base64: string };
  admin_listen: { messages: { text: string }[] };
  admin_servers: { servers: Server[] };
  admin_server_add: {
    lines: string[];
    notes: string[];
    version?: string;
    secrets: { name: string; description?: string; required: boolean }[];
  };
  admin_tokens: { tokens: { name: string; tools: string[]; group: string; ask: boolean; expires?: string }[] };
  admin_token_create: { token: string; tools: string[]; unmatched?: string[] };
  tasks_list: { tasks: Schedule[] };
  groups_list: {
    groups: Group[];
    people: { id: string; name: string; tier: string; group: string; accounts: string[] }[];
  };
  memory_list: { notes: { uri: string }[]; total: number; pages: number };
  memory_search: { results: { uri: string; snippet: string }[]; total: number; pages: number };
  memory_read: { uri: string; content: string; source?: { at: string; by: string; task?: number; outside?: boolean } };
}

export type Child = ComponentChildren;

export interface Hyperscript {
  <Tag extends keyof JSX.IntrinsicElements>(
    tag: Tag,
    attributes?: string | (JSX.IntrinsicElements[Tag] & Record<`data-${string}`, unknown>),
    ...children: Child[]
  ): VNode;
  <Props>(component: (props: Props) => Child, props: Props & Attributes, ...children: Child[]): VNode;
}

/** The part of the address after `#/name`. */
export interface Place {
  id?: string;
  query: URLSearchParams;
}

export interface OfferedGroup {
  id: string;
  tools: { name: string; server: string; description: string; changes: boolean }[];
}

export interface SignInRequest {
  client: { name: string; publisher?: string; redirect: string };
  code: string;
  /** Only once the browser is known to be the owner's. */
  groups?: OfferedGroup[];
}
