// An agent's copies of the hub's sessions. A copy is only a cache: one that cannot be had is seeded again.
import { RequestError } from '@agentclientprotocol/sdk';
import { z } from 'zod';
import { unlessAborted } from '../../runtime/abort.ts';
import type { AgentSession } from '../../sessions/session.ts';
import type { Ability } from './agent.ts';

/** How long an agent gets to close, list or delete. */
const CHORE_MS = 20_000;
const MAX_PAGES = 100;

const created = z.object({ sessionId: z.string().min(1).max(200) });
const page = z.object({ sessions: z.array(created), nextCursor: z.string().nullish() });

interface Host {
  can: ReadonlySet<Ability>;
  request(method: string, params: object): Promise<unknown>;
  fail(cause: string): void;
}

export class Copies {
  readonly #host: Host;
  readonly #place: { cwd: string };
  readonly #others: () => Copies[];
  /** The ids of those that the agent has in memory, by session. */
  readonly #open = new Map<string, string>();
  /** For an agent that lists none. */
  readonly #seen = new Set<string>();
  /** Opening, closing and pruning, one after another. */
  #chores: Promise<unknown> = Promise.resolve();

  constructor(host: Host, place: { cwd: string; mcpServers: object[] }, others: () => Copies[]) {
    this.#host = host;
    this.#place = place;
    this.#others = others;
  }

  /** The agent's id for the copy that the session's cursor names, or else for a new one. */
  async open({ id, cursor }: AgentSession, system: string): Promise<{ cacheId: string; isNew: boolean }> {
    const { can } = this.#host;
    // Another agent's would fall behind, and may hold a lock on the history that they share.
    await Promise.all(this.#others().map((other) => other.close(id)));
    return this.#inTurn(async () => {
      if (cursor && this.#open.get(id) === cursor.cacheId) return { cacheId: cursor.cacheId, isNew: false };
      // Each can be a process of its own.
      for (const other of this.#resumes() && can.has('close') ? this.#open.keys() : [id]) await this.#close(other);
      const systemPrompt = { mode: 'append', content: [{ type: 'text', text: system }] };
      const params = system && can.has('systemPrompt') ? { ...this.#place, systemPrompt } : this.#place;
      const resumed = cursor && (await this.#resume(cursor.cacheId, params));
      const cacheId = resumed ?? (await this.#create(id, params));
      this.#open.set(id, cacheId);
      this.#seen.add(cacheId);
      return { cacheId, isNew: !resumed };
    });
  }

  async close(sessionId: string): Promise<void> {
    if (this.#open.has(sessionId)) await this.#inTurn(() => this.#close(sessionId));
  }

  prune(kept: () => AgentSession[], isRunning: (sessionId: string) => boolean): void {
    const sweep = async (): Promise<void> => {
      const cacheIds = new Set(kept().map(({ cursor }) => cursor?.cacheId));
      for (const [id, cacheId] of this.#open) if (!cacheIds.has(cacheId) && !isRunning(id)) await this.#close(id);
      if (!this.#host.can.has('delete')) return;
      const stored = new Set([...this.#seen, ...(await this.#list())]);
      const open = [this, ...this.#others()].flatMap((each) => [...each.#open.values()]);
      const wanted = new Set([...open, ...kept().map(({ cursor }) => cursor?.cacheId)]);
      for (const sessionId of stored.difference(wanted)) {
        this.#seen.delete(sessionId);
        await this.#chore('session/delete', { sessionId });
      }
    };
    this.#inTurn(sweep).catch(() => {});
  }

  #resumes(): boolean {
    return this.#host.can.has('resume') || this.#host.can.has('load');
  }

  async #resume(sessionId: string, params: object): Promise<string | undefined> {
    if (!this.#resumes()) return undefined;
    try {
      const method = this.#host.can.has('resume') ? 'session/resume' : 'session/load';
      await this.#host.request(method, { ...params, sessionId });
      return sessionId;
    } catch (error) {
      if (error instanceof RequestError) return undefined;
      throw error;
    }
  }

  async #create(title: string, params: object): Promise<string> {
    const { sessionId } = created.parse(await this.#host.request('session/new', params));
    // Or the agent would ask a model for one.
    if (this.#host.can.has('title')) await this.#chore('session/set_title', { sessionId, title });
    return sessionId;
  }

  async #close(sessionId: string): Promise<void> {
    const cacheId = this.#open.get(sessionId);
    if (cacheId && this.#host.can.has('close')) await this.#chore('session/close', { sessionId: cacheId });
    this.#open.delete(sessionId);
  }

  async #list(): Promise<string[]> {
    const ids: string[] = [];
    let cursor: string | undefined;
    for (let pages = 0; this.#host.can.has('list') && pages < MAX_PAGES; pages++) {
      const { data } = page.safeParse(await this.#chore('session/list', { cwd: this.#place.cwd, cursor }));
      for (const { sessionId } of data?.sessions ?? []) ids.push(sessionId);
      if (!data?.nextCursor) break;
      cursor = data.nextCursor;
    }
    return ids;
  }

  /** A request that may be refused. An agent that does not answer it would hold up every later turn. */
  async #chore(method: string, params: object): Promise<unknown> {
    try {
      return await unlessAborted(this.#host.request(method, params), AbortSignal.timeout(CHORE_MS));
    } catch (error) {
      if (!(error instanceof RequestError)) this.#host.fail(`it did not answer ${method}`);
      return undefined;
    }
  }

  #inTurn<T>(work: () => Promise<T>): Promise<T> {
    const done = this.#chores.then(work);
    this.#chores = done.catch(() => {});
    return done;
  }
}
