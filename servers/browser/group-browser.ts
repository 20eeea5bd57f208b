// One group's browser: started on first use, and closed with its last tab. Each user, which is an agent session or an
// outside client, has tabs of its own and makes one call at a time in them.
import pLimit, { type LimitFunction } from 'p-limit';
import type { Settings } from '../../hub/config/settings.ts';
import { Alarm, MINUTE_MS, type Clock } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import type { Log } from '../../hub/runtime/log.ts';
import { withinTime } from '../time-limit.ts';
import type { View } from './effects.ts';
import { findChromium } from './find.ts';
import type { Running } from './running.ts';
import type { Tabs } from './tabs.ts';

export interface BrowserDeps {
  settings: Settings;
  clock: Clock;
  log: Log;
}

interface User {
  calls: LimitFunction;
  idle: Alarm;
  tabs?: Tabs;
}

export class GroupBrowser {
  /** Why the last start failed, until one succeeds. */
  problem?: string;
  /** The sites that were sent a model's words while those could hold private data. */
  readonly writtenTo = new Set<string>();
  readonly #groupId: string;
  readonly #deps: BrowserDeps;
  readonly #awaitsApproval: (userId: string) => boolean;
  readonly #users = new Map<string, User>();
  /** The browser starts and stops, and tabs open and close, one at a time. */
  readonly #changes = pLimit(1);
  readonly #ending = new AbortController();
  #opened?: AsyncDisposableStack;
  #running?: Running;

  constructor(groupId: string, deps: BrowserDeps, awaitsApproval: (userId: string) => boolean) {
    this.#groupId = groupId;
    this.#deps = deps;
    this.#awaitsApproval = awaitsApproval;
  }

  isUsedBy(userId: string): boolean {
    return this.#users.has(userId);
  }

  viewOf(userId: string): View | undefined {
    return this.#users.get(userId)?.tabs?.view;
  }

  use<T>(userId: string, work: (tabs: Tabs) => Promise<T>, callSignal: AbortSignal): Promise<T> {
    const { settings, clock } = this.#deps;
    const signal = AbortSignal.any([callSignal, this.#ending.signal]);
    const limit = { what: 'The browser', timeoutMs: settings.web.timeoutMs + MINUTE_MS, clock, signal };
    const user = this.#users.get(userId) ?? { calls: pLimit(1), idle: new Alarm(clock, () => this.#onIdle(userId)) };
    this.#users.set(userId, user);
    return user.calls(async () => {
      let finished = true;
      user.idle.set(undefined);
      try {
        signal.throwIfAborted();
        finished = false;
        // A start is never cut off half way, or what it opens afterwards would be left behind. It has its own limits.
        const tabs = await this.#changes(() => this.#tabsOf(user));
        signal.throwIfAborted();
        return await withinTime(limit, () => work(tabs).finally(() => (finished = true)));
      } finally {
        // Tabs that hang, or are still doing what was called off, are not used again.
        if (!finished) await this.#changes(() => this.#closeTabs(user));
        if (!this.#ending.signal.aborted) user.idle.set(clock.now() + settings.web.browser.idleTimeoutMs);
      }
    });
  }

  close(): Promise<void> {
    this.#ending.abort(new Refusal('The browser was closed.'));
    for (const { idle } of this.#users.values()) idle.set(undefined);
    return this.#changes(() => this.#shut());
  }

  #onIdle(userId: string): void {
    const { settings, clock } = this.#deps;
    const user = this.#users.get(userId);
    if (!user) return;
    // A yes is for the page that the card showed, and no other.
    if (this.#awaitsApproval(userId)) return user.idle.set(clock.now() + settings.web.browser.idleTimeoutMs);
    this.#users.delete(userId);
    void this.#changes(() => this.#closeTabs(user));
  }

  async #tabsOf(user: User): Promise<Tabs> {
    this.#ending.signal.throwIfAborted();
    const running = this.#running?.alive() ? this.#running : await this.#start();
    return (user.tabs ??= await running.openTabs());
  }

  async #closeTabs(user: User): Promise<void> {
    const { tabs } = user;
    user.tabs = undefined;
    await tabs?.close();
    if (![...this.#users.values()].some((each) => each.tabs)) await this.#shut();
  }

  async #start(): Promise<Running> {
    await this.#shut();
    const { settings } = this.#deps;
    const opened = (this.#opened = new AsyncDisposableStack());
    try {
      // Playwright takes a second and much memory to load, so first see that there is a browser for it.
      if (!settings.web.browser.cloak) findChromium(settings);
      const { startBrowser } = await import('./running.ts');
      this.#running = await startBrowser(settings, this.#groupId, opened);
      this.problem = undefined;
      return this.#running;
    } catch (error) {
      this.problem = describeError(error);
      throw error;
    }
  }

  async #shut(): Promise<void> {
    this.#running = undefined;
    const users = [...this.#users.values()];
    const closing = users.flatMap(({ tabs }) => tabs?.close() ?? []);
    for (const user of users) user.tabs = undefined;
    await Promise.all(closing);
    await this.#opened?.disposeAsync().catch((error: unknown) => {
      this.#deps.log.warn('system', `The browser of ${this.#groupId} did not close cleanly: ${describeError(error)}`);
    });
  }
}
