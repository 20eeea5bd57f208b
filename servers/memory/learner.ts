// Sees to it that each saved conversation is learnt from, also if the model is down, a budget is spent or the hub stops.
import type { Conversation } from '../../hub/queue/transcript.ts';
import { Alarm, backoffMs, DAY_MS, HOUR_MS } from '../../hub/runtime/clock.ts';
import { describeError } from '../../hub/runtime/errors.ts';
import type { LearningDeps } from './learning.ts';

/** The first wait is about a minute. */
const FIRST_BACKOFF = 6;
const LONGEST_WAIT_MS = 6 * HOUR_MS;
/** A conversation that the model always refuses must not hold up its group's later ones for ever. */
const PATIENCE_MS = 3 * DAY_MS;

export class Learner {
  readonly #deps: LearningDeps;
  readonly #signal: AbortSignal;
  readonly #retry: Alarm;
  #working = Promise.resolve();
  #failures = 0;

  constructor(deps: LearningDeps, signal: AbortSignal) {
    this.#deps = deps;
    this.#signal = signal;
    this.#retry = new Alarm(deps.clock, () => this.catchUp());
  }

  catchUp(): void {
    this.#working = this.#working
      .then(() => this.#learnAll())
      .catch((error: unknown) => this.#deps.log.warn('system', `Learning has stopped: ${describeError(error)}`));
  }

  /** To be called once the signal has aborted. */
  async close(): Promise<void> {
    await this.#working;
    this.#retry.set(undefined);
  }

  async #learnAll(): Promise<void> {
    const { transcript, clock } = this.#deps;
    // A group's later conversations wait, or an older fact would come to correct a newer one.
    const heldUp = new Set<string>();
    for (const conversation of transcript.unlearnt()) {
      if (this.#signal.aborted || heldUp.has(conversation.groupId)) continue;
      if (await this.#isSettled(conversation)) transcript.markLearnt(conversation.id);
      else heldUp.add(conversation.groupId);
    }
    this.#failures = heldUp.size > 0 ? this.#failures + 1 : 0;
    const waitMs = backoffMs(FIRST_BACKOFF + this.#failures, LONGEST_WAIT_MS);
    this.#retry.set(heldUp.size > 0 ? clock.now() + waitMs : undefined);
  }

  async #isSettled(conversation: Conversation): Promise<boolean> {
    const { clock, log } = this.#deps;
    try {
      await (await import('./learning.ts')).learn(this.#deps, conversation, this.#signal);
      return !this.#signal.aborted;
    } catch (error) {
      if (this.#signal.aborted) return false;
      const givenUp = clock.now() - (conversation.closedAt ?? 0) > PATIENCE_MS;
      const next = givenUp ? 'is not tried again' : 'will be tried again';
      log.warn(
        'llm',
        `Nothing was learnt from conversation ${conversation.id}, which ${next}: ${describeError(error)}`,
      );
      return givenUp;
    }
  }
}
