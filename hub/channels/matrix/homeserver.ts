// The SDK's client on `fetch`. Its own transport cannot be aborted, limit a download or read Retry-After.
import { z } from 'zod';
import type { MatrixSettings } from '../../config/matrix.ts';
import { MINUTE_MS, SECOND_MS } from '../../runtime/clock.ts';
import { readUpTo } from '../../runtime/fetched.ts';
import { parseJson, shorten } from '../../runtime/text.ts';
import { MatrixClient } from './sdk.ts';

type Query = Record<string, string | number | null | undefined>;

/** Room for the members of a room of 50,000. */
export const MAX_ANSWER_BYTES = 32 * 2 ** 20;
const MAX_ERROR_BYTES = 2 ** 16;
const LONGEST_WAIT_MS = 10 * MINUTE_MS;

const failure = z
  .object({ errcode: z.string().optional(), error: z.string().optional(), retry_after_ms: z.number().optional() })
  .catch({});

/** The homeserver, or something in front of it, answered with an error. */
export class HomeserverError extends Error {
  readonly status: number;
  readonly errcode?: string;
  readonly retryAfterMs?: number;

  constructor({ status, headers }: Response, body: string) {
    const { errcode, error, retry_after_ms } = failure.parse(parseJson(body));
    super(shorten([`The homeserver answered ${status}`, errcode, error].filter(Boolean).join(': '), 300));
    this.status = status;
    this.errcode = errcode;
    const askedMs = retry_after_ms ?? Number(headers.get('retry-after')) * SECOND_MS;
    this.retryAfterMs = askedMs > 0 ? Math.min(askedMs, LONGEST_WAIT_MS) : undefined;
  }
}

export class AnswerTooLarge extends Error {}

export async function jsonOf(response: Response): Promise<unknown> {
  const bytes = await readUpTo(response, MAX_ANSWER_BYTES);
  if (!bytes) throw new AnswerTooLarge(`The homeserver answered with over ${MAX_ANSWER_BYTES / 2 ** 20} MiB`);
  return JSON.parse(bytes.toString());
}

/** Asking again would change nothing. A proxy's own 404 while the homeserver restarts has no `errcode`. */
export function isRefusal(error: unknown): error is HomeserverError {
  if (!(error instanceof HomeserverError)) return false;
  return error.status === 413 || (error.errcode !== undefined && [400, 403, 404, 405].includes(error.status));
}

/** For `catch`: a refusal becomes `undefined`, and what may pass is thrown on. */
export function unlessRefused(error: unknown): undefined {
  if (!isRefusal(error)) throw error;
}

/** A path of the client API. What is put into it is escaped. */
export function endpoint(literals: TemplateStringsArray, ...values: string[]): string {
  return `/_matrix/client/v3${String.raw(literals, ...values.map((value) => encodeURIComponent(value)))}`;
}

/** Every request of one `Homeserver` ends when its signal aborts. */
export class Homeserver extends MatrixClient {
  readonly #signal: AbortSignal;

  constructor({ homeserverUrl, accessToken }: MatrixSettings, signal = new AbortController().signal) {
    super(homeserverUrl, accessToken);
    this.#signal = signal;
  }

  override async doRequest(
    method: string,
    path: string,
    query?: Query | null,
    body?: unknown,
    timeoutMs = MINUTE_MS,
  ): Promise<unknown> {
    const given = Object.entries(query ?? {}).flatMap(([name, value]): [string, string][] =>
      value === undefined || value === null ? [] : [[name, String(value)]],
    );
    const search = given.length > 0 ? `?${new URLSearchParams(given).toString()}` : '';
    const payload = body ? JSON.stringify(body) : undefined;
    return jsonOf(await this.open(path + search, { method, payload, timeoutMs }));
  }

  /** A successful response whose body has not been read. */
  async open(
    path: string,
    request: { method?: string; payload?: Uint8Array | string; contentType?: string; timeoutMs: number },
  ): Promise<Response> {
    const { method, payload, contentType = 'application/json', timeoutMs } = request;
    const response = await fetch(this.homeserverUrl + path, {
      method,
      body: payload,
      headers: {
        authorization: `Bearer ${this.accessToken}`,
        ...(payload !== undefined && { 'content-type': contentType }),
      },
      signal: AbortSignal.any([this.#signal, AbortSignal.timeout(timeoutMs)]),
    });
    if (!response.ok)
      throw new HomeserverError(response, (await readUpTo(response, MAX_ERROR_BYTES))?.toString() ?? '');
    return response;
  }

  async identity(): Promise<Identity> {
    const whoami = z.object({ user_id: z.string(), device_id: z.string().optional() }).parse(await this.getWhoAmI());
    return { userId: whoami.user_id, deviceId: whoami.device_id };
  }

  /** Everyone who has joined or is invited. */
  async members(roomId: string): Promise<Members> {
    const { chunk } = memberList.parse(await this.doRequest('GET', endpoint`/rooms/${roomId}/members`));
    const inside = chunk.filter(({ content }) => ['join', 'invite'].includes(content.membership));
    return new Map(inside.map(({ state_key: userId, content }) => [userId, content.displayname || userId]));
  }

  /** `undefined` if the room has no such state. */
  async state(roomId: string, type: string): Promise<Record<string, unknown> | undefined> {
    try {
      return z.record(z.string(), z.unknown()).parse(await this.getRoomStateEvent(roomId, type, ''));
    } catch (error) {
      if (isRefusal(error) && error.status === 404) return undefined;
      throw error;
    }
  }
}

export interface Identity {
  userId: string;
  deviceId?: string;
}

/** Display names by user id. */
export type Members = ReadonlyMap<string, string>;

const memberList = z.object({
  chunk: z.array(
    z.object({
      state_key: z.string(),
      content: z.object({ membership: z.string(), displayname: z.string().catch('') }),
    }),
  ),
});
