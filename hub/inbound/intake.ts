// Where events enter. `accept` stores them before the channel acknowledges; then each chat's events are dealt with
// in order, and an event leaves the inbox in the transaction that stores what came of it.
import type { Inbound } from '../channels/channel.ts';
import type { Inbox } from './inbox.ts';
import { splitThread, type Platform } from '../runtime/address.ts';
import type { Clock } from '../runtime/clock.ts';
import { describeError, errorCode, Refusal } from '../runtime/errors.ts';
import type { Log } from '../runtime/log.ts';
import type { Store } from '../store/store.ts';
import { KeyedQueue } from '../runtime/keyed-queue.ts';
import type { Routed } from './requests.ts';
import type { Commit, Router } from './router.ts';

interface IntakeDeps {
  store: Store;
  inbox: Inbox;
  router: Router;
  clock: Clock;
  log: Log;
}

export class Intake {
  readonly #deps: IntakeDeps;
  readonly #queue: KeyedQueue;
  readonly #watchers = new Map<number, (routed: Routed) => void>();

  constructor(deps: IntakeDeps) {
    this.#deps = deps;
    this.#queue = new KeyedQueue((chat, signal) => this.#handleNext(chat, signal), deps.clock, deps.log);
  }

  start(): void {
    for (const chat of this.#deps.inbox.chats()) this.#queue.wake(chat);
  }

  stop(): Promise<void> {
    return this.#queue.stop();
  }

  accept(platform: Platform, events: Inbound[], cursor?: string): void {
    const { store, inbox } = this.#deps;
    if (events.length === 0 && cursor === undefined) return;
    store.transaction(() => {
      for (const event of events) inbox.add(event);
      if (cursor !== undefined) inbox.setCursor(platform, cursor);
    });
    for (const { chat } of events) this.#queue.wake(splitThread(chat).base);
  }

  /** Accepts one event, and resolves with what came of it. */
  submit(event: Inbound): Promise<Routed> {
    const id = this.#deps.store.transaction(() => this.#deps.inbox.add(event));
    if (id === undefined) throw new Refusal('That message has been sent already.');
    this.#queue.wake(splitThread(event.chat).base);
    return new Promise((resolve) => this.#watchers.set(id, resolve));
  }

  async #handleNext(chat: string, signal: AbortSignal): Promise<boolean> {
    const { store, inbox, router, log } = this.#deps;
    const received = inbox.first(chat);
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
      log.error('input', `An event from ${chat} could not be handled: ${describeError(error)}`);
      routed = finish(() => router.apologise(received.event, error));
    }
    if (received.event.kind === 'moved') this.#queue.wake(received.event.to);
    this.#watchers.get(received.id)?.(routed);
    this.#watchers.delete(received.id);
    return true;
  }
}
