// One group's browser: started on first use, used by one call at a time, closed when idle.
import type { Settings } from '../../hub/config/settings.ts';
import { Alarm, MINUTE_MS, type Clock } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import type { Log } from '../../hub/runtime/log.ts';
import { withinTime } from '../time-limit.ts';
import { findChromium } from './find.ts';
import type { Session } from './session.ts';

export interface BrowserDeps {
  settings: Settings;
  clock: Clock;
  log: Log;
}

export class GroupBrowser {
  /** Why the last start failed, until one succeeds. */
  problem?: string;
  readonly #groupId: string;
  readonly #deps: BrowserDeps;
  readonly #idle: Alarm;
  readonly #ending = new AbortController();
  #opened?: AsyncDisposableStack;
  #session?: Session;
  #last: Promise<unknown> = Promise.resolve();

  constructor(groupId: string, deps: BrowserDeps) {
    this.#groupId = groupId;
    this.#deps = deps;
    this.#idle = new Alarm(deps.clock, () => void this.#inTurn(() => this.#shut()));
  }

  use<T>(work: (session: Session) => Promise<T>, callSignal: AbortSignal): Promise<T> {
    const { settings, clock } = this.#deps;
    const signal = AbortSignal.any([callSignal, this.#ending.signal]);
    const limit = { what: 'The browser', timeoutMs: settings.web.timeoutMs + MINUTE_MS, clock, signal };
    return this.#inTurn(async () => {
      signal.throwIfAborted();
      this.#idle.set(undefined);
      let finished = false;
      try {
        // A start is never cut off half way, or what it opens afterwards would be left behind. It has its own limits.
        const session = await this.#started();
        signal.throwIfAborted();
        return await withinTime(limit, () => work(session).finally(() => (finished = true)));
      } finally {
        // A browser that did not start, hangs, or is still doing what was called off, is not used again.
        if (finished) this.#idle.set(clock.now() + settings.web.browser.idleTimeoutMs);
        else await this.#shut();
      }
    });
  }

  close(): Promise<void> {
    this.#ending.abort(new Refusal('The browser was closed.'));
    return this.#inTurn(() => this.#shut());
  }

  #inTurn<T>(step: () => Promise<T>): Promise<T> {
    const result = this.#last.then(step);
    this.#last = result.catch(() => {});
    return result;
  }

  async #started(): Promise<Session> {
    if (this.#session?.alive()) return this.#session;
    await this.#shut();
    const { settings } = this.#deps;
    const opened = (this.#opened = new AsyncDisposableStack());
    try {
      // Playwright takes a second and much memory to load, so first see that there is a browser for it.
      if (!settings.web.browser.cloak) findChromium(settings);
      const { openSession } = await import('./session.ts');
      this.#session = await openSession(settings, this.#groupId, opened);
      this.problem = undefined;
      return this.#session;
    } catch (error) {
      this.problem = describeError(error);
      throw error;
    }
  }

  async #shut(): Promise<void> {
    this.#idle.set(undefined);
    this.#session = undefined;
    await this.#opened?.disposeAsync().catch((error: unknown) => {
      this.#deps.log.warn('system', `The browser of ${this.#groupId} did not close cleanly: ${describeError(error)}`);
    });
  }
}
