// One running OpenCode server. Without a shell it serves a group's sessions side by side, each in an instance that has
// the session's own token. With a shell it stands in the workspace, and serves one at a time with the agent's token.
import { createOpencodeClient, type OpencodeClient } from '@opencode-ai/sdk/v2/client';
import type { Tokens } from '../../access/tokens.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import type { AgentSession } from '../../sessions/session.ts';
import type { Exposure } from '../agents/exposure.ts';
import { causeOfEnd } from '../agents/failure.ts';
import type { Agent, Launch } from '../agents/index.ts';
import { Instance, THROW, type Host } from './instance.ts';
import type { Listening } from './launch.ts';

/** Each takes about 30 MB, and a tenth of a second to make again. */
const MOST_IDLE_INSTANCES = 4;
/** The titles that the hub gives sessions. Any other was made by the owner, in the agent's shell. */
const OWN_TITLE = /^(conversation-|run-|Conversation )/;

interface Opened {
  instance: Instance;
  directory?: string;
  close: () => Promise<void>;
}

export class OpenCodeAgent implements Agent, Host {
  /** Resolves with the cause once the agent can run no further turn. */
  readonly gone: Promise<string>;
  readonly lost: AbortSignal;
  readonly exposure: Exposure;
  readonly shell: boolean;
  readonly #launch: Launch;
  readonly #running: Listening;
  readonly #tokens: Tokens;
  readonly #lost = new AbortController();
  /** By session, least recently used first. A shell's one instance is under the empty name. */
  readonly #instances = new Map<string, Opened>();
  /** Closing and pruning, one after another. A turn waits for them, so none touches what it uses. */
  #chores: Promise<unknown> = Promise.resolve();

  constructor(launch: Launch, running: Listening, tokens: Tokens) {
    this.#launch = launch;
    this.#running = running;
    this.#tokens = tokens;
    this.exposure = launch.exposure;
    this.shell = launch.start.shell;
    this.lost = this.#lost.signal;
    this.gone = new Promise((resolve) => this.lost.addEventListener('abort', () => resolve(this.lost.reason.message)));
    void running.exited.then((why) => this.#lost.abort(new Error(why)));
  }

  /** Does `work` in the session's instance. `name` tells the model proxy what OpenCode calls the session. */
  async serve<T>(
    sessionId: string,
    signal: AbortSignal,
    work: (instance: Instance, name: (cacheId: string) => void) => Promise<T>,
  ): Promise<T> {
    const { serving } = this.#launch;
    const key = this.shell ? '' : sessionId;
    const either = AbortSignal.any([signal, this.lost]);
    serving.set(sessionId, undefined);
    try {
      await unlessAborted(this.#chores, either);
      const open = this.#instances.get(key) ?? (await this.#open(key, either));
      this.#instances.delete(key);
      this.#instances.set(key, open);
      return await work(open.instance, (cacheId) => serving.set(sessionId, cacheId));
    } finally {
      serving.delete(sessionId);
      for (const idle of this.#idle().slice(0, -MOST_IDLE_INSTANCES)) this.#close(idle);
    }
  }

  prune(kept: () => AgentSession[], isRunning: (sessionId: string) => boolean): void {
    // Any instance lists them all, and one that is open costs no start.
    const [open] = this.#instances.values();
    const client = this.#client(open?.directory);
    const options = { ...THROW, signal: this.lost };
    // A turn that starts later waits for the sweep.
    const running = new Set(kept().flatMap(({ id }) => (isRunning(id) ? id : [])));
    const sweep = async (): Promise<void> => {
      const { data } = await client.session.list({ scope: 'project', limit: 10_000 }, options);
      const cached = new Set(kept().map(({ cursor }) => cursor?.cacheId));
      const finished = data.filter(({ id, title }) => OWN_TITLE.test(title) && !cached.has(id) && !running.has(title));
      for (const { id } of finished) await client.session.delete({ sessionID: id }, options);
    };
    this.#chores = this.#chores.then(sweep).catch(() => {});
    const ids = new Set(kept().map(({ id }) => id));
    for (const idle of this.#idle()) if (!ids.has(idle)) this.#close(idle);
  }

  async fail(cause: string): Promise<void> {
    this.#lost.abort(new Error(await causeOfEnd(this.#running, cause, this.lost)));
  }

  async stop(): Promise<void> {
    this.#lost.abort(new Error('the agent was stopped'));
    for (const key of this.#instances.keys()) this.#close(key);
    await this.#chores;
    await this.#running.stop();
  }

  #idle(): string[] {
    return [...this.#instances.keys()].filter((key) => key && !this.#launch.serving.has(key));
  }

  async #open(sessionId: string, signal: AbortSignal): Promise<Opened> {
    const { groupId } = this.#launch.start;
    const { mcpUrl } = this.#running;
    const folder = sessionId ? await unlessAborted(this.#running.folder(sessionId), signal) : undefined;
    const own = folder && this.#tokens.issueForAgent(groupId, new Map([[sessionId, undefined]]));
    const instance = new Instance(this.#client(folder?.path), this, folder?.path);
    const close = async (): Promise<void> => {
      own?.revoke();
      await instance.close();
      folder?.remove();
    };
    try {
      await instance.connect(signal, own && { mcpUrl, token: own.token });
      return { instance, directory: folder?.path, close };
    } catch (error) {
      this.#chores = this.#chores.then(close).catch(() => {});
      throw this.lost.reason ?? error;
    }
  }

  #close(key: string): void {
    this.#chores = this.#chores.then(this.#instances.get(key)?.close).catch(() => {});
    this.#instances.delete(key);
  }

  #client(directory: string | undefined): OpencodeClient {
    const authorization = `Basic ${Buffer.from(`opencode:${this.#launch.start.secrets.password}`).toString('base64')}`;
    return createOpencodeClient({ baseUrl: this.#running.url, headers: { authorization }, directory });
  }
}
