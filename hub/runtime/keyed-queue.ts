import { setImmediate as nextRound } from 'node:timers/promises';
import { backoffMs, SECOND_MS, sleep, type Clock } from './clock.ts';
import { describeError } from './errors.ts';
import type { Log } from './log.ts';

/** Steps that wait for nothing would keep the event loop to themselves, so they pause after this many. */
const STEPS_A_ROUND = 50;

/** Works off a key's next item. Resolves `false` when it has none. */
type Step = (key: string, signal: AbortSignal) => Promise<boolean>;

/** Stored work by key: in order for one key, side by side between keys, and woken by events. */
export class KeyedQueue {
  readonly #step: Step;
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #running = new Map<string, Promise<void>>();
  readonly #woken = new Set<string>();
  readonly #stopped = new AbortController();
  #round?: { steps: number; over: Promise<unknown> };

  constructor(step: Step, clock: Clock, log: Log) {
    this.#step = step;
    this.#clock = clock;
    this.#log = log;
  }

  wake(key: string): void {
    this.#woken.add(key);
    if (!this.#running.has(key))
      this.#running.set(
        key,
        Promise.resolve().then(() => this.#drain(key)),
      );
  }

  async stop(): Promise<void> {
    this.#stopped.abort();
    await Promise.all(this.#running.values());
  }

  async #drain(key: string): Promise<void> {
    const { signal } = this.#stopped;
    for (let failures = 0; !signal.aborted && this.#woken.delete(key);) {
      while (this.#round && this.#round.steps >= STEPS_A_ROUND) await this.#round.over;
      if (signal.aborted) break;
      this.#round ??= { steps: 0, over: nextRound().then(() => (this.#round = undefined)) };
      this.#round.steps++;
      try {
        if (await this.#step(key, signal)) this.#woken.add(key);
        failures = 0;
      } catch (error) {
        // The store has refused, as on a full disk. The item is still there, so its key waits and tries again.
        if (!signal.aborted) this.#log.error('system', `Work for ${key} is held up: ${describeError(error)}`);
        this.#woken.add(key);
        await sleep(this.#clock, backoffMs(++failures, 10 * SECOND_MS), signal);
      }
    }
    this.#running.delete(key);
  }
}
