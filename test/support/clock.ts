import { systemClock, type Clock } from '../../hub/runtime/clock.ts';

/** A clock that runs at the real pace, and that a test can move forward. */
export class MovableClock implements Clock {
  #aheadMs = 0;
  readonly #timers = new Set<{ arm(): void }>();

  constructor(startAt?: string) {
    if (startAt) this.#aheadMs = Date.parse(startAt) - Date.now();
  }

  now() {
    return Date.now() + this.#aheadMs;
  }

  at(timeMs: number, action: () => void) {
    let disarm = () => {};
    const cancel = () => {
      disarm();
      this.#timers.delete(timer);
    };
    const timer = {
      arm: () => {
        disarm();
        disarm = systemClock.at(timeMs - this.#aheadMs, () => {
          cancel();
          action();
        });
      },
    };
    this.#timers.add(timer);
    timer.arm();
    return cancel;
  }

  advance(ms: number) {
    this.#aheadMs += ms;
    for (const timer of this.#timers) timer.arm();
  }

  get pendingTimers() {
    return this.#timers.size;
  }
}

/** For a test that counts what was used today: a zone in which the day does not end within the hour. */
export const awayFromMidnight = () => ({ TZ: new Date().getUTCHours() === 23 ? 'Asia/Tokyo' : 'UTC' });
