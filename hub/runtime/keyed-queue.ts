import { backoffMs, SECOND_MS, sleep, type Clock } from './clock.ts';
import { describeError } from './errors.ts';
import type { Log } from './log.ts';

/** Works off one lane's next item. Resolves `false` when the lane is empty. */
type Step = (lane: string, signal: AbortSignal) => Promise<boolean>;

/** Stored work in lanes: in order within one, side by side between them, and woken by events. */
export class Lanes {
  readonly #step: Step;
  readonly #clock: Clock;
  readonly #log: Log;
  readonly #running = new Map<string, Promise<void>>();
  readonly #woken = new Set<string>();
  readonly #stopped = new AbortController();

  constructor(step: Step, clock: Clock, log: Log) {
    this.#step = step;
    this.#clock = clock;
    this.#log = log;
  }

  wake(lane: string): void {
    this.#woken.add(lane);
    if (!this.#running.has(lane))
      this.#running.set(
        lane,
        Promise.resolve().then(() => this.#drain(lane)),
      );
  }

  async stop(): Promise<void> {
    this.#stopped.abort();
    await Promise.all(this.#running.values());
  }

  async #drain(lane: string): Promise<void> {
    const { signal } = this.#stopped;
    for (let failures = 0; !signal.aborted && this.#woken.delete(lane);) {
      try {
        if (await this.#step(lane, signal)) this.#woken.add(lane);
        failures = 0;
      } catch (error) {
        // The store has refused, as on a full disk. The item is still there, so the lane waits and tries again.
        if (!signal.aborted) this.#log.error('system', `Work for ${lane} is held up: ${describeError(error)}`);
        this.#woken.add(lane);
        await sleep(this.#clock, backoffMs(++failures, 10 * SECOND_MS), signal);
      }
    }
    this.#running.delete(lane);
  }
}
