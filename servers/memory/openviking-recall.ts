// Turns go to OpenViking, and what it has drawn from them comes back before later ones. No turn waits long for it.
import type { Caller } from '../../hub/access/caller.ts';
import type { Rights } from '../../hub/access/rights.ts';
import type { Turn } from '../../hub/sessions/turn.ts';
import type { Contribution } from '../../hub/turns/context.ts';
import type { OpenVikingSettings } from '../../hub/config/memory.ts';
import { tagged, type Prompts } from '../../hub/config/prompts.ts';
import type { Task } from '../../hub/queue/tasks.ts';
import type { Transcript } from '../../hub/queue/transcript.ts';
import { unlessAborted } from '../../hub/runtime/abort.ts';
import { SECOND_MS, type Clock } from '../../hub/runtime/clock.ts';
import { describeError } from '../../hub/runtime/errors.ts';
import type { Log } from '../../hub/runtime/log.ts';
import { oneLine, shorten } from '../../hub/runtime/text.ts';
import { OpenViking } from './openviking.ts';
import { mayRecall } from './recall.ts';
import type { Telltale } from './telltale.ts';

const RECALL_WAIT_MS = 2 * SECOND_MS;
const REQUEST_MS = 30 * SECOND_MS;
const MAX_MATCHES = 3;
const MAX_WAITING = 100;
/** Where rooms keep their turns when the scope is `global`. */
const ALL_ROOMS = 'rooms';

export interface OpenVikingDeps {
  transcript: Transcript;
  rights: Rights;
  prompts: Prompts;
  clock: Clock;
  log: Log;
}

export class OpenVikingRecall {
  readonly #deps: OpenVikingDeps;
  readonly #global: boolean;
  readonly #server: OpenViking;
  readonly #closing = new AbortController();
  #storing = Promise.resolve();
  #waiting = 0;
  /** Why the last request failed, if it did. */
  problem?: string;

  constructor(deps: OpenVikingDeps, settings: OpenVikingSettings) {
    this.#deps = deps;
    this.#global = settings.scope === 'global';
    this.#server = new OpenViking(settings, () =>
      AbortSignal.any([this.#closing.signal, AbortSignal.timeout(REQUEST_MS)]),
    );
  }

  async recall({ caller }: Turn, request: string): Promise<Contribution> {
    if (!mayRecall(caller) || !request.trim()) return {};
    const { clock, prompts } = this.#deps;
    const spaces = new Set([this.#spaceOf(caller), ...(this.#global ? [ALL_ROOMS] : [])]);
    const late = new AbortController();
    const cancel = clock.at(clock.now() + RECALL_WAIT_MS, () => late.abort(new Error('it is too slow')));
    const finding = Promise.all(
      [...spaces].map((space) => this.#server.find(space, shorten(request, 2000), MAX_MATCHES)),
    );
    const found = await this.#watched(unlessAborted(finding, late.signal)).finally(cancel);
    const recalled = (found ?? [])
      .flat()
      .toSorted((a, b) => b.score - a.score)
      .slice(0, MAX_MATCHES)
      .map(({ abstract }) => ({ source: 'earlier turns', snippet: oneLine(abstract ?? '', 500) }));
    const memories = recalled.map(({ source, snippet }) => tagged('memory', { from: source }, snippet));
    if (memories.length === 0) return {};
    return { context: prompts.render('memory-recalled', { memories: memories.join('\n') }), recalled };
  }

  /** The server blends what it is told, so a mark could not follow outside data or a guest's words. They stay out. */
  store({ id, state, tainted, principal, groupId, conversationId, result }: Task): void {
    const { transcript, rights } = this.#deps;
    const caller = rights.caller({ via: 'agent', principal, groupId });
    const said = transcript.ofTask(id).filter(({ role }) => role === 'person');
    if (state !== 'done' || tainted || !caller || !mayRecall(caller) || said.length === 0) return;
    if (this.#waiting >= MAX_WAITING) return;
    const messages = [
      ...said.map(({ name, text }) => ({ role: 'user', content: caller.groupPersonId ? text : `${name}: ${text}` })),
      ...(result ? [{ role: 'assistant', content: result }] : []),
    ];
    this.#waiting++;
    this.#storing = this.#storing.then(async () => {
      await this.#watched(this.#server.store(this.#spaceOf(caller), `${groupId}-${conversationId}`, messages));
      this.#waiting--;
    });
  }

  /** Its sessions are the hub's conversations, and cannot be edited: one that holds the thing goes whole. */
  async forget(caller: Caller, { pattern, isIn, without }: Telltale, conversationIds: number[]): Promise<void> {
    const space = this.#spaceOf(caller);
    await this.#storing;
    const holding = (await this.#server.grep(space, pattern)).filter(({ content }) => isIn(content));
    const sessions = conversationIds.map((id) => `${caller.groupId}-${id}`);
    for (const session of sessions) await this.#server.deleteSession(space, session);
    for (const uri of new Set(holding.map((line) => line.uri))) {
      const [, session, groupId] = /^viking:\/\/user\/[^/]+\/sessions\/(([^/]+)-\d+)\//.exec(uri) ?? [];
      if (session && groupId === caller.groupId) await this.#server.deleteSession(space, session);
      else if (uri.startsWith(`viking://user/${space}/memories/`) && !uri.includes('/.'))
        await this.#server.edit(space, uri, without);
    }
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await this.#storing;
  }

  #spaceOf({ groupId, groupPersonId }: { groupId: string; groupPersonId?: string }): string {
    return this.#global && !groupPersonId ? ALL_ROOMS : `group-${groupId}`;
  }

  /** A failure shows in the status, and in the log when it is the first in a row. */
  async #watched<T>(work: Promise<T>): Promise<T | undefined> {
    try {
      const result = await work;
      this.problem = undefined;
      return result;
    } catch (error) {
      const problem = `OpenViking cannot be used (${describeError(error)}). Turns go on without it. Check OPENVIKING_URL.`;
      if (!this.problem && !this.#closing.signal.aborted) this.#deps.log.warn('system', problem);
      this.problem = problem;
      return undefined;
    }
  }
}
