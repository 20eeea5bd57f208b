// In the 2026 era a server cannot ask its client anything. The request is answered with the question instead, and its
// work is held until the client comes back with the answers.
import { randomUUID } from 'node:crypto';
import type { InputRequests, InputRequiredResult, Result, ServerContext } from '@modelcontextprotocol/server';
import { MINUTE_MS, type Clock } from '../../runtime/clock.ts';
import { INVALID_PARAMS, REFUSED, RpcError, type Arguments } from '../upstream.ts';

/** How long a person has to answer a server's question, in either era. */
export const ANSWER_MS = 10 * MINUTE_MS;

/** The client's side of a piece of work. */
export interface Exchange {
  /** The latest request of the client's that belongs to it. */
  context: ServerContext;
  signal: AbortSignal;
  ask(requests: InputRequests): Promise<Arguments>;
}

class SuspendedExchange implements Exchange {
  context: ServerContext;
  readonly subject: string;
  readonly questions: ({ requests: InputRequests } & PromiseWithResolvers<Arguments>)[] = [];
  readonly #stopping = new AbortController();
  readonly signal = this.#stopping.signal;
  readonly #outcome: Promise<Result>;
  #onQuestion?: () => void;

  constructor(subject: string, context: ServerContext, work: (exchange: Exchange) => Promise<Result>) {
    this.subject = subject;
    this.context = context;
    this.#outcome = work(this);
  }

  ask(requests: InputRequests): Promise<Arguments> {
    const question = { requests, ...Promise.withResolvers<Arguments>() };
    this.questions.push(question);
    this.#onQuestion?.();
    return question.promise;
  }

  /** Resolves with the result, or with `undefined` once there is a question. */
  async advance(context: ServerContext): Promise<Result | undefined> {
    this.context = context;
    const { signal } = context.mcpReq;
    const stop = (): void => this.stop();
    signal.addEventListener('abort', stop);
    const asked = new Promise<undefined>((resolve) => (this.#onQuestion = () => resolve(undefined)));
    if (this.questions.length > 0) this.#onQuestion?.();
    try {
      return await Promise.race([this.#outcome, asked]);
    } finally {
      signal.removeEventListener('abort', stop);
    }
  }

  stop(): void {
    for (const question of this.questions.splice(0))
      question.reject(new RpcError(REFUSED, 'The caller did not answer.'));
    this.#stopping.abort();
  }
}

/** One token's held work. */
export class SuspendedRequests {
  readonly #clock: Clock;
  readonly #waiting = new Map<string, { exchange: SuspendedExchange; cancel: () => void }>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Starts `work`, or goes on with the work that the request's state names. `subject` says what is being done. */
  async run(
    subject: string,
    context: ServerContext,
    work: (exchange: Exchange) => Promise<Result>,
  ): Promise<Result | InputRequiredResult> {
    const state = context.mcpReq.requestState();
    const exchange =
      typeof state === 'string' ? this.#take(state, subject) : new SuspendedExchange(subject, context, work);
    if (typeof state === 'string') exchange.questions.shift()?.resolve(context.mcpReq.inputResponses ?? {});
    const result = await exchange.advance(context);
    if (result) return result;
    const requestState = randomUUID();
    const cancel = this.#clock.at(this.#clock.now() + ANSWER_MS, () => this.#take(requestState, subject).stop());
    this.#waiting.set(requestState, { exchange, cancel });
    return { resultType: 'input_required', inputRequests: exchange.questions[0]?.requests, requestState };
  }

  close(): void {
    for (const [state, { exchange }] of this.#waiting) this.#take(state, exchange.subject).stop();
  }

  #take(state: string, subject: string): SuspendedExchange {
    const waiting = this.#waiting.get(state);
    if (waiting?.exchange.subject !== subject)
      throw new RpcError(INVALID_PARAMS, 'That requestState is unknown or has expired. Start the request again.');
    this.#waiting.delete(state);
    waiting.cancel();
    return waiting.exchange;
  }
}
