// Between the inbox and routing, a message's voice notes become text and its files are stored. Until that is
// committed the event stays in the inbox, so a crash only means doing it again.
import { extname } from 'node:path';
import type { Attachment, Channels, InboundMessage } from '../channels/channel.ts';
import type { Usage } from '../models/usage.ts';
import { safeName, typeOf, type Files, type MessageFile } from '../queue/files.ts';
import type { Transcript } from '../queue/transcript.ts';
import { platformOf } from '../runtime/address.ts';
import { backoffMs, MINUTE_MS, sleep, type Clock } from '../runtime/clock.ts';
import { describeError, Refusal } from '../runtime/errors.ts';
import type { Secrets } from '../runtime/log.ts';
import type { Paste } from './pastes.ts';
import type { Speech } from './speech.ts';
import { FILE_LIMIT, MAX_FILE_BYTES } from '../runtime/files.ts';

const DOWNLOAD_TRIES = 4;
const DOWNLOAD_MS = 2 * MINUTE_MS;
const TOO_LARGE = `it is too large: the limit is ${FILE_LIMIT}`;

export interface OpenedMessage extends Paste {
  files: MessageFile[];
  /** A line for each file, also for one that did not arrive, to follow the text in the transcript. */
  labels: string[];
  /** Its text came as a voice note. */
  spoken?: boolean;
}

export interface Opened {
  /** `undefined` when nothing of it could be read. */
  message?: OpenedMessage;
  /** What the sender is to be told: what was heard, and what went wrong. */
  notes: string[];
  /** Why a voice note in a room is unheard. It may not have been meant for the agent, so this is said only now and then. */
  aside?: string;
}

interface AttachmentDeps {
  channels: Channels;
  files: Files;
  transcript: Transcript;
  speech: Speech;
  usage: Usage;
  secrets: Secrets;
  clock: Clock;
}

export class Attachments {
  readonly #deps: AttachmentDeps;

  constructor(deps: AttachmentDeps) {
    this.#deps = deps;
  }

  /** A room's files stay on their platform until a message that `calls` the agent brings them or replies to them. */
  async open(
    sent: InboundMessage,
    groupId: string,
    calls: (message: InboundMessage) => boolean,
    signal: AbortSignal,
  ): Promise<Opened> {
    const notes: string[] = [];
    const attachments = sent.attachments?.filter(({ voice }) => !voice) ?? [];
    const said = [sent.text];
    let aside: string | undefined;
    for (const voice of sent.attachments?.filter((each) => each.voice) ?? []) {
      try {
        const words = await this.#transcribe(sent.chat, groupId, voice, signal);
        notes.push(`🎤 ${words}`);
        said.push(words);
      } catch (error) {
        const note = `I could not transcribe that voice note (${this.#why(error)}). Please send it as text.`;
        if (calls(sent)) notes.push(note);
        else aside = note;
      }
    }
    const message = { ...sent, text: said.filter(Boolean).join('\n'), attachments };
    const called = calls(message);
    const files: MessageFile[] = [];
    const labels: string[] = [];
    for (const file of [...attachments, ...(called ? this.#referredTo(sent) : [])]) {
      const name = safeName(file.name);
      try {
        files.push(await this.#keep(sent.chat, { ...file, name, mime: await typeOf(name, file.mime) }, called, signal));
        labels.push(`[file: ${name}]`);
      } catch (error) {
        notes.push(`I could not take the file ${name} (${this.#why(error)}).`);
        labels.push(`[file that did not arrive: ${name}]`);
      }
    }
    if (sent.attachments?.length && !message.text && files.length === 0) return { notes, aside };
    return { message: { ...message, files, labels, spoken: said.length > 1 }, notes, aside };
  }

  needsWork(message: InboundMessage): boolean {
    return Boolean(message.attachments?.length) || this.#referredTo(message).some(({ path }) => path === undefined);
  }

  /** The files of the message that this one replies to, or is a new text for. */
  #referredTo({ chat, replyTo, edited, messageId }: InboundMessage): MessageFile[] {
    const id = edited ? messageId : replyTo?.messageId;
    return id === undefined ? [] : this.#deps.transcript.filesOf(chat, id);
  }

  async #transcribe(chat: string, groupId: string, voice: Attachment, signal: AbortSignal): Promise<string> {
    // OpenAI's service goes by the name's extension, and a Matrix client may call the note "Voice message".
    const [, format = 'ogg'] = /^\w+\/(?:x-)?(flac|m4a|mp3|mp4|mpeg|wav|webm)\b/i.exec(voice.mime) ?? [];
    const name = safeName(extname(voice.name) ? voice.name : `voice.${format}`);
    const audio = async (): Promise<File> =>
      new File([Buffer.from(await this.#bytes(chat, voice, signal))], name, { type: voice.mime });
    const { speech, usage } = this.#deps;
    const words = await speech.transcribe(audio, signal);
    if (speech.billedAs) usage.recordUnpriced(speech.billedAs, { groupId });
    if (!words) throw new Refusal('I heard no words in it');
    return words;
  }

  async #keep(chat: string, file: Attachment & MessageFile, now: boolean, signal: AbortSignal): Promise<MessageFile> {
    const { name, mime, sizeBytes, path, ref } = file;
    if (path !== undefined || (!now && file.base64 === undefined)) return { name, mime, sizeBytes, path, ref };
    const bytes = await this.#bytes(chat, file, signal);
    return { name, mime, sizeBytes: bytes.length, path: this.#deps.files.save(bytes) };
  }

  async #bytes(chat: string, { sizeBytes = 0, base64, ref }: Attachment, signal: AbortSignal): Promise<Uint8Array> {
    if (Math.max(sizeBytes, Buffer.byteLength(base64 ?? '', 'base64')) > MAX_FILE_BYTES) throw new Refusal(TOO_LARGE);
    if (base64 !== undefined) return Buffer.from(base64, 'base64');
    const channel = this.#deps.channels.get(platformOf(chat));
    if (ref === undefined || !channel?.download) throw new Refusal('its content did not come with the message');
    for (let tries = 1; ; tries++) {
      try {
        const either = AbortSignal.any([signal, AbortSignal.timeout(DOWNLOAD_MS)]);
        return await channel.download(ref, { maxBytes: MAX_FILE_BYTES, signal: either });
      } catch (error) {
        if (error instanceof Refusal || signal.aborted || tries === DOWNLOAD_TRIES) throw error;
        await sleep(this.#deps.clock, backoffMs(tries), signal);
      }
    }
  }

  #why(error: unknown): string {
    return this.#deps.secrets.hide(describeError(error));
  }
}
