// Where events enter. `accept` stores them before the channel acknowledges; then each chat's events are dealt with
// in order, and an event leaves the inbox in the transaction that stores what came of it. Only `/stop`, its like
// and a steer go ahead of a download or a transcription.
import { setImmediate as nextRound } from 'node:timers/promises';
import type { Inbound, InboundMessage } from '../channels/channel.ts';
import type { Inbox, Received } from './inbox.ts';
import { splitThread, type Platform } from '../runtime/address.ts';
import { sleep, type Clock } from '../runtime/clock.ts';
import { describeError, Refusal } from '../runtime/errors.ts';
import type { Log } from '../runtime/log.ts';
import { isOutage, type Store } from '../store/store.ts';
import { KeyedQueue } from '../runtime/keyed-queue.ts';
import { mayBeCut, pasted, PIECE_WAIT_MS, relationTo } from './pastes.ts';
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
  /** By chat, the last event that was looked at for going ahead, and what wakes that look. */
  readonly #lookouts = new Map<string, { afterId: number; wake?: () => void }>();
  /** By chat, what wakes the wait for a paste's next piece. */
  readonly #pasting = new Map<string, () => void>();
  readonly #watchers = new Map<number, (routed: Routed) => void>();

  constructor(deps: IntakeDeps) {
    this.#deps = deps;
    this.#queue = new KeyedQueue((chat, signal) => this.#handleNext(chat, signal), deps.clock, deps.log);
    deps.inbox.on('moved', (chat) => this.#queue.wake(chat));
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
    for (const event of events) this.#wake(event);
  }

  /** Accepts one event, and resolves with what came of it. */
  submit(event: Inbound): Promise<Routed> {
    const id = this.#deps.store.transaction(() => this.#deps.inbox.add(event));
    if (id === undefined) throw new Refusal('That message has been sent already.');
    this.#wake(event);
    return new Promise((resolve) => this.#watchers.set(id, resolve));
  }

  #wake(event: Inbound): void {
    const chat = splitThread(event.chat).base;
    this.#queue.wake(chat);
    this.#lookouts.get(chat)?.wake?.();
    this.#pasting.get(chat)?.();
  }

  async #handleNext(chat: string, signal: AbortSignal): Promise<boolean> {
    const received = this.#deps.inbox.first(chat);
    if (!received) {
      this.#lookouts.delete(chat);
      return false;
    }
    await this.#handle(received, signal);
    return true;
  }

  /** Handles the chat's urgent events until `routing`, the slow work on an earlier one, is over. */
  async #overtake(slow: Received, routing: Promise<unknown>, signal: AbortSignal): Promise<void> {
    const { inbox, router } = this.#deps;
    const chat = splitThread(slow.event.chat).base;
    const lookout = this.#lookouts.get(chat) ?? { afterId: 0 };
    this.#lookouts.set(chat, lookout);
    let over = false;
    const end = (): void => {
      over = true;
      lookout.wake?.();
    };
    routing.then(end, end);
    for (await nextRound(); !over && !signal.aborted; await nextRound()) {
      const next = inbox.after(chat, Math.max(slow.id, lookout.afterId));
      if (!next) await new Promise<void>((resolve) => (lookout.wake = resolve));
      else if (router.isUrgent(next.event)) await this.#handle(next, signal);
      lookout.afterId = next?.id ?? lookout.afterId;
    }
  }

  /** The further pieces of a paste. They are waited for, or a quick model would answer the first alone. */
  async #sequels(
    id: number,
    first: InboundMessage,
    signal: AbortSignal,
  ): Promise<{ id: number; event: InboundMessage }[]> {
    const { inbox, clock } = this.#deps;
    const chat = splitThread(first.chat).base;
    const sequels: { id: number; event: InboundMessage }[] = [];
    let untilMs = clock.now() + PIECE_WAIT_MS;
    for (let last = first, afterId = id; mayBeCut(last);) {
      const next = inbox.after(chat, afterId);
      if (!next) {
        if (clock.now() >= untilMs) break;
        await this.#nextArrival(chat, untilMs, signal);
        continue;
      }
      afterId = next.id;
      const relation = relationTo(last, next.event);
      if (relation === 'end') break;
      if (relation === 'none' || next.event.kind !== 'message') continue;
      last = next.event;
      sequels.push({ id: next.id, event: last });
      untilMs = clock.now() + PIECE_WAIT_MS;
    }
    return sequels;
  }

  async #nextArrival(chat: string, untilMs: number, signal: AbortSignal): Promise<void> {
    const { clock } = this.#deps;
    const arrived = new AbortController();
    this.#pasting.set(chat, () => arrived.abort());
    await sleep(clock, untilMs - clock.now(), AbortSignal.any([signal, arrived.signal]));
    this.#pasting.delete(chat);
    signal.throwIfAborted();
  }

  async #handle(received: Received, signal: AbortSignal): Promise<void> {
    const { store, inbox, router, log } = this.#deps;
    const { id, event: first } = received;
    const sequels = mayBeCut(first) ? await this.#sequels(id, first, signal) : [];
    const event = mayBeCut(first)
      ? pasted(
          first,
          sequels.map((sequel) => sequel.event),
        )
      : first;
    const finish = (commit: Commit): Routed =>
      store.unflushed(() => {
        // Its group has been given another chat meanwhile, where it is handled anew.
        if (!inbox.holds(received)) return {};
        const stopped = inbox.isStopped(id);
        for (const each of [received, ...sequels]) inbox.remove(each.id);
        if (event.kind === 'message' && router.stopsAll(event)) inbox.stopBefore(id, event);
        return commit({ stopped });
      });
    let routed: Routed;
    try {
      const routing = router.route(event, signal);
      if (router.mayBeSlow(event)) await this.#overtake(sequels.at(-1) ?? received, routing, signal);
      const commit = await routing;
      signal.throwIfAborted();
      routed = finish(commit);
    } catch (error) {
      // The store's own failures pass. Any other would come back for ever, and block the chat behind it.
      if (signal.aborted || isOutage(error)) throw error;
      log.error('input', `An event from ${event.chat} could not be handled: ${describeError(error)}`);
      routed = finish(() => router.apologise(event, error));
    }
    if (event.kind === 'moved') this.#queue.wake(event.to);
    this.#watchers.get(id)?.(routed);
    this.#watchers.delete(id);
  }
}
