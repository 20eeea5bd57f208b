// What the page reads from the hub's tools, and what a view is.
import type { Attributes, ComponentChildren, JSX, VNode } from 'preact';
import type { ChatEntry, OpenTask, ShownQuestion } from '../chat.ts';
import type { Story, TaskSummary } from '../step.ts';
import type { FormResults } from './form-types.js';

export interface Health {
  name: string;
  state: string;
  detail?: string;
}

export interface Day {
  day: string;
  groups: { group: string; tokens: number; cost: number; unpriced_calls: number; tool_calls: number }[];
}

export interface Results extends FormResults {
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
    more: boolean;
  };
  admin_chat: { entries: ChatEntry[]; next?: number; unread: number };
  admin_progress: { tasks: OpenTask[] };
  admin_file: { base64: string };
  admin_listen: { messages: { text: string }[] };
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
