// Telegram's updates as the hub's events.
import { hash } from 'node:crypto';
import { z } from 'zod';
import { SECOND_MS } from '../../runtime/clock.ts';
import { cutWith, UNKNOWN_KIND, type Inbound, type InboundMessage } from '../channel.ts';
import { attachmentsOf, content, entitiesOf, textOf } from './content.ts';

export interface Bot {
  id: number;
  username: string;
}

const user = z.object({ id: z.number(), is_bot: z.boolean().optional(), first_name: z.string().optional() });
const chat = z.object({ id: z.number(), type: z.string(), title: z.string().optional() });
const place = z.object({
  message_id: z.number(),
  chat,
  message_thread_id: z.number().optional(),
  is_topic_message: z.boolean().optional(),
});
/** Marks of words that are not the sender's own: a forward, or what an inline bot gave. */
const borrowed = z.object({ forward_origin: z.unknown().optional(), via_bot: z.unknown().optional() });
const message = z.looseObject({
  ...place.shape,
  ...content.shape,
  ...borrowed.shape,
  date: z.number(),
  edit_date: z.number().optional(),
  from: user,
  /** The group or channel in whose name it was sent. `from` is then a stand-in. */
  sender_chat: z.unknown().optional(),
  media_group_id: z.string().optional(),
  migrate_to_chat_id: z.number().optional(),
  migrate_from_chat_id: z.number().optional(),
  left_chat_member: user.optional(),
  reply_to_message: z
    .object({
      ...content.shape,
      ...borrowed.shape,
      message_id: z.number(),
      from: user.optional(),
      forum_topic_created: z.unknown().optional(),
    })
    .optional(),
  /** The part of the replied-to message that the sender marked. Of one in another chat or topic, it is all that comes. */
  quote: z.object({ text: z.string() }).optional(),
});
type Message = z.infer<typeof message>;
const chatMember = z.object({ status: z.string(), is_member: z.boolean().optional() });
const update = z.object({
  update_id: z.number(),
  message: message.optional(),
  edited_message: message.optional(),
  callback_query: z.object({ id: z.string(), from: user, data: z.string(), message: place }).optional(),
  /** Only a bot that is an admin of the room gets these. */
  chat_member: z.object({ chat, date: z.number(), new_chat_member: chatMember.extend({ user }) }).optional(),
  my_chat_member: z
    .object({
      chat,
      from: user,
      date: z.number(),
      old_chat_member: chatMember,
      new_chat_member: chatMember,
    })
    .optional(),
});

export const UPDATE_KINDS = ['message', 'edited_message', 'callback_query', 'my_chat_member', 'chat_member'] as const;

/** Someone who is restricted may be in the room or not. */
export function isIn({ status, is_member: isMember = true }: z.infer<typeof chatMember>): boolean {
  return isMember && status !== 'left' && status !== 'kicked';
}

/** Fields of Telegram's own notices in a private chat, which nobody expects an answer to. */
const NOTICE = /^(pinned_message|forum_topic_|message_auto_delete|write_access|connected_website|chat_background)/;

const MESSAGE_CHARS = 4096;

const ANONYMOUS =
  'I cannot tell who writes in the name of a group or channel. Write as yourself: for an admin, switch off "Remain anonymous".';

/** The events in a batch of updates. The messages of an album become one. */
export function readUpdates(updates: unknown[], bot: Bot, onUnparsed: (update: unknown) => void): Inbound[] {
  const events: Inbound[] = [];
  const albums = new Map<string, InboundMessage>();
  for (const raw of updates) {
    const { data } = update.safeParse(raw);
    if (!data) onUnparsed(raw);
    const event = data && toInbound(data, bot);
    if (!event) continue;
    const id = data.message?.media_group_id;
    if (id !== undefined && event.kind === 'message') {
      const name = `${event.chat} ${event.account} ${id}`;
      const album = albums.get(name);
      if (album) {
        addToAlbum(album, event);
        continue;
      }
      albums.set(name, event);
    }
    events.push(event);
  }
  return events;
}

function addToAlbum(album: InboundMessage, { messageId, text, addressed, attachments = [] }: InboundMessage): void {
  // An album that comes again with more in it has another key, so that nothing is dropped as seen.
  album.key += `+${messageId}`;
  album.text = [album.text, text].filter(Boolean).join('\n');
  album.addressed ||= addressed;
  album.attachments = [...(album.attachments ?? []), ...attachments];
}

/** `undefined` for an update that means nothing to the hub. */
function toInbound(parsed: z.infer<typeof update>, bot: Bot): Inbound | undefined {
  const { message: sent, edited_message: edited, callback_query: press, my_chat_member: membership } = parsed;
  if (sent) return fromMessage(sent, bot);
  if (edited) return fromEdit(edited, bot);
  if (press) {
    const choice = { data: press.data, messageId: String(press.message.message_id) };
    return { kind: 'choice', key: `press:${press.id}`, ...origin(press.from, press.message), ...choice };
  }
  if (parsed.chat_member && !isIn(parsed.chat_member.new_chat_member)) {
    const { chat: room, date, new_chat_member: gone } = parsed.chat_member;
    const key = `left:${room.id}:${gone.user.id}:${date}`;
    return { kind: 'left', key, chat: `tg:${room.id}`, member: `tg:${gone.user.id}` };
  }
  // The hub reads no channel, and whatever it said there would go to every subscriber.
  if (!membership || membership.chat.type === 'channel') return undefined;
  if (isIn(membership.old_chat_member) || !isIn(membership.new_chat_member)) return undefined;
  const key = `added:${membership.chat.id}:${membership.date}`;
  return { kind: 'added', key, ...origin(membership.from, membership), title: membership.chat.title };
}

function origin(
  from: z.infer<typeof user>,
  where: Omit<z.infer<typeof place>, 'message_id'>,
): { chat: string; account: string; name: string; private: boolean } {
  return {
    chat: `tg:${where.chat.id}${where.is_topic_message ? `/${where.message_thread_id}` : ''}`,
    account: `tg:${from.id}`,
    name: from.first_name ?? String(from.id),
    private: where.chat.type === 'private',
  };
}

function fromMessage(sent: Message, bot: Bot): Inbound | undefined {
  // Update ids start again after a quiet week, so a message is known by what it is.
  const key = `${bot.id}:${sent.chat.id}:${sent.message_id}:${sent.date}`;
  const { migrate_from_chat_id: from = sent.chat.id, migrate_to_chat_id: to = sent.chat.id } = sent;
  if (from !== to) return { kind: 'moved', key, chat: `tg:${from}`, to: `tg:${to}` };
  if (sent.left_chat_member)
    return { kind: 'left', key, chat: `tg:${sent.chat.id}`, member: `tg:${sent.left_chat_member.id}` };
  if (sent.from.is_bot && !sent.sender_chat) return undefined;

  const text = textOf(sent);
  const mention = new RegExp(`@${RegExp.escape(bot.username)}\\b`, 'i');
  const [, command, addressee] = /^(\/\w+)@(\w+)/.exec(text) ?? [];
  if (addressee && !mention.test(`@${addressee}`)) return undefined;
  const replied = repliedTo(sent);
  const addressed =
    mention.test(text) || replied?.from?.id === bot.id || entitiesOf(sent).some((named) => named.user?.id === bot.id);
  const sender = origin(sent.from, sent);
  const unreadable = (note: string): Inbound => ({ kind: 'unreadable', key, chat: sender.chat, note });
  if (sent.sender_chat) return addressed || /^\/\w/.test(text) ? unreadable(ANONYMOUS) : undefined;
  const attachments = attachmentsOf(sent);
  if (!text && attachments.length === 0) {
    const expectsAnswer = (sender.private || addressed) && !Object.keys(sent).some((field) => NOTICE.test(field));
    return expectsAnswer ? unreadable(UNKNOWN_KIND) : undefined;
  }
  return {
    kind: 'message',
    key,
    ...sender,
    messageId: String(sent.message_id),
    text: command ? text.replace(mention, '') : text,
    addressed,
    replyTo: contextOf(sent),
    forwarded: isBorrowed(sent),
    attachments,
    sentAtMs: sent.date * SECOND_MS,
    cutWith: cutWith(text, MESSAGE_CHARS),
  };
}

function isBorrowed(sent: z.infer<typeof borrowed>): boolean {
  return Boolean(sent.forward_origin ?? sent.via_bot);
}

/** A message in a topic that replies to nothing comes as a reply to the notice that opened the topic. */
function repliedTo({
  reply_to_message: replied,
  is_topic_message,
  message_thread_id,
}: Message): Message['reply_to_message'] {
  const opensTopic = replied?.forum_topic_created || (is_topic_message && replied?.message_id === message_thread_id);
  return opensTopic ? undefined : replied;
}

function contextOf(sent: Message): InboundMessage['replyTo'] {
  const replied = repliedTo(sent);
  // A message of another chat has no id in this one.
  if (!replied) return sent.quote && { messageId: '', text: sent.quote.text, forwarded: true };
  return {
    messageId: String(replied.message_id),
    name: replied.from?.first_name,
    text: sent.quote?.text ?? textOf(replied),
    forwarded: isBorrowed(replied),
  };
}

function fromEdit(edited: Message, bot: Bot): Inbound | undefined {
  // A live location is an edit every few seconds.
  const event = (edited.text ?? edited.caption) ? fromMessage(edited, bot) : undefined;
  if (event?.kind !== 'message') return undefined;
  const key = `${event.key}:${edited.edit_date}:${hash('sha1', event.text)}`;
  return { ...event, key, edited: true, attachments: undefined };
}
