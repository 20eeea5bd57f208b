// What the pages with forms read from the hub's tools.

export interface Timing {
  schedule_type: string;
  schedule_value: string;
  timezone: string;
}

export interface Schedule extends Timing {
  id: number;
  state: string;
  prompt: string;
  fixed_text: boolean;
  context_mode: string;
  model?: string;
  allow: string[];
  /** In words. */
  timing: string;
  group: string;
  by: string;
  private: boolean;
  next_run: string | null;
  last_runs: { task: number; at: string; state: string }[];
}

export interface Server {
  name: string;
  trust: string;
  kind: string;
  state: string;
  idle: boolean;
  cause?: string;
  tools: string[];
  changed: { tool: string; fields: { field: string; before: unknown; after: unknown }[] }[];
  digest?: string;
}

export interface Group {
  id: string;
  name: string;
  chat?: string;
  person?: string;
  trigger?: string;
  always_respond?: boolean;
  newcomer_tier?: string;
  is_admin: boolean;
  browser: boolean;
  model?: string;
  harness?: string;
  tools?: string[];
  daily_tokens?: number;
  daily_budget?: number;
  monthly_budget?: number;
}

export interface Person {
  id: string;
  name: string;
  tier: string;
  group: string;
  accounts: string[];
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

export interface Note {
  uri: string;
  content: string;
  version?: string;
  versions: number;
  pinned: boolean;
  source?: { at: string; by: string; task?: number; outside?: boolean; editedByHand: boolean };
}

export interface Grant {
  id: number;
  group: string;
  tool: string;
  reason: string;
  destination: string;
  task?: number;
  schedule?: number;
  hook?: number;
  by: string;
  at: string;
}

export interface Hook {
  name: string;
  group: string;
  chat: string;
  prompt: string;
  model?: string;
  tools: string[];
  signature?: string;
  last_delivery?: string;
}

export interface Token {
  id: number;
  name: string;
  tools: string[];
  usable: string[];
  group: string;
  ask: boolean;
  client?: string;
  expires?: string;
  expired: boolean;
}

export interface FormResults {
  tasks_list: { tasks: Schedule[] };
  admin_timing: { timing: string; timezone: string; runs: string[] };
  admin_servers: { servers: Server[] };
  admin_server_add: {
    lines: string[];
    notes: string[];
    version?: string;
    secrets: { name: string; description?: string; required: boolean }[];
  };
  admin_login: { authorization_url: string };
  servers_find: { servers: { name: string; version: string; description?: string; ways: string[] }[] };
  groups_list: { groups: Group[]; people: Person[]; harnesses: string[] };
  groups_invite: { code: string };
  groups_register: { id: string };
  groups_update: { warning?: string };
  admin_invitations: { invitations: { id: string; name: string; tier: string; known: boolean; expires: string }[] };
  admin_grants: { grants: Grant[] };
  hooks_list: { hooks: Hook[] };
  hooks_create: { url: string; signing_key?: string };
  admin_skills: {
    skills: { name: string; description: string; group?: string; shipped: boolean; private: boolean }[];
    problems: string[];
  };
  admin_skill: { description: string; text: string; files: string[]; version: string };
  admin_skill_install: {
    name: string;
    files: { path: string; text: string }[];
    left_out: string[];
    replaces: boolean;
    digest: string;
  };
  admin_tokens: { tokens: Token[]; url: string };
  admin_token_preview: { tools: string[]; unmatched: string[]; servers: string[] };
  admin_token_create: { token: string; url: string; tools: string[] };
  admin_audit: { calls: AuditCall[]; next?: number; timezone: string };
  admin_notes: {
    folders: { uri: string; notes: number }[];
    notes: { uri: string; changed: string }[];
    page: number;
    pages: number;
  };
  admin_note_version: { version?: string };
  admin_note_save: { uri: string };
  admin_note_move: { uri: string };
  admin_trash: { notes: { uri: string; deleted: string }[] };
  memory_search: { results: { uri: string; snippet: string }[]; total: number; pages: number };
  memory_read: Note;
}
