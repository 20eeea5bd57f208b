// The hub's tools as a model meets them, under the name that each runtime gives them.
import type { Readable } from 'node:stream';
import { z } from 'zod';
import { MCP_NAME } from '../../agent/contract.ts';
import type { Caller } from '../access/caller.ts';
import { parseJson } from '../runtime/text.ts';
import { watchEvents } from './events.ts';

/** Codex lists the tools under this name, and Claude Code puts it before theirs. */
const NAMESPACE = `mcp__${MCP_NAME}`;
/** OpenCode's is the second. Other agents have none. */
const PREFIX = new RegExp(`^(${NAMESPACE}(__|\\.)|${MCP_NAME}_)`);

/** By the hub's own names. */
export interface KnownTools {
  has(name: string): boolean;
  /** Whether it is left out of this caller's prompts now. */
  isDeferred(name: string, caller: Caller): boolean;
}

/** The names without a prefix that mean a tool of the hub. */
type BareNames = Pick<KnownTools, 'has'>;

/** The hub's own name for a tool that a model has named. */
export const withoutPrefix = (name: string): string => name.replace(PREFIX, '');

export function isHubTool(known: BareNames, name: string, namespace?: string): boolean {
  return namespace === NAMESPACE || PREFIX.test(name) || known.has(name);
}

const named = z.object({ name: z.string().optional(), function: z.object({ name: z.string() }).optional() });
const listing = z.looseObject({ tools: z.array(z.unknown()) });

/** Where a request has the hub's tools in their namespace, a bare name is the agent's own, though a server may have it too. */
export function bareNamesIn(body: unknown, known: BareNames): BareNames {
  const tools = listing.safeParse(body).data?.tools ?? [];
  return tools.some((tool) => named.safeParse(tool).data?.name?.startsWith(NAMESPACE)) ? new Set() : known;
}

/** An agent knows all of the hub's tools, and the model is sent only those that are not deferred. */
export function withoutDeferred(body: unknown, isDeferred: (name: string) => boolean): unknown {
  const holder = listing.safeParse(body).data;
  if (!holder) return body;
  const tools = holder.tools.flatMap((tool) => {
    const { data } = named.safeParse(tool);
    const name = data?.function?.name ?? data?.name ?? '';
    if (name === NAMESPACE) return [withoutDeferred(tool, isDeferred)];
    if (isDeferred(withoutPrefix(name))) return [];
    if (PREFIX.test(name)) loosen(tool);
    return [tool];
  });
  return { ...holder, tools };
}

const isObject = (value: unknown): value is Record<string, unknown> => typeof value === 'object' && value !== null;

/** OpenCode closes every schema to further arguments, which costs 29 bytes a tool and matters only in strict mode. */
function loosen(offered: unknown): void {
  const tool = isObject(offered) ? (offered.function ?? offered) : undefined;
  const schema = isObject(tool) && tool.strict !== true ? (tool.parameters ?? tool.input_schema) : undefined;
  if (isObject(schema) && schema.additionalProperties === false) delete schema.additionalProperties;
}

const MAY_CALL = /"(tool_use|function_call|custom_tool_call|tool_calls)"/;
const call = z.object({
  type: z.enum(['tool_use', 'function_call', 'custom_tool_call']),
  name: z.string(),
  namespace: z.string().nullish(),
});
const chatCall = z.object({ function: z.object({ name: z.string().min(1) }) });
const chatPart = z.object({ tool_calls: z.array(z.unknown()).nullish() }).nullish();
/** Where an answer or one of its events holds calls, in any of the three protocols. */
const holders = z.object({
  content_block: z.unknown().optional(),
  item: z.unknown().optional(),
  content: z.array(z.unknown()).nullish(),
  output: z.array(z.unknown()).nullish(),
  choices: z.array(z.object({ delta: chatPart, message: chatPart })).nullish(),
});

/** Calls `onOwnTool` as soon as the model's answer has named a tool that is not the hub's. */
export function watchCalls(answer: Readable, streamed: boolean, known: BareNames, onOwnTool: () => void): void {
  const read = (json: string): void => {
    const found = MAY_CALL.test(json) ? holders.safeParse(parseJson(json)).data : undefined;
    if (!found) return;
    const items = [found.content_block, found.item, ...(found.content ?? []), ...(found.output ?? [])];
    const chatItems = (found.choices ?? []).flatMap(({ delta, message }) => (delta ?? message)?.tool_calls ?? []);
    const calls: { name: string; namespace?: string | null }[] = [
      ...items.flatMap((each) => call.safeParse(each).data ?? []),
      ...chatItems.flatMap((each) => chatCall.safeParse(each).data?.function ?? []),
    ];
    if (calls.some(({ name, namespace }) => !isHubTool(known, name, namespace ?? undefined))) onOwnTool();
  };
  watchEvents(answer, streamed, read);
}
