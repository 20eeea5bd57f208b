// Matrix's room events as the hub's events. Anyone in a room can write any content, so a wrong field counts as missing.
import { z } from 'zod';
import type { Attachment, Inbound, InboundMessage } from '../channel.ts';
import type { Members } from './homeserver.ts';
import { answerOf } from './reactions.ts';

const maybe = <T>(kind: z.ZodType<T>): z.ZodType<T | undefined> => kind.optional().catch(undefined);
const word = maybe(z.string());
/** It goes into a request's path. One that the homeserver cannot even refuse would fail the round again and again. */
const eventId = z.string().regex(/^[!-~]{1,255}$/);

const said = z.object({
  msgtype: word,
  body: word,
  formatted_body: word,
  filename: word,
  url: word,
  file: maybe(z.looseObject({ url: z.string() })),
  geo_uri: word,
  info: maybe(z.object({ mimetype: word, size: maybe(z.number()) })),
  'm.mentions': maybe(z.object({ user_ids: maybe(z.array(z.string())) })),
  'org.matrix.msc3245.voice': maybe(z.object({})),
});
type Said = z.infer<typeof said>;

const content = said.extend({
  membership: word,
  'm.new_content': maybe(said),
  'm.relates_to': maybe(
    z.object({
      rel_type: word,
      event_id: maybe(eventId),
      key: word,
      is_falling_back: maybe(z.boolean()),
      'm.in_reply_to': maybe(z.object({ event_id: eventId })),
    }),
  ),
});

/** Unknown fields are kept, since decryption needs the event as it came. */
export const roomEvent = z.object({
  event_id: z.string(),
  type: z.string(),
  sender: z.string(),
  origin_server_ts: z.number().catch(0),
  state_key: word,
  content: content.loose(),
  unsigned: maybe(z.object({ prev_content: maybe(z.object({ membership: word })) })),
});
export type RoomEvent = z.infer<typeof roomEvent>;

export const roomEvents = z
  .array(maybe(roomEvent))
  .default([])
  .transform((events) => events.filter((event) => event !== undefined));

export interface Room {
  id: string;
  /** The hub's own user id. */
  me: string;
  members: Members;
  commands: readonly string[];
  /** An earlier event, decrypted. `undefined` if it cannot be read. */
  find(eventId: string): Promise<RoomEvent | undefined>;
  title(): Promise<string | undefined>;
}

const FILE_TYPES = ['m.image', 'm.file', 'm.audio', 'm.video'];
/** Not `m.notice`: bots send it, and answering it would start a loop. */
const MESSAGE_TYPES = ['m.text', 'm.emote', 'm.location', ...FILE_TYPES];

/** `undefined` for an event that means nothing to the hub. */
export async function toInbound(event: RoomEvent, room: Room): Promise<Inbound | undefined> {
  if (event.sender === room.me) return undefined;
  if (event.type === 'm.room.member' && ['leave', 'ban'].includes(event.content.membership ?? ''))
    return { kind: 'left', key: event.event_id, chat: `mx:${room.id}`, member: `mx:${event.state_key}` };
  if (event.type === 'm.room.message') return fromMessage(event, room);
  if (event.type === 'm.reaction') return fromReaction(event, room);
  // Another person's arrival counts too: from that moment a private chat is a room.
  if (isArrival(event)) return { kind: 'added', ...origin(event, event, room), title: await room.title() };
  return undefined;
}

/** Somebody who was outside the room is invited, or joins without an invitation. */
export function isArrival(event: RoomEvent): boolean {
  const inside = (membership?: string): boolean => membership === 'join' || membership === 'invite';
  return (
    event.type === 'm.room.member' &&
    inside(event.content.membership) &&
    !inside(event.unsigned?.prev_content?.membership)
  );
}

export function chatOf(event: RoomEvent, roomId: string): string {
  const relation = event.content['m.relates_to'];
  return `mx:${roomId}${relation?.rel_type === 'm.thread' && relation.event_id ? `/${relation.event_id}` : ''}`;
}

/** An edit or a reaction does not name its thread, so `placed` is the event that it is about. */
function origin(
  { event_id: key, sender }: RoomEvent,
  placed: RoomEvent,
  { id, me, members }: Room,
): Pick<InboundMessage, 'key' | 'chat' | 'account' | 'name' | 'private'> {
  return {
    key,
    chat: chatOf(placed, id),
    account: `mx:${sender}`,
    name: members.get(sender) ?? sender,
    private: members.size === 2 && members.has(me) && members.has(sender),
  };
}

async function fromReaction(event: RoomEvent, room: Room): Promise<Inbound | undefined> {
  const { event_id: messageId, key = '' } = event.content['m.relates_to'] ?? {};
  const data = answerOf(key);
  if (!data || !messageId) return undefined;
  const target = await room.find(messageId);
  return target?.sender === room.me ? { kind: 'choice', ...origin(event, target, room), data, messageId } : undefined;
}

async function fromMessage(event: RoomEvent, room: Room): Promise<Inbound | undefined> {
  const change = event.content['m.relates_to'];
  const edited = change?.rel_type === 'm.replace';
  const first = edited && change.event_id ? await room.find(change.event_id) : event;
  const now = edited ? event.content['m.new_content'] : event.content;
  // The homeserver lets anyone send an edit of anybody's message.
  if (first?.sender !== event.sender || !now || !MESSAGE_TYPES.includes(now.msgtype ?? '')) return undefined;

  const relation = first.content['m.relates_to'];
  const repliedId = relation?.is_falling_back ? undefined : relation?.['m.in_reply_to']?.event_id;
  const replied = repliedId === undefined ? undefined : await room.find(repliedId);
  const file = attachmentOf(now);
  const written = textOf(now, repliedId !== undefined);
  if (!written && !file) return undefined;
  const mentioned = mentions(now, written, room.me);
  return {
    kind: 'message',
    ...origin(event, first, room),
    messageId: first.event_id,
    text: asCommand(written, room),
    addressed: mentioned || replied?.sender === room.me,
    replyTo:
      repliedId === undefined
        ? undefined
        : {
            messageId: repliedId,
            name: replied && (room.members.get(replied.sender) ?? replied.sender),
            text: replied && textOf(replied.content, replied.content['m.relates_to'] !== undefined),
          },
    edited,
    attachments: file && [file],
  };
}

function textOf({ msgtype = '', body = '', filename, geo_uri: place }: Said, isReply: boolean): string {
  // A file's body is its name, unless the name stands apart: then it is a caption.
  if (FILE_TYPES.includes(msgtype) && (filename ?? body) === body) return '';
  // Older clients begin a reply with a quote of the message that it answers.
  const own = isReply ? body.replace(/^> (\* )?<@.*\n(>.*\n)*\n?/, '') : body;
  return [own, place && !own.includes(place) && place].filter(Boolean).join(' ');
}

function mentions({ 'm.mentions': named, formatted_body: html = '' }: Said, text: string, me: string): boolean {
  const pills = [me, encodeURIComponent(me)].map((id) => `matrix.to/#/${id}"`);
  return (
    named?.user_ids?.includes(me) === true ||
    new RegExp(`${RegExp.escape(me)}(?![.-]?\\w)`).test(text) ||
    pills.some((pill) => html.split('</mx-reply>').at(-1)?.includes(pill))
  );
}

/** Matrix clients keep `/` for their own commands, so `!status` is read as `/status`, also after the hub's name. */
function asCommand(text: string, { me, members, commands }: Room): string {
  const names = [me, members.get(me) ?? me].map((name) => RegExp.escape(name)).join('|');
  const [, name = '', rest] = new RegExp(`^(?:(?:${names}):? +)?[!/](\\w+)(\\s.*)?$`, 's').exec(text) ?? [];
  return commands.includes(name.toLowerCase()) ? `/${name}${rest ?? ''}` : text;
}

function attachmentOf(sent: Said): Attachment | undefined {
  const url = sent.file?.url ?? sent.url;
  if (!url || !FILE_TYPES.includes(sent.msgtype ?? '')) return undefined;
  return {
    name: sent.filename || sent.body || 'file',
    mime: sent.info?.mimetype ?? 'application/octet-stream',
    sizeBytes: sent.info?.size,
    voice: sent['org.matrix.msc3245.voice'] !== undefined,
    ref: JSON.stringify({ url, secret: sent.file }),
  };
}
