// Telegram's Bot API, as far as the hub uses it: real long polling and offsets, and Telegram's own refusals.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { json, serve } from '../support/serve.ts';
import { until } from '../support/until.ts';

export const BOT = {
  id: 777,
  is_bot: true,
  first_name: 'Hubbub',
  username: 'hub_test_bot',
  can_read_all_group_messages: true,
};
export const BOT_TOKEN = '777:telegram-secret-token';

export interface Sent {
  message_id: number;
  chat_id: number;
  text: string;
  message_thread_id?: number;
  entities?: { type: string; offset: number; length: number; url?: string }[];
  reply_markup?: { inline_keyboard: { text: string; callback_data: string }[][] };
  disable_notification?: boolean;
  /** With a file, `text` is its caption. */
  file?: { kind: string; name: string; bytes: Buffer };
  deleted?: boolean;
}

export interface Place {
  from?: number;
  name?: string;
  /** Negative for a room. By default, the sender's private chat. */
  chat?: number;
  topic?: number;
  /** Further fields of the message. */
  extra?: object;
}

export class Refused extends Error {
  readonly code: number;
  readonly parameters?: object;

  constructor(code: number, description: string, parameters?: object) {
    super(description);
    this.code = code;
    this.parameters = parameters;
  }
}

export class FakeTelegram {
  url = '';
  close = async (): Promise<unknown> => undefined;
  readonly sent: Sent[] = [];
  /** Silent messages, as they read now: checklists, and previews of an answer. They are no part of `sent`. */
  readonly live: Sent[] = [];
  readonly drafts: Sent[] = [];
  readonly bot = { ...BOT };
  /** The bot's standing in every room. */
  status = 'member';
  /** The standing of people who are not plain members of every room. */
  readonly standings = new Map<number, object>();
  webhook = '';
  readonly calls: { method: string; params: any }[] = [];
  /** Updates that the bot has not confirmed. */
  pending: { update_id: number }[] = [];
  nextUpdateId = 1000;
  /** Runs before each call. It may throw `Refused`, or hold the call up. */
  intercept: (method: string, params: any) => unknown = () => {};
  nextMessageId = 1;
  #poll?: (conflict?: boolean) => void;
  #away = false;
  readonly #taken = new Set<Sent>();
  readonly #files = new Map<string, Uint8Array>();

  static async start() {
    const fake = new FakeTelegram();
    return Object.assign(fake, await serve((request, response, body) => fake.#handle(request, body, response)));
  }

  push<T extends object>(update: T) {
    const numbered = { update_id: this.nextUpdateId++, ...update };
    this.redeliver(numbered);
    return numbered;
  }

  redeliver(update: { update_id: number }) {
    this.pending.push(update);
    this.#poll?.();
  }

  write(text: string | undefined, { from = 42, name = `User${from}`, chat = from, topic, extra }: Place = {}) {
    const thread = topic && { message_thread_id: topic, is_topic_message: true };
    const message = {
      message_id: this.nextMessageId++,
      date: Math.floor(Date.now() / 1000),
      chat: chatOf(chat),
      text,
    };
    return this.push({
      message: { ...message, from: { id: from, is_bot: false, first_name: name }, ...thread, ...extra },
    });
  }

  /** Keeps a file, and returns what a message says of it. */
  upload(bytes: Uint8Array | string, fields: object = {}) {
    const file_id = `file-${this.#files.size}`;
    this.#files.set(file_id, Buffer.from(bytes));
    return { file_id, file_unique_id: file_id, file_size: Buffer.from(bytes).length, ...fields };
  }

  writeFile(file: { name: string; mime: string; bytes: Uint8Array | string }, caption?: string, place: Place = {}) {
    const document = this.upload(file.bytes, { file_name: file.name, mime_type: file.mime });
    return this.write(undefined, { ...place, extra: { document, caption, ...place.extra } });
  }

  /** While it is away, every connection is dropped. */
  setAway(away: boolean) {
    this.#away = away;
    this.#poll?.();
  }

  paramsOf(method: string) {
    return this.calls.filter((call) => call.method === method).map(({ params }) => params);
  }

  press(sent: Sent, label: string, from = 42) {
    const button = sent.reply_markup?.inline_keyboard.flat().find(({ text }) => text === label);
    if (!button) throw new Error(`No button ${label} under: ${sent.text}`);
    const thread = sent.message_thread_id && { message_thread_id: sent.message_thread_id, is_topic_message: true };
    const message = { message_id: sent.message_id, date: 1, chat: chatOf(sent.chat_id), ...thread };
    const user = { id: from, is_bot: false, first_name: `User${from}` };
    this.push({
      callback_query: {
        id: `press-${this.nextUpdateId}`,
        from: user,
        chat_instance: '1',
        data: button.callback_data,
        message,
      },
    });
  }

  /** The bot's next message to this chat that no earlier call has returned. */
  async next(chat = 42) {
    const look = () => this.sent.find((message) => message.chat_id === chat && !this.#taken.has(message));
    const message = await until(
      look,
      () => `a message to ${chat}. Sent: ${JSON.stringify(this.sent.map(({ chat_id, text }) => [chat_id, text]))}`,
    );
    this.#taken.add(message);
    return message;
  }

  texts(chat = 42) {
    return this.sent.filter(({ chat_id }) => chat_id === chat).map(({ text }) => text);
  }

  async #handle({ url = '', headers }: IncomingMessage, body: Buffer, response: ServerResponse) {
    if (this.#away) return response.destroy();
    const stored = this.#files.get(url.replace(`/file/bot${BOT_TOKEN}/documents/`, ''));
    if (stored) return response.end(stored);
    const [, token, method = ''] = /^\/bot([^/]+)\/(\w+)/.exec(url) ?? [];
    try {
      if (token !== BOT_TOKEN) throw new Refused(401, 'Unauthorized');
      const [, boundary] = /boundary=(.+)/.exec(headers['content-type'] ?? '') ?? [];
      const params = boundary ? readForm(body, boundary) : JSON.parse(body.toString() || '{}');
      this.calls.push({ method, params });
      await this.intercept(method, params);
      json(response, 200, { ok: true, result: await this.#answer(method, params, response) });
    } catch (error) {
      if (!(error instanceof Refused)) throw error;
      json(response, error.code, {
        ok: false,
        error_code: error.code,
        description: error.message,
        parameters: error.parameters,
      });
    }
  }

  #answer(method: string, params: any, response: ServerResponse) {
    if (method === 'getMe') return this.bot;
    if (method === 'getUpdates') return this.#getUpdates(params, response);
    if (method === 'sendMessage') return this.#sendMessage(params);
    if (method === 'sendMessageDraft') return this.#draft(params);
    if (/^send(Photo|Audio|Voice|Video|Document)$/.test(method))
      return this.#sendFile(method.slice(4).toLowerCase(), params);
    if (['editMessageText', 'editMessageReplyMarkup', 'deleteMessage'].includes(method))
      return this.#change(method, params);
    if (method === 'getFile') return this.#getFile(params.file_id);
    if (method === 'getChatMember' && params.user_id !== BOT.id)
      return { status: 'member', user: { id: params.user_id }, ...this.standings.get(params.user_id) };
    if (method === 'getChatMember') return { status: this.status, user: this.bot };
    if (method === 'getWebhookInfo') return { url: this.webhook, pending_update_count: this.pending.length };
    if (method === 'setMessageReaction' && !REACTIONS.includes(params.reaction[0].emoji))
      throw new Refused(400, 'Bad Request: REACTION_INVALID');
    if (['sendChatAction', 'answerCallbackQuery', 'setMyCommands', 'setMessageReaction'].includes(method)) return true;
    throw new Refused(404, 'Not Found');
  }

  async #getUpdates({ offset = 0, timeout = 0 }, response: ServerResponse) {
    if (this.webhook)
      throw new Refused(409, "Conflict: can't use getUpdates method while webhook is active; use deleteWebhook");
    this.#poll?.(true);
    const confirm = () => (this.pending = this.pending.filter(({ update_id }) => update_id >= offset));
    if (confirm().length === 0 && timeout > 0) {
      const { promise, resolve } = Promise.withResolvers<boolean | undefined>();
      const timer = setTimeout(() => resolve(false), timeout * 1000);
      this.#poll = resolve;
      response.once('close', () => resolve(false));
      const conflict = await promise;
      clearTimeout(timer);
      if (conflict) throw new Refused(409, 'Conflict: terminated by other getUpdates request');
    }
    return confirm().slice(0, 100);
  }

  #sendMessage(params: Sent) {
    checkText(params);
    // Telegram drops further entities without a word.
    return this.#keep({ ...params, ...(params.entities && { entities: params.entities.slice(0, 100) }) });
  }

  #keep(params: Sent) {
    const message = { ...params, message_id: this.nextMessageId++ };
    (params.disable_notification ? this.live : this.sent).push(message);
    return { message_id: message.message_id, date: 1, chat: chatOf(params.chat_id), text: params.text };
  }

  #draft(params: Sent & { draft_id: number }) {
    if (params.chat_id < 0) throw new Refused(400, 'Bad Request: TEXTDRAFT_PEER_INVALID');
    if (!params.draft_id) throw new Refused(400, 'Bad Request: RANDOM_ID_INVALID');
    checkText(params);
    this.drafts.push(params);
    return true;
  }

  #sendFile(kind: string, params: any) {
    const { caption = '', chat_id, message_thread_id } = params;
    const file = params[params[kind].replace('attach://', '')];
    if (file.bytes.length === 0) throw new Refused(400, 'Bad Request: file must be non-empty');
    if (caption.length > 1024) throw new Refused(400, 'Bad Request: message caption is too long');
    if (kind === 'photo' && !/^(\x89PNG|\xff\xd8|RIFF)/.test(file.bytes.toString('latin1', 0, 4)))
      throw new Refused(400, 'Bad Request: IMAGE_PROCESS_FAILED');
    if (kind === 'voice' && !/^OggS.*OpusHead/s.test(file.bytes.toString('latin1', 0, 40)))
      throw new Refused(400, 'Bad Request: wrong type of the voice message');
    const place = { chat_id: Number(chat_id), message_thread_id: message_thread_id && Number(message_thread_id) };
    return this.#keep({ message_id: 0, ...place, text: caption, file: { kind, ...file } });
  }

  #change(method: string, params: Sent) {
    const message = [...this.sent, ...this.live].find(
      ({ chat_id, message_id, deleted }) => chat_id === params.chat_id && message_id === params.message_id && !deleted,
    );
    if (!message) throw new Refused(400, 'Bad Request: message to edit not found');
    if (method === 'editMessageText') checkText(params);
    if (params.text === message.text) throw new Refused(400, 'Bad Request: message is not modified');
    Object.assign(message, params, method === 'deleteMessage' && { deleted: true });
    return true;
  }

  #getFile(file_id: string) {
    const file_size = this.#files.get(file_id)?.length;
    if (file_size === undefined) throw new Refused(400, 'Bad Request: invalid file_id');
    if (file_size > 20 * 2 ** 20) throw new Refused(400, 'Bad Request: file is too big');
    return { file_id, file_size, file_path: `documents/${file_id}` };
  }
}

const REACTIONS = ['👍', '👎', '❤', '🔥', '🎉', '👀', '🤔', '🙏', '👌'];

/** Throws what Telegram would answer to a text that it does not take. */
export function checkText({ text, entities = [], reply_markup }: Pick<Sent, 'text' | 'entities' | 'reply_markup'>) {
  if (!text?.trim()) throw new Refused(400, 'Bad Request: message text is empty');
  if (text.length > 4096) throw new Refused(400, 'Bad Request: message is too long');
  if (!text.isWellFormed()) throw new Refused(400, 'Bad Request: text must be encoded in UTF-8');
  if (entities.some(({ offset, length }) => offset < 0 || length <= 0 || offset + length > text.length)) {
    throw new Refused(400, "Bad Request: can't parse entities: entity ends after the end of the text");
  }
  if (entities.some(({ url }) => url !== undefined && !/^https?:\/\/[^/]/i.test(url)))
    throw new Refused(400, 'Bad Request: entity URL is invalid: URL host is empty');
  if (entities.reduce((bytes, { url = '' }) => bytes + 12 + url.length, 0) > 9500)
    throw new Refused(400, 'Bad Request: ENTITIES_TOO_LONG');
  if (reply_markup?.inline_keyboard.flat().some(({ callback_data }) => Buffer.byteLength(callback_data) > 64)) {
    throw new Refused(400, 'Bad Request: BUTTON_DATA_INVALID');
  }
}

/** grammy leaves file names unquoted, which Telegram takes and the standard parsers do not. */
function readForm(body: Buffer, boundary: string) {
  const fields = body.toString('latin1').split(`--${boundary}`).slice(1, -1);
  return Object.fromEntries(
    fields.map((field) => {
      const gap = field.indexOf('\r\n\r\n');
      const head = Buffer.from(field.slice(0, gap), 'latin1').toString();
      const bytes = Buffer.from(field.slice(gap + 4, -2), 'latin1');
      const name = /filename="?([^"\r]+)/.exec(head)?.[1];
      return [/name="([^"]+)"/.exec(head)?.[1], name ? { name, bytes } : bytes.toString()];
    }),
  );
}

function chatOf(id: number) {
  return id < 0 ? { id, type: 'supergroup', title: 'Room' } : { id, type: 'private' };
}
