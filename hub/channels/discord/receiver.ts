// Stores what the gateway reports. Discord keeps nothing for a bot that is away, so the cursor holds each channel's
// last message, and what came after it is fetched before any newer event of that channel is handled.
import { z } from 'zod';
import type { DiscordSettings } from '../../config/discord.ts';
import { parseJson } from '../../runtime/text.ts';
import type { ChannelHost } from '../channel.ts';
import { statusOf, type Api } from './api.ts';
import { DISCORD_EPOCH_MS, message, origin, snowflake, toInbound, user, type Place, type User } from './events.ts';

const PAGE = 100;
const PRIVATE = 1;
const THREADS = [10, 11, 12];
const ACKNOWLEDGE_PRESS = 6;

/** `first` stands for the first start: nothing before it is answered. */
const storedCursor = z.object({ first: snowflake, last: z.record(z.string(), snowflake), direct: z.array(snowflake) });
const identified = z.looseObject({ id: snowflake });
const channel = z.object({
  id: snowflake,
  type: z.number(),
  parent_id: snowflake.nullish(),
  last_message_id: snowflake.nullish(),
});
const role = z.object({ id: snowflake, tags: z.object({ bot_id: snowflake.optional() }).nullish() });
const guild = z.object({
  joined_at: z.string().nullish(),
  roles: z.array(role).default([]),
  channels: z.array(channel).default([]),
  threads: z.array(channel).default([]),
});
const press = z.object({
  id: snowflake,
  token: z.string(),
  channel_id: snowflake,
  data: z.object({ custom_id: z.string() }),
  message: identified,
  user: user.optional(),
  member: z.object({ user }).optional(),
});

export class Receiver {
  bot?: User;
  readonly #api: Api;
  readonly #settings: DiscordSettings;
  readonly #host: ChannelHost;
  readonly #channels = new Map<string, z.infer<typeof channel>>();
  readonly #botRoles = new Set<string>();
  #cursor: z.infer<typeof storedCursor>;

  constructor(api: Api, settings: DiscordSettings, host: ChannelHost) {
    this.#api = api;
    this.#settings = settings;
    this.#host = host;
    const stored = storedCursor.safeParse(parseJson(host.cursor() ?? '')).data;
    this.#cursor = stored ?? { first: String(idAt(host.clock.now())), last: {}, direct: [] };
    if (!stored) host.accept([], JSON.stringify(this.#cursor));
  }

  async handle(type: string, data: unknown, signal: AbortSignal): Promise<void> {
    if (type === 'READY') {
      this.bot = z.object({ user }).parse(data).user;
      for (const id of this.#cursor.direct) await this.#catchUp(id, this.#lastIn(id), signal);
    } else if (type === 'GUILD_CREATE') {
      const { joined_at: joinedAt, roles, channels, threads } = guild.parse(data);
      for (const { id, tags } of roles) if (tags?.bot_id === this.bot?.id) this.#botRoles.add(id);
      // What was written before the bot was invited was not missed, and may be months of talk.
      const joined = idAt(Date.parse(joinedAt ?? '') || 0);
      for (const each of [...channels, ...threads]) {
        this.#channels.set(each.id, each);
        const last = BigInt(this.#lastIn(each.id));
        const since = last > joined ? last : joined;
        if (BigInt(each.last_message_id ?? 0) > since) await this.#catchUp(each.id, String(since), signal);
      }
    } else if (type === 'MESSAGE_CREATE' || type === 'MESSAGE_UPDATE') {
      await this.#message(data, type === 'MESSAGE_UPDATE', signal);
    } else if (type === 'INTERACTION_CREATE') await this.#press(data, signal);
  }

  #lastIn(channelId: string): string {
    return this.#cursor.last[channelId] ?? this.#cursor.first;
  }

  async #catchUp(channelId: string, since: string, signal: AbortSignal): Promise<void> {
    if (!(await this.#place(channelId, signal))) return;
    for (let after: string | undefined = since; after;) {
      const query = new URLSearchParams({ after, limit: String(PAGE) });
      const found = await this.#api('Get', `/channels/${channelId}/messages`, { query, signal }).catch(unlessHidden);
      const page = z.array(identified).parse(found ?? []);
      page.sort((a, b) => Number(BigInt(a.id) - BigInt(b.id)));
      for (const each of page) await this.#message(each, false, signal);
      after = page.at(PAGE - 1)?.id;
    }
  }

  async #message(data: unknown, edited: boolean, signal: AbortSignal): Promise<void> {
    const sent = message.safeParse(data).data;
    if (!sent) return this.#host.log.warn('input', 'Skipped a Discord message that cannot be parsed');
    const { id, channel_id: channelId, author } = sent;
    const place = await this.#place(channelId, signal);
    if (!place || !this.bot) return;
    const event = this.#hears(author)
      ? toInbound(sent, place, { bot: this.bot, botRoles: this.#botRoles, edited })
      : undefined;
    if (event && place.private && !this.#cursor.direct.includes(channelId)) {
      // Noted first and apart: if the message cannot be stored, nothing else says where to fetch it again.
      this.#cursor.direct.push(channelId);
      this.#host.accept([], JSON.stringify(this.#cursor));
    }
    const isNewest = !edited && BigInt(id) > BigInt(this.#lastIn(channelId));
    const cursor = isNewest ? { ...this.#cursor, last: { ...this.#cursor.last, [channelId]: id } } : this.#cursor;
    this.#host.accept(event ? [event] : [], JSON.stringify(cursor));
    this.#cursor = cursor;
  }

  async #press(raw: unknown, signal: AbortSignal): Promise<void> {
    const pressed = press.safeParse(raw).data;
    const from = pressed?.member?.user ?? pressed?.user;
    const place = pressed && (await this.#place(pressed.channel_id, signal));
    if (!pressed || !from || !place || !this.#hears(from)) return;
    const choice = { data: pressed.data.custom_id, messageId: pressed.message.id };
    this.#host.accept([{ kind: 'choice', key: `press:${pressed.id}`, ...origin(from, place), ...choice }]);
    const body = { type: ACKNOWLEDGE_PRESS };
    this.#api('Post', `/interactions/${pressed.id}/${pressed.token}/callback`, { body }).catch(() => {});
  }

  #hears({ id }: User): boolean {
    return this.#settings.userIds?.includes(id) ?? true;
  }

  /** `undefined` for a channel that the hub does not listen to, or cannot see. */
  async #place(id: string, signal: AbortSignal): Promise<Place | undefined> {
    const known =
      this.#channels.get(id) ??
      channel.optional().parse(await this.#api('Get', `/channels/${id}`, { signal }).catch(unlessHidden));
    if (!known) return undefined;
    this.#channels.set(id, known);
    if (known.type === PRIVATE) return { chat: `dc:${id}`, private: true };
    const path = THREADS.includes(known.type) && known.parent_id ? [known.parent_id, id] : [id];
    const heard = this.#settings.channelIds?.some((each) => path.includes(each)) ?? true;
    return heard ? { chat: `dc:${path.join('/')}`, private: false } : undefined;
  }
}

/** The lowest id that a message of this time can have. */
function idAt(ms: number): bigint {
  return BigInt(Math.floor(ms) - DISCORD_EPOCH_MS) << 22n;
}

/** A channel that is deleted, closed to the bot or not made of messages must not hold up the others. */
function unlessHidden(error: unknown): undefined {
  if ([400, 403, 404].includes(statusOf(error) ?? 0)) return undefined;
  throw error;
}
