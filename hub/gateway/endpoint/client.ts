// All that one token has open, so that it can be limited, and ended at once.
import type { ServerResponse } from 'node:http';
import type { Bearer } from '../../access/tokens.ts';
import { MINUTE_MS, type Clock } from '../../runtime/clock.ts';
import { HttpError } from '../../runtime/http.ts';
import { REFUSED, RpcError } from '../upstream.ts';
import { SuspendedRequests } from './suspended.ts';
import type { McpSession } from './mcp-session.ts';

export const LIMITS = { sessions: 2000, responses: 4000, callsInFlight: 512, subscriptions: 1000 };
const ABANDONED_MS = 60 * MINUTE_MS;
/** At the limit, a session that has been idle this long makes way for a new one. */
const DISPENSABLE_MS = MINUTE_MS;

export class EndpointClient {
  readonly bearer: Bearer;
  readonly suspended: SuspendedRequests;
  readonly sessions = new Map<string, McpSession>();
  closed = false;
  readonly #clock: Clock;
  readonly #responses = new Set<ServerResponse>();
  readonly #cancelExpiry?: () => void;
  #calls = 0;

  constructor(bearer: Bearer, clock: Clock, expiresAt: number | undefined) {
    this.bearer = bearer;
    this.suspended = new SuspendedRequests(clock);
    this.#clock = clock;
    if (expiresAt !== undefined) this.#cancelExpiry = clock.at(expiresAt, () => this.close());
  }

  track(response: ServerResponse): void {
    if (this.#responses.size >= LIMITS.responses)
      throw new HttpError(429, `This token has ${LIMITS.responses} requests open. Close some.`);
    this.#responses.add(response);
    response.once('close', () => this.#responses.delete(response));
  }

  async count<T>(call: () => Promise<T>): Promise<T> {
    if (this.#calls >= LIMITS.callsInFlight)
      throw new RpcError(REFUSED, `This token has ${LIMITS.callsInFlight} calls in flight. Wait for some to finish.`);
    this.#calls++;
    try {
      return await call();
    } finally {
      this.#calls--;
    }
  }

  makeRoomForSession(): void {
    if (this.sessions.size >= LIMITS.sessions) this.#closeIdle(DISPENSABLE_MS);
    if (this.sessions.size >= LIMITS.sessions)
      throw new HttpError(429, `This token has ${LIMITS.sessions} sessions. End some with DELETE, or wait a minute.`);
  }

  sweep(): void {
    for (const session of this.sessions.values()) {
      session.keepAlive();
      if (session.busy) session.usedAt = this.#clock.now();
    }
    // An agent would not start a new session, and its token ends with it anyway.
    if (this.bearer.kind !== 'agent') this.#closeIdle(ABANDONED_MS);
  }

  close(): void {
    this.closed = true;
    this.#cancelExpiry?.();
    this.suspended.close();
    for (const session of this.sessions.values()) void session.close();
    for (const response of this.#responses) if (!response.writableEnded) response.destroy();
  }

  #closeIdle(idleMs: number): void {
    const before = this.#clock.now() - idleMs;
    for (const session of this.sessions.values()) if (!session.busy && session.usedAt <= before) void session.close();
  }
}
