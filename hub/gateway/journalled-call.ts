// Makes a call that the gateway has admitted. A changing one is in the journal before its server hears of it.
import type { CallToolResult } from '@modelcontextprotocol/server';
import type { Caller } from '../access/caller.ts';
import { KEPT_CHARS, shownArguments, type CallEntry, type Journal } from '../access/journal.ts';
import { OWNER_ID } from '../directory/people.ts';
import type { Clock } from '../runtime/clock.ts';
import { describeError, Refusal } from '../runtime/errors.ts';
import type { Log } from '../runtime/log.ts';
import { excerpt, shorten } from '../runtime/text.ts';
import type { Store } from '../store/store.ts';
import type { Catalog, CatalogTool } from './catalog.ts';
import { readingToStore, resultToStore, verbatimText, withoutSpoofed } from './results.ts';
import { errorResult, RpcError, stamped, textOf, type Arguments, type CallOptions } from './upstream.ts';

export interface ToolCall extends CallOptions {
  caller: Caller;

  /** The tool's name in the catalog. */
  tool: string;
  args: Arguments;
  meta?: Arguments;
  /** The hub's own page or `/metrics` repeats this reading to stay current. It is journaled only if it is refused. */
  routine?: boolean;
}

export interface CallDeps {
  store: Store;
  catalog: Catalog;
  journal: Journal;
  clock: Clock;
  log: Log;
}

interface Made {
  result: CallToolResult;
  /** `started` where nobody knows whether it ran. */
  state: 'ok' | 'error' | 'started';
  rpcError?: RpcError;
}

export async function callJournalled(
  deps: CallDeps,
  call: ToolCall,
  { entry, record }: { entry: CatalogTool; record: CallEntry },
): Promise<CallToolResult> {
  const { journal, clock } = deps;
  const { caller, turn } = call;
  const id = record.changes ? await write(deps, caller, () => journal.add(record, { state: 'started' })) : undefined;
  if (id instanceof Refusal) return errorResult(`${call.tool} was not run. ${id.message}`);

  const startedAt = clock.now();
  const { result, state, rpcError } = await make(call, entry, deps.catalog);
  const verbatim = caller.taskId ? verbatimText(result, entry.upstream) : undefined;
  const outcome = {
    state,
    detail: state === 'ok' ? undefined : shorten(textOf(result), 500),
    result: caller.taskId && state !== 'started' ? keptResult(result, call, record) : undefined,
    verbatim: verbatim && excerpt(verbatim, KEPT_CHARS.verbatim),
    durationMs: clock.now() - startedAt,
  };
  // The call has been made, so its result is due even if its outcome cannot be stored. One that is on record already
  // does not wait for a batch either: a crash in between leaves its outcome unknown.
  if (id !== undefined) void write(deps, caller, () => journal.finish(id, outcome));
  else if (!call.routine) await write(deps, caller, () => journal.add(record, outcome));
  turn?.log.info('action', call.tool, { state, ms: outcome.durationMs, content: shownArguments(record) });
  if (rpcError && call.peer) throw rpcError;
  return result;
}

function keptResult(result: CallToolResult, { caller, turn }: ToolCall, { changes }: CallEntry): string | undefined {
  if (changes || !turn) return resultToStore(result);
  // No trace shows what was read in somebody else's personal group.
  return result.isError || (caller.groupPersonId ?? OWNER_ID) !== OWNER_ID ? undefined : readingToStore(result);
}

export async function readJournalled<T>(deps: CallDeps, call: ToolCall, get: () => Promise<T>): Promise<T> {
  const { caller, turn, tool, args } = call;
  const startedAt = deps.clock.now();
  let detail: string | undefined;
  try {
    return await get();
  } catch (error) {
    detail = shorten(describeError(error), 500);
    throw error;
  } finally {
    const record = { caller, tool, args, changes: false, run: turn?.run };
    const outcome = { state: detail ? 'error' : 'ok', detail, durationMs: deps.clock.now() - startedAt } as const;
    if (!call.routine) await write(deps, caller, () => deps.journal.add(record, outcome));
  }
}

async function make(call: ToolCall, { upstream, tool }: CatalogTool, catalog: Catalog): Promise<Made> {
  const { caller, args, meta } = call;
  const params = { name: tool.definition.name, arguments: args, _meta: stamped(meta, caller, upstream.trust) };
  try {
    const given = await upstream.callTool(params, call);
    const result = upstream.trust === 'builtin' ? given : withoutSpoofed(given, catalog);
    return { result, state: result.isError ? 'error' : 'ok' };
  } catch (error) {
    const rpcError = error instanceof RpcError ? error : undefined;
    const unknown = tool.changes && !rpcError && !(error instanceof Refusal);
    const text = `${call.tool} gave no result (${describeError(error)}).${unknown ? ' It may have run.' : ''}`;

    return { result: errorResult(text), state: unknown ? 'started' : 'error', rpcError };
  }
}

/** What `work` returns, or why the journal did not take it, as on a full disk. */
async function write<T>({ store, log }: CallDeps, { taskId }: Caller, work: () => T): Promise<T | Refusal> {
  try {
    // Only a task's calls are ever replayed, so only they are written at once and wait for the disk.
    return taskId ? work() : await store.batched(work);
  } catch (error) {
    const refusal = new Refusal(`The journal cannot be written (${describeError(error)}). Check the hub's disk.`);
    log.error('system', refusal.message);
    return refusal;
  }
}
