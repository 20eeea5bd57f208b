// Takes messages from the outbox to their channels. A part is marked before it is sent, so after a crash it is known
// which one may have arrived already.
import { plainText, SendDeferred, SendRefused, type Channels, type Part } from '../channels/channel.ts';
import type { Files } from '../queue/files.ts';
import type { Letter, Outbox } from './outbox.ts';
import { platformOf } from '../runtime/address.ts';
import { backoffMs, sleep, type Clock } from '../runtime/clock.ts';
import { describeError } from '../runtime/errors.ts';
import type { Log, Secrets } from '../runtime/log.ts';
import { Lanes } from '../runtime/keyed-queue.ts';

/** How long a shutdown waits for parts that are on their way, which would otherwise be sent twice. */
const DRAIN_MS = 2000;

type NextStep = { kind: 'give-up' } | { kind: 'retry'; afterMs: number; mayHaveArrived: boolean };

/** A send is tried again, for ever, unless the platform has refused it. */
function afterFailedSend(error: unknown, failures: number): NextStep {
  if (error instanceof SendRefused) return { kind: 'give-up' };
  const deferred = error instanceof SendDeferred ? error : undefined;
  return { kind: 'retry', afterMs: deferred?.retryAfterMs ?? backoffMs(failures), mayHaveArrived: !deferred };
}

interface DeliveryParts {
  outbox: Outbox;
  files: Files;
  channels: Channels;
  secrets: Secrets;
  clock: Clock;
  log: Log;
}

export class Delivery {
  readonly #parts: DeliveryParts;
  readonly #lanes: Lanes;
  readonly #sends = new AbortController();

  constructor(parts: DeliveryParts) {
    this.#parts = parts;
    this.#lanes = new Lanes((lane, signal) => this.#deliverNext(lane, signal), parts.clock, parts.log);
  }

  start(): void {
    this.#parts.outbox.on('waiting', (lane) => this.#lanes.wake(lane));
    for (const lane of this.#parts.outbox.lanes()) this.#lanes.wake(lane);
  }

  async stop(): Promise<void> {
    const cancel = this.#parts.clock.at(this.#parts.clock.now() + DRAIN_MS, () => this.#sends.abort());
    await this.#lanes.stop();
    cancel();
  }

  async #deliverNext(lane: string, signal: AbortSignal): Promise<boolean> {
    const { outbox, files, channels, log } = this.#parts;
    const letter = outbox.first(lane);
    // Messages for a channel that is not set up wait until it is.
    const channel = channels.get(platformOf(lane));
    if (!letter || !channel) return false;
    let parts: Part[];
    try {
      const { file } = letter.message;
      parts = channel.render(letter.chat, {
        ...letter.message,
        file: file && { ...file, path: files.absolute(file.path) },
      });
    } catch (error) {
      this.#giveUp(letter, error);
      return true;
    }
    // Another release may split the message in other places, and then only a new start loses nothing.
    const splitAnew = letter.parts !== undefined && letter.parts !== parts.length;
    const first = splitAnew ? 0 : letter.sentParts;
    if (parts.length === 0) outbox.update(letter.id, { state: 'sent' });
    for (const [index, part] of parts.entries()) {
      if (index < first) continue;
      const resent = index === first && (letter.inDoubt || splitAnew);
      const platformId = await this.#send(letter, part, { index, of: parts.length, resent }, signal);
      if (platformId === undefined) return true;
      outbox.partSent(letter, index + 1, parts.length, platformId);
    }
    log.info('output', `Sent to ${letter.chat}`, {
      task: letter.taskId,
      content: letter.message.text && plainText(letter.message),
    });
    return true;
  }

  /** Resolves with the platform's id, or with `undefined` if the message is not to go on now. */
  async #send(
    letter: Letter,
    part: Part,
    place: { index: number; of: number; resent: boolean },
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const { outbox, secrets, clock, log } = this.#parts;
    // A message that has been readdressed belongs to another lane, whatever came of the attempt here.
    const moved = (): boolean => outbox.get(letter.id)?.chat !== letter.chat;
    let { resent } = place;
    for (let failures = 1; !signal.aborted && !moved(); failures++) {
      outbox.update(letter.id, { parts: place.of, sentParts: place.index, inDoubt: true });
      try {
        const platformId = await part({ key: `${letter.key}-${place.index}`, resent, signal: this.#sends.signal });
        return moved() ? undefined : platformId;
      } catch (error) {
        if (moved()) return undefined;
        const next = afterFailedSend(error, failures);
        resent ||= next.kind === 'retry' && next.mayHaveArrived;
        outbox.update(letter.id, { inDoubt: resent, error: secrets.hide(describeError(error)) });
        if (next.kind === 'give-up') return this.#giveUp(letter, error);
        if (failures === 1)
          log.warn('output', `Sending to ${letter.chat} is held up: ${describeError(error)}`, { task: letter.taskId });
        await sleep(clock, next.afterMs, signal);
      }
    }
    return undefined;
  }

  #giveUp({ id, chat, taskId }: Letter, error: unknown): undefined {
    const { outbox, secrets, log } = this.#parts;
    outbox.update(id, { state: 'failed', error: secrets.hide(describeError(error)) });
    log.error('output', `A message to ${chat} was refused: ${describeError(error)}`, { task: taskId });
    return undefined;
  }
}
