// Where events enter. `accept` stores them before the channel acknowledges; then each chat's events are dealt with
// in order, and an event leaves the inbox in the transaction that stores what came of it.
import type { Inbound } from '../channels/channel.ts';
import type { Inbox } from './inbox.ts';
import { splitThread, type Platform } from '../runtime/address.ts';
import type { Clock } from '../runtime/clock.ts';
import { describeError, errorCode, Refusal } from '../runtime/errors.ts';
import type { Log } from '../runtime/log.ts';
import type { Store } from '../store/store.ts';
import { Lanes } from '../runtime/keyed-queue.ts';
import type { Routed } from './requests.ts';
import type { Commit, Router } from './router.ts';

interface IntakeParts {
  store: Store;
  inbox: Inbox;
  router: Router;
  clock: Clock;
  log: Log;
}

export class Intake {
  readonly #parts: IntakeParts;
  readonly #lanes: Lanes;
  readonly #watchers = new Map<number, (routed: Routed) => void>();

  constructor(parts: IntakeParts) {
    this.#parts = parts;
    this.#lanes = new Lanes((lane, signal) => this.#handleNext(lane, signal), parts.clock, parts.log);
  }

  start(): void {
    for (const lane of this.#parts.inbox.lanes()) this.#lanes.wake(lane);
  }

  stop(): Promise<void> {
    return this.#lanes.stop();
  }

  accept(platform: Platform, events: Inbound[], cursor?: string): void {
    const { store, inbox } = this.#parts;
    if (events.length === 0 && cursor === undefined) return;
    store.transaction(() => {
      for (const event of events) inbox.add(event);
      if (cursor !== undefined) inbox.setCursor(platform, cursor);
    });
    for (const { chat } of events) this.#lanes.wake(splitThread(chat).base);
  }

  /** Accepts one event, and resolves with what came of it. */
  submit(event: Inbound): Promise<Routed> {
    const id = this.#parts.store.transaction(() => this.#parts.inbox.add(event));
    if (id === undefined) throw new Refusal('That message has been sent already.');
    this.#lanes.wake(splitThread(event.chat).base);
    return new Promise((resolve) => this.#watchers.set(id, resolve));
  }

  async #handleNext(lane: string, signal: AbortSignal): Promise<boolean> {
    const { store, inbox, router, log } = this.#parts;
    const received = inbox.first(lane);
    if (!received) return false;
    const finish = (commit: Commit): Routed =>
      store.unflushed(() => {
        inbox.remove(received.id);
        return commit();
      });
    let routed: Routed;
    try {
      const commit = await router.route(received.event, signal);
      signal.throwIfAborted();
      routed = finish(commit);
    } catch (error) {
      // The store's own failures pass. Any other would come back for ever, and block the chat behind it.
      if (signal.aborted || errorCode(error) === 'ERR_SQLITE_ERROR') throw error;
      log.error('input', `An event from ${lane} could not be handled: ${describeError(error)}`);
      routed = finish(() => router.apologise(received.event, error));
    }
    if (received.event.kind === 'moved') this.#lanes.wake(received.event.to);
    this.#watchers.get(received.id)?.(routed);
    this.#watchers.delete(received.id);
    return true;
  }
}
