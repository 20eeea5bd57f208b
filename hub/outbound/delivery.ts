// Takes messages from the outbox to their channels. A part is marked before it is sent, so after a crash it is known
// which one may have arrived already.
import { plainText, SendDeferred, SendRefused, type Channels, type Part } from '../channels/channel.ts';
import type { Files } from '../queue/files.ts';
import type { OutboxEntry, Outbox } from './outbox.ts';
import { platformOf } from '../runtime/address.ts';
import { backoffMs, sleep, type Clock } from '../runtime/clock.ts';
import { describeError } from '../runtime/errors.ts';
import type { Log, Secrets } from '../runtime/log.ts';
import { KeyedQueue } from '../runtime/keyed-queue.ts';

/** How long a shutdown waits for parts that are on their way, which would otherwise be sent twice. */
const DRAIN_MS = 2000;

type NextStep = { kind: 'give-up' } | { kind: 'retry'; afterMs: number; mayHaveArrived: boolean };

/** A send is tried again, for ever, unless the platform has refused it. */
function afterFailedSend(error: unknown, failures: number): NextStep {
  if (error instanceof SendRefused) return { kind: 'give-up' };
  const deferred = error instanceof SendDeferred ? error : undefined;
  return { kind: 'retry', afterMs: deferred?.retryAfterMs ?? backoffMs(failures), mayHaveArrived: !deferred };
}

interface DeliveryDeps {
  outbox: Outbox;
  files: Files;
  channels: Channels;
  secrets: Secrets;
  clock: Clock;
  log: Log;
}

export class Delivery {
  readonly #deps: DeliveryDeps;
  readonly #queue: KeyedQueue;
  readonly #sends = new AbortController();

  constructor(deps: DeliveryDeps) {
    this.#deps = deps;
    this.#queue = new KeyedQueue((chat, signal) => this.#deliverNext(chat, signal), deps.clock, deps.log);
  }

  start(): void {
    this.#deps.outbox.on('waiting', (chat) => this.#queue.wake(chat));
    for (const chat of this.#deps.outbox.chats()) this.#queue.wake(chat);
  }

  async stop(): Promise<void> {
    const cancel = this.#deps.clock.at(this.#deps.clock.now() + DRAIN_MS, () => this.#sends.abort());
    await this.#queue.stop();
    cancel();
  }

  async #deliverNext(chat: string, signal: AbortSignal): Promise<boolean> {
    const { outbox, files, channels, log } = this.#deps;
    const entry = outbox.first(chat);
    // Messages for a channel that is not set up wait until it is.
    const channel = channels.get(platformOf(chat));
    if (!entry || !channel) return false;
    let parts: Part[];
    try {
      const { file } = entry.message;
      parts = channel.render(entry.chat, {
        ...entry.message,
        file: file && { ...file, path: files.absolute(file.path) },
      });
    } catch (error) {
      this.#giveUp(entry, error);
      return true;
    }
    // Another release may split the message in other places, and then only a new start loses nothing.
    const splitAnew = entry.parts !== undefined && entry.parts !== parts.length;
    const first = splitAnew ? 0 : entry.sentParts;
    if (parts.length === 0) outbox.update(entry.id, { state: 'sent' });
    for (const [index, part] of parts.entries()) {
      if (index < first) continue;
      const resent = index === first && (entry.inDoubt || splitAnew);
      const platformId = await this.#send(entry, part, { index, of: parts.length, resent }, signal);
      if (platformId === undefined) return true;
      outbox.partSent(entry, index + 1, parts.length, platformId);
    }
    log.info('output', `Sent to ${entry.chat}`, {
      task: entry.taskId,
      content: entry.message.text && plainText(entry.message),
    });
    return true;
  }

  /** Resolves with the platform's id, or with `undefined` if the message is not to go on now. */
  async #send(
    entry: OutboxEntry,
    part: Part,
    place: { index: number; of: number; resent: boolean },
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const { outbox, secrets, clock, log } = this.#deps;
    // A message that has been readdressed belongs to another lane, whatever came of the attempt here.
    const moved = (): boolean => outbox.get(entry.id)?.chat !== entry.chat;
    let { resent } = place;
    for (let failures = 1; !signal.aborted && !moved(); failures++) {
      outbox.update(entry.id, { parts: place.of, sentParts: place.index, inDoubt: true });
      try {
        const platformId = await part({ key: `${entry.key}-${place.index}`, resent, signal: this.#sends.signal });
        return moved() ? undefined : platformId;
      } catch (error) {
        if (moved()) return undefined;
        const next = afterFailedSend(error, failures);
        resent ||= next.kind === 'retry' && next.mayHaveArrived;
        outbox.update(entry.id, { inDoubt: resent, error: secrets.hide(describeError(error)) });
        if (next.kind === 'give-up') return this.#giveUp(entry, error);
        if (failures === 1)
          log.warn('output', `Sending to ${entry.chat} is held up: ${describeError(error)}`, { task: entry.taskId });
        await sleep(clock, next.afterMs, signal);
      }
    }
    return undefined;
  }

  #giveUp({ id, chat, taskId }: OutboxEntry, error: unknown): undefined {
    const { outbox, secrets, log } = this.#deps;
    outbox.update(id, { state: 'failed', error: secrets.hide(describeError(error)) });
    log.error('output', `A message to ${chat} was refused: ${describeError(error)}`, { task: taskId });
    return undefined;
  }
}
