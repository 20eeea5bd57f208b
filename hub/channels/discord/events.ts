// Discord's messages as the hub's events.
import { z } from 'zod';
import { cutWith, UNKNOWN_KIND, type Inbound } from '../channel.ts';

export const DISCORD_EPOCH_MS = 1_420_070_400_000;

export const snowflake = z.string().regex(/^\d+$/);
export const user = z.object({
  id: snowflake,
  username: z.string(),
  global_name: z.string().nullish(),
  bot: z.boolean().optional(),
});
export type User = z.infer<typeof user>;

const file = z.object({ filename: z.string(), content_type: z.string().optional(), size: z.number(), url: z.string() });
const embed = z.object({
  type: z.string().nullish(),
  title: z.string().nullish(),
  url: z.string().nullish(),
  description: z.string().nullish(),
  fields: z.array(z.object({ name: z.string(), value: z.string() })).nullish(),
});
const body = z.object({
  content: z.string(),
  attachments: z.array(file).default([]),
  embeds: z.array(embed).default([]),
});
const withForwards = body.extend({ message_snapshots: z.array(z.object({ message: body })).default([]) });
export const message = withForwards.extend({
  id: snowflake,
  channel_id: snowflake,
  type: z.number(),
  author: user,
  flags: z.number().default(0),
  edited_timestamp: z.string().nullish(),
  mentions: z.array(user).default([]),
  mention_roles: z.array(snowflake).default([]),
  referenced_message: withForwards.extend({ id: snowflake, author: user }).nullish(),
});

export interface Place {
  chat: string;
  private: boolean;
}

/** Plain messages and replies. The other types are Discord's own notices. */
const WRITTEN = [0, 19];
const VOICE_MESSAGE = 1 << 13;
const MESSAGE_CHARS = 2000;

export function origin(from: User, place: Place): Place & { account: string; name: string } {
  return { ...place, account: `dc:${from.id}`, name: nameOf(from) };
}

const nameOf = (someone: User): string => someone.global_name ?? someone.username;

/** Bots and webhooks often write only a card. The other kinds of embed are links' previews. */
function withCards({ content, embeds }: z.infer<typeof body>): string {
  const cards = embeds
    .filter(({ type }) => (type ?? 'rich') === 'rich')
    .flatMap(({ title, url, description, fields }) =>
      [title, url, description].concat((fields ?? []).map(({ name, value }) => `${name}: ${value}`)),
    );
  return [content, ...cards].filter(Boolean).join('\n');
}

/** A card under a person's own words is a preview too. */
function wordsOf(sent: z.infer<typeof withForwards> & { author: User }): string {
  const forwards = sent.message_snapshots.map((snapshot) => withCards(snapshot.message));
  return [sent.author.bot ? withCards(sent) : sent.content, ...forwards].filter(Boolean).join('\n\n');
}

export function toInbound(
  sent: z.infer<typeof message>,
  place: Place,
  { bot, botRoles, edited }: { bot: User; botRoles: ReadonlySet<string>; edited: boolean },
): Inbound | undefined {
  // A link's preview also arrives as an update, but not as an edit.
  if (sent.author.bot || !WRITTEN.includes(sent.type) || (edited && !sent.edited_timestamp)) return undefined;
  const bodies = [sent, ...sent.message_snapshots.map((snapshot) => snapshot.message)];
  // Typing the bot's name offers its role beside it, and the two look alike.
  const mentions = sent.mention_roles.some((id) => botRoles.has(id)) ? [...sent.mentions, bot] : sent.mentions;
  const written = wordsOf(sent).replace(/<@&(\d+)>/g, (mention, id) => (botRoles.has(id) ? `<@${bot.id}>` : mention));
  const text = written.replace(new RegExp(`^<@!?${bot.id}>(?=\\s+\\S)`), '').replace(/<@!?(\d+)>/g, (mention, id) => {
    const mentioned = mentions.find((each) => each.id === id);
    return mentioned ? `@${nameOf(mentioned)}` : mention;
  });
  const attachments = bodies
    .flatMap((each) => each.attachments)
    .map(({ filename, content_type: type, size, url }) => ({
      name: filename,
      mime: type?.split(';')[0] ?? 'application/octet-stream',
      sizeBytes: size,
      voice: (sent.flags & VOICE_MESSAGE) !== 0,
      ref: url,
    }));
  const replied = sent.referenced_message ?? undefined;
  const addressed = [...mentions, replied?.author].some((each) => each?.id === bot.id);
  if (!text.trim() && attachments.length === 0) {
    const expectsAnswer = (place.private || addressed) && !edited;
    return expectsAnswer ? { kind: 'unreadable', key: sent.id, chat: place.chat, note: UNKNOWN_KIND } : undefined;
  }
  return {
    kind: 'message',
    key: edited ? `${sent.id}:${sent.edited_timestamp}` : sent.id,
    ...origin(sent.author, place),
    messageId: sent.id,
    text: text.trim(),
    addressed,
    replyTo: replied && {
      messageId: replied.id,
      name: nameOf(replied.author),
      text: wordsOf(replied),
      forwarded: replied.message_snapshots.length > 0 || (replied.author.bot === true && replied.author.id !== bot.id),
    },
    forwarded: bodies.length > 1,
    edited,
    attachments: edited ? [] : attachments,
    sentAtMs: Number(BigInt(sent.id) >> 22n) + DISCORD_EPOCH_MS,
    cutWith: cutWith(sent.content, MESSAGE_CHARS),
  };
}
