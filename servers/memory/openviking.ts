// OpenViking's HTTP API. A space is one of its users, and the server keeps its users' memories apart.
import { z } from 'zod';
import type { OpenVikingSettings } from '../../hub/config/memory.ts';
import { describeError } from '../../hub/runtime/errors.ts';
import type { Health } from '../../hub/runtime/health.ts';
import { readAnswer } from '../../hub/runtime/fetched.ts';
import { oneLine, parseJson } from '../../hub/runtime/text.ts';

const ACCOUNT = 'hubbub';
const envelope = z.object({ result: z.unknown().optional(), error: z.object({ message: z.string() }).nullish() });
const issued = z.object({ user_key: z.string().optional() });
const hit = z.object({ uri: z.string().default(''), abstract: z.string().nullish(), score: z.number().default(0) });
const hits = z.object({ memories: z.array(hit).default([]) });
const lines = z.object({ matches: z.array(z.object({ uri: z.string(), content: z.string() })) });
export type Hit = z.infer<typeof hit>;

class Refused extends Error {
  readonly status: number;

  constructor(status: number, reason: string) {
    const mend = status === 401 || status === 403 ? " Set OPENVIKING_API_KEY to the server's root key." : '';
    super(`it answered ${status}: ${oneLine(reason, 200)}${mend}`);
    this.status = status;
  }
}

export class OpenViking {
  readonly #settings: OpenVikingSettings;
  /** Makes the signal that ends one request. */
  readonly #deadline: () => AbortSignal;
  readonly #keys = new Map<string, Promise<string | undefined>>();

  constructor(settings: OpenVikingSettings, deadline: () => AbortSignal) {
    this.#settings = settings;
    this.#deadline = deadline;
  }

  /** The commit makes the server draw memories from the messages, in the background. */
  async store(space: string, session: string, messages: { role: string; content: string }[]): Promise<void> {
    await this.#inSpace(space, `/sessions/${session}?auto_create=true`);
    for (const message of messages) await this.#inSpace(space, `/sessions/${session}/messages`, message);
    await this.#inSpace(space, `/sessions/${session}/commit`, {});
  }

  async find(space: string, query: string, limit: number): Promise<Hit[]> {
    const request = { query, target_uri: `viking://user/${space}/memories`, limit, score_threshold: 0.2 };
    const { memories } = hits.parse(await this.#inSpace(space, '/search/find', request));
    // Names that start with a dot are the server's own summaries of folders.
    return memories.filter(({ uri, abstract }) => abstract && !uri.includes('/.'));
  }

  /** The lines of a space's memories and sessions that match, in any case. */
  async grep(space: string, pattern: string): Promise<z.infer<typeof lines>['matches']> {
    const request = {
      uri: `viking://user/${space}`,
      pattern,
      case_insensitive: true,
      node_limit: null,
    };
    const found = await this.#inSpace(space, '/search/grep', request).catch(unlessMissing);
    return found ? lines.parse(found).matches : [];
  }

  async deleteSession(space: string, session: string): Promise<void> {
    await this.#inSpace(space, `/sessions/${session}`, undefined, 'DELETE').catch(unlessMissing);
  }

  /** A memory of which the edit leaves nothing is deleted. */
  async edit(space: string, uri: string, edit: (text: string) => string): Promise<void> {
    const query = new URLSearchParams({ uri }).toString();
    const content = edit(z.string().parse(await this.#inSpace(space, `/content/read?${query}`)));
    if (content.trim()) await this.#inSpace(space, '/content/write', { uri, content, wait: true });
    else await this.#inSpace(space, `/fs?${query}&wait=true`, undefined, 'DELETE');
  }

  /** It issues no key, since a new one would end the one that a running hub holds. */
  async check(): Promise<Health> {
    const { url, apiKey } = this.#settings;
    const identity = { 'x-openviking-account': ACCOUNT, 'x-openviking-user': 'admin' };
    try {
      await this.#request(apiKey ? '/admin/accounts' : '/sessions', undefined, apiKey, apiKey ? {} : identity);
      return { name: 'openviking', state: 'ok' };
    } catch (error) {
      const detail = `${url} cannot be used (${describeError(error)}). Start it, or mend OPENVIKING_URL.`;
      return { name: 'openviking', state: 'down', detail };
    }
  }

  async #inSpace(space: string, path: string, body?: object, method?: string): Promise<unknown> {
    const key = this.#keys.get(space) ?? this.#issueKey(space);
    this.#keys.set(space, key);
    const forget = (error: unknown): never => {
      this.#keys.delete(space);
      throw error;
    };
    // A server without keys goes by these headers.
    const identity = { 'x-openviking-account': ACCOUNT, 'x-openviking-user': space };
    return this.#request(path, body, await key.catch(forget), identity, method).catch((error: unknown) => {
      if (refusedWith(error, 401)) forget(error);
      throw error;
    });
  }

  /** The root key may not touch memories. Each space gets a key of its own, anew at each start, so none is stored. */
  async #issueKey(space: string): Promise<string | undefined> {
    const { apiKey } = this.#settings;
    if (!apiKey) return undefined;
    const admin = (path: string, body: object): Promise<unknown> =>
      this.#request(`/admin/accounts${path}`, body, apiKey);
    const register = (): Promise<unknown> =>
      admin(`/${ACCOUNT}/users`, { user_id: space }).catch((error: unknown) =>
        refusedWith(error, 409) ? admin(`/${ACCOUNT}/users/${space}/key`, {}) : Promise.reject(error),
      );
    const result = await register().catch(async (error: unknown) => {
      if (!refusedWith(error, 404)) throw error;
      await admin('', { account_id: ACCOUNT, admin_user_id: 'admin' }).catch((failure: unknown) => {
        if (!refusedWith(failure, 409)) throw failure;
      });
      return register();
    });
    return issued.parse(result).user_key ?? apiKey;
  }

  async #request(
    path: string,
    body: object | undefined,
    key: string | undefined,
    headers = {},
    method = body ? 'POST' : 'GET',
  ): Promise<unknown> {
    const response = await fetch(`${this.#settings.url}/api/v1${path}`, {
      method,
      ...(body && { body: JSON.stringify(body) }),
      headers: { 'content-type': 'application/json', ...headers, ...(key && { 'x-api-key': key }) },
      redirect: 'error',
      signal: this.#deadline(),
    });
    const text = await readAnswer(response);
    const answer = envelope.safeParse(parseJson(text)).data;
    if (!response.ok || !answer) throw new Refused(response.status, answer?.error?.message ?? text);
    return answer.result;
  }
}

function unlessMissing(error: unknown): undefined {
  if (!refusedWith(error, 404)) throw error;
}

function refusedWith(error: unknown, status: number): boolean {
  return error instanceof Refused && error.status === status;
}
