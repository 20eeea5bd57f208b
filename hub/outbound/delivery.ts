// Takes messages from the outbox to their channels. A part is marked before it is sent, so after a crash it is known
// which one may have arrived already.
import { plainText, SendDeferred, SendRefused, type Channel, type Channels, type Part } from '../channels/channel.ts';
import type { Files } from '../queue/files.ts';
import { oneLine } from '../runtime/text.ts';
import { isOutage } from '../store/store.ts';
import { withLongPartsAsFiles } from './long-messages.ts';
import type { OutboxEntry, Outbox } from './outbox.ts';
import { LOCAL_CHAT, platformOf } from '../runtime/address.ts';
import { backoffMs, sleep, type Clock } from '../runtime/clock.ts';
import { describeError } from '../runtime/errors.ts';
import type { Log, Secrets } from '../runtime/log.ts';
import { KeyedQueue } from '../runtime/keyed-queue.ts';
import type { Directory } from '../directory/directory.ts';

/** How long a shutdown waits for parts that are on their way, which would otherwise be sent twice. */
const DRAIN_MS = 2000;

/** After this many failures of no known kind, the message itself may be the cause. */
const SUSPECT_AFTER = 5;

type NextStep = { kind: 'give-up' } | { kind: 'retry'; afterMs: number; mayHaveArrived: boolean };

/** A send is tried again unless the platform has refused it. */
function afterFailedSend(error: unknown, failures: number): NextStep {
  if (error instanceof SendRefused) return { kind: 'give-up' };
  const deferred = error instanceof SendDeferred ? error : undefined;
  return { kind: 'retry', afterMs: deferred?.retryAfterMs ?? backoffMs(failures), mayHaveArrived: !deferred };
}

const setAside = (id: number): string => `It is set aside as send ${id}, and the owner can retry it.`;

interface DeliveryDeps {
  directory: Directory;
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
  /** The entries that tell of one that was set aside. */
  readonly #notices = new Set<number>();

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

  /** A fault in the hub's own code would come back at every try, and block the chat behind it. */
  async #deliverNext(chat: string, signal: AbortSignal): Promise<boolean> {
    const { outbox, secrets, log } = this.#deps;
    const id = outbox.firstId(chat);
    if (id === undefined) return false;
    try {
      return await this.#deliver(id, signal);
    } catch (error) {
      if (isOutage(error)) throw error;
      const why = oneLine(secrets.hide(describeError(error)), 300);
      outbox.update(id, { state: 'failed', error: why });
      log.error('output', `A message to ${chat} was set aside: ${why}`);
      // If the same fault takes the notice too, no further one follows.
      if (!this.#notices.delete(id))
        this.#notices.add(
          outbox.add(chat, { note: `A message to this chat could not be sent (${why}). ${setAside(id)}` }),
        );
      return true;
    }
  }

  async #deliver(id: number, signal: AbortSignal): Promise<boolean> {
    const { outbox, channels, log } = this.#deps;
    const entry = outbox.get(id);
    // Messages for a channel that is not set up wait until it is.
    const channel = entry && channels.get(platformOf(entry.chat));
    if (!entry || !channel) return false;
    const parts = this.#partsOf(entry, channel);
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
    const isPrivate = this.#deps.directory.isPrivateChat(entry.chat);
    log.info('output', `Sent to ${entry.chat}`, {
      task: entry.taskId,
      content: isPrivate ? undefined : entry.message.text && plainText(entry.message),
    });
    return true;
  }

  #partsOf({ lane, chat, message, questionId }: OutboxEntry, channel: Channel): Part[] {
    const { files } = this.#deps;
    // What a person is asked to approve stands in the chat, whatever its length.
    const asItIs = lane === LOCAL_CHAT || questionId !== undefined;
    const messages = asItIs ? [message] : withLongPartsAsFiles(message, (content) => files.save(Buffer.from(content)));
    return messages.flatMap(({ file, ...words }) =>
      channel.render(chat, { ...words, file: file && { ...file, path: files.absolute(file.path) } }),
    );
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
    let unexplained = 0;
    let warned = false;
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
        if (next.kind === 'give-up' || (warned && next.mayHaveArrived)) return this.#giveUp(entry, error);
        warned = next.mayHaveArrived && ++unexplained >= SUSPECT_AFTER && (await this.#warn(entry));
        if (warned) continue;
        if (failures === 1)
          log.warn('output', `Sending to ${entry.chat} is held up: ${describeError(error)}`, { task: entry.taskId });
        await sleep(clock, next.afterMs, signal);
      }
    }
    return undefined;
  }

  /**
   * Tells an outage from a message that can never be sent: a chat that takes this notice is not out. In an outage
   * nothing is given up, however long it lasts.
   */
  async #warn({ id, key, chat }: OutboxEntry): Promise<boolean> {
    const note = `A message to this chat keeps failing, so I try it once more. If it does not follow: ${setAside(id)}`;
    try {
      const [part] = this.#deps.channels.get(platformOf(chat))?.render(chat, { note }) ?? [];
      return (await part?.({ key: `${key}-warning`, resent: false, signal: this.#sends.signal })) !== undefined;
    } catch {
      return false;
    }
  }

  #giveUp({ id, chat, taskId }: OutboxEntry, error: unknown): undefined {
    const { outbox, secrets, log } = this.#deps;
    outbox.update(id, { state: 'failed', error: secrets.hide(describeError(error)) });
    log.error('output', `A message to ${chat} was given up: ${describeError(error)}`, { task: taskId });
    return undefined;
  }
}
