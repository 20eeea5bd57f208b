import { hash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { ApplicationFlags, ButtonStyle, ComponentType, MessageFlags } from 'discord-api-types/v10';
import { z } from 'zod';
import type { DiscordSettings } from '../../config/discord.ts';
import { platformId, splitThread } from '../../runtime/address.ts';
import { backoffMs, MINUTE_MS, SECOND_MS, sleep } from '../../runtime/clock.ts';
import { describeError, errorCode, Refusal } from '../../runtime/errors.ts';
import type { Health } from '../../runtime/health.ts';
import { shorten } from '../../runtime/text.ts';
import { showActivity } from '../activity.ts';
import { RESENT_MARK, SendRefused } from '../channel.ts';
import type { Activity, Attempt, Channel, ChannelHost, Outgoing, OutgoingFile, Part } from '../channel.ts';
import { bytesOf } from '../download.ts';
import { LiveMessage } from '../live-message.ts';
import { fromMarkdown, joinStyled, plain } from '../styled-text.ts';
import { discordApi, sendFailure, statusOf, type Api } from './api.ts';
import { INTENT_MISSING, listen, TOKEN_REJECTED } from './gateway.ts';
import { toParts } from './markup.ts';
import { canSee } from './members.ts';
import { Receiver } from './receiver.ts';

const TYPING_EVERY_MS = 8 * SECOND_MS;
const CHECKLIST_EVERY_MS = 1500;
/** Nobody is pinged, and Discord fetches no address that a model chose. */
const QUIET = { allowed_mentions: { parse: [] }, flags: MessageFlags.SuppressEmbeds };
const created = z.object({ id: z.string() });
const application = z.object({ name: z.string(), flags: z.number().default(0) });

export class DiscordChannel implements Channel {
  readonly platform = 'dc';
  /** In a server without boosts. */
  readonly maxFileBytes = 10 * 2 ** 20;
  readonly #settings: DiscordSettings;
  readonly #api: Api;
  #health: Health = { name: 'discord', state: 'starting' };
  #host?: ChannelHost;
  #receiver?: Receiver;

  constructor(settings: DiscordSettings) {
    this.#settings = settings;
    this.#api = discordApi(settings);
  }

  health(): Health {
    return this.#health;
  }

  async run(host: ChannelHost, signal: AbortSignal): Promise<void> {
    this.#host = host;
    for (let failures = 1; !signal.aborted; failures++) {
      const startedMs = host.clock.now();
      const health = diagnose(await this.#receive(host, signal).catch((error: unknown) => error));
      if (signal.aborted) return;
      // Discord allows 1,000 connections a day, so only one that lasted resets the back-off.
      if (this.#health.state === 'ok' && host.clock.now() - startedMs > 2 * MINUTE_MS) failures = 1;
      if (health.detail !== this.#health.detail) host.log.warn('system', health.detail ?? '');
      this.#health = health;
      await sleep(host.clock, backoffMs(failures, 2 * MINUTE_MS), signal);
    }
  }

  async check(signal: AbortSignal): Promise<Health> {
    try {
      const { name, flags } = application.parse(await this.#api('Get', '/applications/@me', { signal }));
      const intent = ApplicationFlags.GatewayMessageContent | ApplicationFlags.GatewayMessageContentLimited;
      return flags & intent ? { name: 'discord', state: 'ok', detail: name } : diagnose(new Refusal(INTENT_MISSING));
    } catch (error) {
      return diagnose(error);
    }
  }

  render(chat: string, { text = '', note = '', buttons, file }: Outgoing): Part[] {
    const contents = toParts(joinStyled([fromMarkdown(text), plain(note)], '\n\n'));
    const parts = contents.map((content, index): Part => {
      const components = index === contents.length - 1 && buttons ? rowsOf(buttons) : undefined;
      return (attempt) => this.#send(chat, { content, components }, attempt);
    });
    return file ? [...parts, (attempt) => this.#sendFile(chat, file, attempt)] : parts;
  }

  activity(chat: string): Activity {
    if (!this.#host) return { end: async () => {} };
    const { clock } = this.#host;
    let id: string | undefined;
    const show = async (text: string, signal: AbortSignal): Promise<void> => {
      const request = { body: { ...QUIET, content: toParts(plain(text))[0] }, signal };
      if (id) await this.#api('Patch', `${routeOf(chat)}/messages/${id}`, request);
      else id = created.parse(await this.#api('Post', `${routeOf(chat)}/messages`, request)).id;
    };
    return showActivity({
      clock,
      typing: {
        everyMs: TYPING_EVERY_MS,
        show: async (signal) => this.#api('Post', `${routeOf(chat)}/typing`, { signal }),
      },
      checklist: new LiveMessage({ clock, everyMs: CHECKLIST_EVERY_MS, stays: true, show }),
    });
  }

  async react(chat: string, messageId: string, emoji: string): Promise<void> {
    if (!/^\d+$/.test(messageId) || /^\.*$/.test(emoji)) throw new Refusal("Give a Discord message's id and an emoji.");
    await this.#api('Put', `${routeOf(chat)}/messages/${messageId}/reactions/${encodeURIComponent(emoji)}/@me`);
  }

  async clearButtons(chat: string, messageId: string): Promise<void> {
    try {
      await this.#api('Patch', `${routeOf(chat)}/messages/${messageId}`, { body: { ...QUIET, components: [] } });
    } catch (error) {
      this.#host?.log.debug('output', `Discord did not take the buttons off: ${describeError(error)}`);
    }
  }

  hasMember(chat: string, account: string, signal: AbortSignal): Promise<boolean> {
    return canSee(this.#api, chat, account, signal);
  }

  async download(ref: string, { maxBytes, signal }: { maxBytes: number; signal: AbortSignal }): Promise<Uint8Array> {
    const response = await fetch(ref, { signal });
    // A file's address is signed, and expires.
    if (response.status === 404) throw new Refusal('its link on Discord has expired, so it has to be sent again');
    if (!response.ok) throw new Error(`Discord answered ${response.status}`);
    return bytesOf(response, maxBytes);
  }

  async #receive(host: ChannelHost, signal: AbortSignal): Promise<void> {
    const receiver = (this.#receiver ??= new Receiver(this.#api, this.#settings, host));
    const handle = async (type: string, data: unknown, live: AbortSignal): Promise<void> => {
      await receiver.handle(type, data, live);
      if (type !== 'READY') return;
      this.#health = { name: 'discord', state: 'ok', detail: `@${receiver.bot?.username}` };
      host.log.info('system', `Discord is connected as ${this.#health.detail}`);
    };
    await listen(this.#api, this.#settings.token, handle, signal);
  }

  async #send(chat: string, { content, files, ...more }: Message, { key, resent, signal }: Attempt): Promise<string> {
    // Discord remembers a nonce for a few minutes only, so a resend is marked as well.
    const once = { nonce: hash('sha256', key).slice(0, 25), enforce_nonce: true };
    const shown = [content, resent && RESENT_MARK].filter(Boolean).join('\n');
    const body = { ...QUIET, ...once, content: shown, ...more };
    try {
      return created.parse(await this.#api('Post', `${routeOf(chat)}/messages`, { body, files, signal })).id;
    } catch (error) {
      throw sendFailure(error);
    }
  }

  async #sendFile(chat: string, file: OutgoingFile, attempt: Attempt): Promise<string> {
    const { path, name, mime } = file;
    // A voice message can hold no text, so one that needs the resend mark goes as a plain file.
    const spoken = attempt.resent ? undefined : asVoice(file);
    try {
      const files = [{ name, contentType: mime, data: await readFile(path) }];
      return await this.#send(chat, { files, ...spoken }, attempt);
    } catch (error) {
      // Voice messages are a permission of their own.
      if (spoken && error instanceof SendRefused) return this.#sendFile(chat, { ...file, voice: undefined }, attempt);
      if (!(error instanceof SendRefused) && errorCode(error) !== 'ENOENT') throw error;
      const [content] = toParts(
        plain(`The file ${name} could not be sent: ${errorCode(error) ?? describeError(error)}`),
      );
      return this.#send(chat, { content }, attempt);
    }
  }
}

interface Message {
  content?: string;
  components?: object[];
  files?: { name: string; contentType: string; data: Buffer }[];
  attachments?: object[];
  flags?: number;
}

function asVoice({ name, voice, durationMs = 0 }: OutgoingFile): Message | undefined {
  if (!voice) return undefined;
  const waveform = Buffer.from(voice.waveform).toString('base64');
  const attachments = [{ id: 0, filename: name, duration_secs: durationMs / SECOND_MS, waveform }];
  return { flags: MessageFlags.IsVoiceMessage, attachments };
}

/** To Discord a thread is a channel of its own. */
function routeOf(chat: string): `/${string}` {
  const id = splitThread(chat).thread ?? platformId(chat);
  if (!/^\d+$/.test(id)) throw new SendRefused(`${chat} is not a Discord channel or thread.`);
  return `/channels/${id}`;
}

/** Discord takes five rows of five. The note explains the same answers in words. */
function rowsOf(buttons: NonNullable<Outgoing['buttons']>): object[] {
  const all = buttons
    .filter(({ data }) => data.length <= 100)
    .map(({ label, data }) => ({
      type: ComponentType.Button,
      style: ButtonStyle.Secondary,
      label: shorten(label, 80),
      custom_id: data,
    }));
  return [0, 5, 10, 15, 20]
    .filter((start) => start < all.length)
    .map((start) => ({ type: ComponentType.ActionRow, components: all.slice(start, start + 5) }));
}

function diagnose(error: unknown): Health {
  if (statusOf(error) === 401) return { name: 'discord', state: 'down', detail: TOKEN_REJECTED };
  if (error instanceof Refusal) return { name: 'discord', state: 'down', detail: error.message };
  const detail = `Discord's events cannot be received or stored (${describeError(error)}). Trying again.`;
  return { name: 'discord', state: 'degraded', detail };
}
