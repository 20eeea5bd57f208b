import { randomUUID } from 'node:crypto';
import type { MatrixSettings } from '../../config/matrix.ts';
import { platformId, splitThread } from '../../runtime/address.ts';
import { backoffMs, SECOND_MS, sleep } from '../../runtime/clock.ts';
import { describeError, Refusal } from '../../runtime/errors.ts';
import type { Health } from '../../runtime/health.ts';
import { shorten } from '../../runtime/text.ts';
import { showActivity } from '../activity.ts';
import { SendDeferred } from '../channel.ts';
import type { Activity, Channel, ChannelHost, Outgoing, Part } from '../channel.ts';
import { LiveMessage } from '../live-message.ts';
import { textContent, textContents } from './contents.ts';
import { Encryption } from './encryption.ts';
import { Homeserver, HomeserverError, unlessRefused } from './homeserver.ts';
import { download, upload } from './media.ts';
import { CLOSED, reactionsFor } from './reactions.ts';
import { Receiver } from './receiver.ts';
import { Sender, type Send } from './sender.ts';

const TYPING_EVERY_MS = 20 * SECOND_MS;
/** Synapse lets an account send one event in five seconds, after a burst of ten. */
const CHECKLIST_EVERY_MS = 5 * SECOND_MS;
const CHECKLIST_CHARS = 3000;

interface Session {
  host: ChannelHost;
  userId: string;
  homeserver: Homeserver;
  encryption: Encryption;
  receiver: Receiver;
  sender: Sender;
}

export class MatrixChannel implements Channel {
  readonly platform = 'mx';
  readonly #settings: MatrixSettings;
  #health: Health = { name: 'matrix', state: 'starting' };
  #session?: Session;

  constructor(settings: MatrixSettings) {
    this.#settings = settings;
  }

  health(): Health {
    return this.#health;
  }

  async check(signal: AbortSignal): Promise<Health> {
    const identity = new Homeserver(this.#settings, signal).identity();
    return identity.then(({ userId }): Health => ({ name: 'matrix', state: 'ok', detail: userId }), diagnose);
  }

  async run(host: ChannelHost, signal: AbortSignal): Promise<void> {
    let connected = false;
    let failures = 0;
    while (!signal.aborted) {
      try {
        this.#session ??= await this.#connect(host, signal);
        await this.#session.receiver.receive(connected);
        if (!connected) host.log.info('system', `Matrix is connected as ${this.#session.userId}`);
        this.#report(healthOf(this.#session), host);
        connected = true;
        failures = 0;
      } catch (error) {
        if (signal.aborted) break;
        this.#report(diagnose(error), host);
        connected = false;
        const askedMs = error instanceof HomeserverError ? error.retryAfterMs : undefined;
        await sleep(host.clock, askedMs ?? backoffMs(++failures, 15 * SECOND_MS), signal);
      }
    }
    await this.#session?.encryption.close();
  }

  render(chat: string, { text, note, buttons, file }: Outgoing): Part[] {
    const fullNote = [note, reactionsFor(buttons)].filter(Boolean).join('\n');
    const parts = textContents({ text, note: fullNote }).map((content): Part => {
      return async (attempt) => this.#to(chat)('m.room.message', () => placed(content, chat), attempt);
    });
    if (!file) return parts;
    const sendFile: Part = async (attempt) => {
      const homeserver = new Homeserver(this.#settings, attempt.signal);
      const content = async (encrypted: boolean): Promise<object> =>
        placed(await upload(homeserver, file, encrypted), chat);
      return this.#to(chat)('m.room.message', content, attempt);
    };
    return [sendFile, ...parts];
  }

  activity(chat: string): Activity {
    if (!this.#session) return { end: async () => {} };
    const send = this.#to(chat);
    const { homeserver, host } = this.#session;
    const typing = {
      everyMs: TYPING_EVERY_MS,
      show: () => homeserver.setTyping(platformId(chat), true, TYPING_EVERY_MS + 10 * SECOND_MS),
      clear: () => homeserver.setTyping(platformId(chat), false),
    };
    let messageId: string | undefined;
    const checklist = new LiveMessage({
      clock: host.clock,
      everyMs: CHECKLIST_EVERY_MS,
      stays: true,
      show: async (text, signal) => {
        const shown = {
          ...textContent({ note: shorten(text, CHECKLIST_CHARS) }),
          msgtype: 'm.notice',
          'm.mentions': {},
        };
        const edit = { 'm.new_content': shown, 'm.relates_to': { rel_type: 'm.replace', event_id: messageId } };
        const content = messageId ? { ...shown, body: `* ${shown.body}`, ...edit } : placed(shown, chat);
        const sent = await send('m.room.message', () => content, { key: randomUUID(), signal });
        messageId ??= sent;
      },
    });
    return showActivity({ clock: host.clock, typing, checklist });
  }

  async react(chat: string, messageId: string, emoji: string): Promise<void> {
    // A reaction can be any text, and apps load one that is a picture's address.
    if (!/^[\p{Emoji}\p{Emoji_Component}]+$/u.test(emoji)) throw new Refusal('A reaction has to be an emoji.');
    const content = { 'm.relates_to': { rel_type: 'm.annotation', event_id: messageId, key: emoji } };
    await this.#to(chat)('m.reaction', () => content, { key: randomUUID() });
  }

  async clearButtons(chat: string, messageId: string): Promise<void> {
    await this.react(chat, messageId, CLOSED).catch(() => {});
  }

  download(ref: string, { maxBytes, signal }: { maxBytes: number; signal: AbortSignal }): Promise<Uint8Array> {
    return download(new Homeserver(this.#settings, signal), ref, maxBytes);
  }

  async hasMember(chat: string, account: string, signal: AbortSignal): Promise<boolean> {
    const members = await new Homeserver(this.#settings, signal).members(platformId(chat)).catch(unlessRefused);
    return members?.has(account.replace(/^mx:/, '')) ?? false;
  }

  async roomWarning(chat: string): Promise<string | undefined> {
    const joined = await new Homeserver(this.#settings).getJoinedRooms().catch(() => undefined);
    if (!joined || joined.includes(platformId(chat))) return undefined;
    return 'The hub has not joined this Matrix room. Invite it from an account that it knows.';
  }

  async #connect(host: ChannelHost, signal: AbortSignal): Promise<Session> {
    const homeserver = new Homeserver(this.#settings, signal);
    const identity = await homeserver.identity();
    const encryption = new Encryption(homeserver, identity, host.folder);
    const receiver = new Receiver(homeserver, encryption, host, identity.userId);
    const sender = new Sender(this.#settings, encryption, host, identity.userId);
    return { host, userId: identity.userId, homeserver, encryption, receiver, sender };
  }

  #report(health: Health, { log }: ChannelHost): void {
    if (health.state !== 'ok' && health.detail !== this.#health.detail) log.warn('system', health.detail ?? '');
    this.#health = health;
  }

  #to(chat: string): Send {
    if (!this.#session) throw new SendDeferred('Matrix is not connected yet.');
    return this.#session.sender.to(chat);
  }
}

/** In the chat's thread, if it is one. The empty mentions keep a model's "@room" from alerting everybody. */
function placed(content: object, chat: string): object {
  const { thread: root } = splitThread(chat);
  const thread = { rel_type: 'm.thread', event_id: root, is_falling_back: true, 'm.in_reply_to': { event_id: root } };
  return { ...content, 'm.mentions': {}, ...(root && { 'm.relates_to': thread }) };
}

function healthOf({ userId, encryption, receiver }: Session): Health {
  const rooms = [...receiver.unreadable].map((roomId) => `mx:${roomId}`).join(', ');
  const unread = `A message in ${rooms} could not be decrypted: its key did not arrive. Ask its sender to send it again.`;
  const problem = encryption.problem ?? (rooms ? unread : undefined);
  return { name: 'matrix', state: problem ? 'degraded' : 'ok', detail: problem ?? userId };
}

function diagnose(error: unknown): Health {
  const status = error instanceof HomeserverError ? error.status : undefined;
  if (status === 401) {
    const detail = 'MATRIX_ACCESS_TOKEN was rejected by the homeserver (401). Log in anew, and set the new token.';
    return { name: 'matrix', state: 'down', detail };
  }
  const detail =
    status === 404 || error instanceof SyntaxError
      ? 'No homeserver answers at MATRIX_HOMESERVER_URL. Set the address that Element shows under Help & About.'
      : `Matrix events cannot be fetched or stored (${describeError(error)}). Trying again.`;
  return { name: 'matrix', state: 'degraded', detail };
}
