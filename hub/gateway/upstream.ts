// A server behind the gateway. Built-in and third-party servers look the same from here.
import { randomUUID } from 'node:crypto';
import type {
  CallToolResult,
  ClientCapabilities,
  InputRequests,
  LoggingMessageNotification,
  Progress,
  Result,
  Tool,
} from '@modelcontextprotocol/server';
import { CALLER_META_KEY, type Caller } from '../access/caller.ts';
import type { CallFacts, ToolFacts, Trust } from '../access/policy.ts';
import type { Group } from '../directory/groups.ts';
import type { Health } from '../runtime/health.ts';
import type { Turn } from '../sessions/turn.ts';

export type Arguments = Record<string, unknown>;

/** Set to `true` in a result's `_meta`, it asks that the person get the result's text unedited. */
export const VERBATIM_META_KEY = 'hubbub/verbatim';

/** A capability that only this process declares. By it the hub knows a third-party server that is the hub itself. */
export const OWN_MARK = `hubbub/${randomUUID()}`;

export interface Assessment extends Pick<CallFacts, 'admin' | 'ownerDecides' | 'effects'> {
  /** What will happen, and to what, as the first line of a card: "Delete the note …". */
  summary?: string;
  /** What else a card must show, beside the arguments. Others' words in it go through `labelled`. */
  details?: string;
  /**
   * What the card showed, where the arguments alone do not fix it, as JSON. The call is handed it when it runs, so that it
   * does exactly that, however much later it is approved.
   */
  plan?: unknown;
  /** What it acts on, where that is narrower than its destinations. A newer call replaces only one with the same. */
  target?: string;
  /** The name under which its grants are kept, where that is not its own. */
  grantsFor?: string;
  /** What a changing call acts on, for the change list. Unset for a change that shows itself, such as a message here. */
  subject?: string;
}

/** For a tool that has to fetch what its card shows: the turn to label and, once the call is approved, that card's plan. */
export type Assessed = Pick<CallOptions, 'turn' | 'plan'>;

export interface UpstreamTool extends Pick<
  ToolFacts,
  'needs' | 'proposable' | 'only' | 'excludedWith' | 'changes' | 'held'
> {
  /** Under the server's own name for it. */
  definition: Tool;
  /** A shorter definition, since an agent's is paid for in every request. */
  forAgents?(): Tool;
  /** Its results are outside data. */
  outside: boolean;
  /** An agent's prompt only names it, and the agent looks it up when it needs it. */
  deferred?: boolean;
  /** A deferred tool that is of use only in some state, such as with a page open, is in the prompt while that lasts. */
  shownWhile?: (caller: Caller) => boolean;
  /** Its results hold nothing private. */
  public?: boolean;
  /** A server with limited trust says that it only reads, which counts once the owner has granted `reading`. */
  claimsToRead?: boolean;
  /** Arguments that may be a password. The log and the journal do not show them. */
  secrets?: string[];
  /** Follows its description, for what only some callers may know, such as the names of their group's hosts. */
  addendum?: (caller: Caller) => string;
  /** The destination that a schedule's `allow` means, where that is no site or recipient. */
  destinationNamed?: (written: string, caller: Caller) => string;
  /** An assessment's `target`, for a tool that works it out only when someone is asked. */
  targetOf?: (args: Arguments) => string;
  /** Looks at a call before anyone is asked about it. It changes nothing, and throws a `Refusal` for one that cannot succeed. */
  assess(args: Arguments, caller: Caller, signal?: AbortSignal, call?: Assessed): Assessment | Promise<Assessment>;
}

/** The outside client behind a request, which a server may ask for input while it works. */
export interface Peer {
  /** The same for all requests with one token. */
  bearerId: string;
  /** The same object for all requests of one session. */
  session: object;
  capabilities: ClientCapabilities;
  /** Answers that came with the request itself. */
  inputResponses?: Arguments;
  /** Resolves with the answers, under the keys of the requests. */
  ask(requests: InputRequests): Promise<Arguments>;
  log(entry: LoggingMessageNotification['params']): void;
}

export interface CallOptions {
  /** The running turn, which an agent's call must have. */
  turn?: Turn;
  /** A person has said yes to this very call. */
  approved?: boolean;
  /** From its `Assessment`. */
  plan?: unknown;
  signal?: AbortSignal;
  onprogress?: (progress: Progress) => void;
  peer?: Peer;
}

/** An answer that is a JSON-RPC error. Thrown from a handler, it reaches the client as it is. */
export class RpcError extends Error {
  readonly code: number;
  readonly data: unknown;

  constructor(code: number, message: string, data?: unknown) {
    super(message);
    this.code = code;
    this.data = data;
  }
}
export const INVALID_PARAMS = -32602;
export const REFUSED = -32000;

export type ListName = 'resources' | 'resourceTemplates' | 'prompts';
/** A resource, a template or a prompt, with all the fields that its server gave it. */
export type Listed = { name: string; uri?: string; uriTemplate?: string } & Arguments;
export interface Lookup {
  method: 'resources/read' | 'prompts/get' | 'completion/complete';
  params: Arguments;
}

/** What a server has beside tools. */
export interface UpstreamResources {
  /** The URI scheme that is a built-in server's alone. */
  scheme?: string;
  has(list: ListName): boolean;
  list(list: ListName, caller: Caller): Promise<Listed[]>;
  get(lookup: Lookup, options: CallOptions): Promise<Result>;
  /** Asks to be told of a resource's updates, until the returned function is called. */
  watch?(uri: string): Promise<() => void>;
}

export interface Upstream {
  readonly name: string;
  readonly trust: Trust;
  offeredTo(group: Group): boolean;
  tools(): readonly UpstreamTool[];
  readonly resources?: UpstreamResources;
  /** What a trusted server tells models about itself. */
  instructions?(): string | undefined;
  /** Resolves once its first attempt to connect is over. */
  started?(): Promise<void>;
  /** Adds the tools that a built-in server leaves out until they are wanted. */
  loadTools?(): Promise<void>;
  /**
   * A tool's own failure is a result with `isError`. It throws a `Refusal` for a call that was not sent, an `RpcError`
   * for the server's error, and anything else when the outcome is unknown.
   */
  callTool(
    params: { name: string; arguments: Arguments; _meta?: Arguments },
    options: CallOptions,
  ): Promise<CallToolResult>;
  health(): Health;
  close(): Promise<void>;
}

/** A tool's definition as this caller is shown it. */
export function definitionFor(tool: UpstreamTool, caller: Caller): Tool {
  const { addendum } = tool;
  const definition = (caller.via === 'agent' && tool.forAgents?.()) || tool.definition;
  return addendum ? { ...definition, description: `${definition.description} ${addendum(caller)}` } : definition;
}

export function isDeferredFor({ deferred, shownWhile }: UpstreamTool, caller: Caller): boolean {
  return deferred === true && !shownWhile?.(caller);
}

export function errorResult(text: string): CallToolResult {
  return { isError: true, content: [{ type: 'text', text }], structuredContent: { error: text } };
}

export function textOf({ content }: CallToolResult): string {
  return content.flatMap((block) => (block.type === 'text' ? [block.text] : [])).join('\n');
}

/** A request's `_meta` for a server: a caller's own stamp is removed, and only a trusted server gets the hub's. */
export function stamped(given: Arguments | undefined, caller: Caller, trust: Trust): Arguments | undefined {
  const { [CALLER_META_KEY]: _forged, ...meta } = given ?? {};
  if (trust === 'builtin' || trust === 'trusted') meta[CALLER_META_KEY] = caller;
  return Object.keys(meta).length > 0 ? meta : undefined;
}
