// One round of receiving. The SDK's own loop moves its token whether or not the events were stored; here the token is
// part of the cursor, which the hub stores with them. A round that fails is made again from the same place.
import { z } from 'zod';
import { SECOND_MS } from '../../runtime/clock.ts';
import { parseJson } from '../../runtime/text.ts';
import type { ChannelHost, Inbound } from '../channel.ts';
import type { Encryption } from './encryption.ts';
import { chatOf, roomEvent, toInbound, type Room, type RoomEvent } from './events.ts';
import { AnswerTooLarge, endpoint, unlessRefused, type Homeserver, type Members } from './homeserver.ts';
import { followInvitations, invitation, type Invitation } from './invitations.ts';
import { newEvents, timeline } from './timeline.ts';
import { followUpgrades, upgrade, upgradeIn } from './upgrades.ts';

const POLL_MS = 30 * SECOND_MS;
/** A key travels apart from its message, and may come a little later. */
const KEY_WAIT_MS = 10 * SECOND_MS;
const EVENTS_A_ROOM = 50;
const TOO_MANY = 'So much was written here while I was away that I have read only the newest part.';
const UNREADABLE =
  'I could not decrypt a message here, because its key did not reach me. Please send it again. If that fails too, send /discardsession in Element first, and let it encrypt to unverified sessions.';

const arrived = z.object({ roomId: z.string(), event: roomEvent, at: z.number() });
type Arrived = z.infer<typeof arrived>;

const cursor = z.object({
  me: z.string(),
  since: z.string(),
  firstAt: z.number(),
  invitations: z.array(invitation),
  /** Encrypted events that wait for their key. */
  locked: z.array(arrived),
  upgrades: z.array(upgrade).default([]),
});
type Cursor = z.infer<typeof cursor>;

const byRoom = <T>(room: z.ZodType<T>): z.ZodType<Record<string, T>> => z.record(z.string(), room).default({});
const strippedState = z.object({ type: z.string(), sender: z.string(), state_key: z.string() }).partial().catch({});
const syncResponse = z.looseObject({
  next_batch: z.string(),
  rooms: z
    .object({
      join: byRoom(z.object({ timeline })),
      invite: byRoom(z.object({ invite_state: z.object({ events: z.array(strippedState) }).catch({ events: [] }) })),
      leave: byRoom(z.unknown()),
    })
    .default({ join: {}, invite: {}, leave: {} }),
});
type Rooms = z.infer<typeof syncResponse>['rooms'];

export class Receiver {
  /** The rooms whose latest encrypted message could not be read. */
  readonly unreadable = new Set<string>();
  readonly #homeserver: Homeserver;
  readonly #encryption: Encryption;
  readonly #host: ChannelHost;
  readonly #me: string;
  readonly #members = new Map<string, Members>();

  constructor(homeserver: Homeserver, encryption: Encryption, host: ChannelHost, me: string) {
    this.#homeserver = homeserver;
    this.#encryption = encryption;
    this.#host = host;
    this.#me = me;
  }

  /** With `wait`, the homeserver holds the request until something happens. */
  async receive(wait: boolean): Promise<void> {
    const host = this.#host;
    const stored = cursor.safeParse(parseJson(host.cursor() ?? '')).data;
    const last = stored?.me === this.#me ? stored : undefined;
    const firstAt = last?.firstAt ?? host.clock.now();
    const timeout = !wait ? 0 : last?.locked.length ? SECOND_MS : POLL_MS;
    const sync = await this.#sync(last?.since, timeout, EVENTS_A_ROOM).catch((error: unknown) => {
      if (!(error instanceof AnswerTooLarge)) throw error;
      // What this leaves out is a gap, which is then fetched in pages.
      return this.#sync(last?.since, 0, 1);
    });
    await this.#encryption.receive(sync);
    for (const roomId of Object.keys(sync.rooms.leave)) {
      this.unreadable.delete(roomId);
      this.#members.delete(roomId);
    }

    // Without a cursor, all that the rooms hold is history.
    const { news, notices } = last ? await this.#news(sync.rooms, last) : { news: [], notices: [] };
    const { events, locked } = await this.#read([...(last?.locked ?? []), ...news]);
    const invited = this.#invitations(sync.rooms, last?.invitations ?? []);
    const invitations = await followInvitations(invited, this.#homeserver, host);
    const upgrades = [
      ...(last?.upgrades ?? []),
      ...news.flatMap(({ roomId, event }) => upgradeIn(roomId, event) ?? []),
    ];
    const isLetIn = (roomId: string): boolean => roomId in sync.rooms.invite || roomId in sync.rooms.join;
    const { moves, open } = await followUpgrades(upgrades, isLetIn, this.#homeserver, host);
    const next: Cursor = { me: this.#me, since: sync.next_batch, firstAt, invitations, locked, upgrades: open };
    host.accept([...notices, ...events, ...moves], JSON.stringify(next));
  }

  async #sync(since: string | undefined, timeout: number, limit: number): Promise<z.infer<typeof syncResponse>> {
    const room = { timeline: { limit }, state: { lazy_load_members: true }, ephemeral: { not_types: ['*'] } };
    const query = { since, timeout, filter: JSON.stringify({ presence: { not_types: ['*'] }, room }) };
    return syncResponse.parse(await this.#homeserver.doRequest('GET', endpoint`/sync`, query, null, 4 * POLL_MS));
  }

  async #news(rooms: Rooms, last: Cursor): Promise<{ news: Arrived[]; notices: Inbound[] }> {
    const news: Arrived[] = [];
    const notices: Inbound[] = [];
    for (const [roomId, room] of Object.entries(rooms.join)) {
      const { events, cut } = await newEvents(this.#homeserver, roomId, room.timeline, last);
      if (cut)
        notices.push({ kind: 'unreadable', key: `gap:${roomId}:${last.since}`, chat: `mx:${roomId}`, note: TOO_MANY });
      if (room.timeline.limited || events.some(({ type }) => type === 'm.room.member')) this.#members.delete(roomId);
      for (const event of events) news.push({ roomId, event, at: this.#host.clock.now() });
    }
    return { news: news.filter(({ event }) => event.sender !== this.#me), notices };
  }

  async #read(news: Arrived[]): Promise<{ events: Inbound[]; locked: Arrived[] }> {
    const events: Inbound[] = [];
    const locked: Arrived[] = [];
    for (const { roomId, event, at } of news) {
      const clear = await this.#inClear(roomId, event);
      if (clear) {
        if (clear !== event) this.unreadable.delete(roomId);
        const inbound = await toInbound(clear, await this.#room(roomId));
        if (inbound) events.push(inbound);
      } else if (this.#host.clock.now() - at < KEY_WAIT_MS) {
        locked.push({ roomId, event, at });
      } else {
        this.unreadable.add(roomId);
        this.#host.log.warn('input', `A message from mx:${event.sender} in mx:${roomId} could not be decrypted`);
        events.push({ kind: 'unreadable', key: event.event_id, chat: chatOf(event, roomId), note: UNREADABLE });
      }
    }
    return { events, locked };
  }

  async #inClear(roomId: string, event: RoomEvent): Promise<RoomEvent | undefined> {
    // A deleted event has lost its content.
    const encrypted = event.type === 'm.room.encrypted' && 'ciphertext' in event.content;
    return encrypted ? this.#encryption.decrypt(roomId, event) : event;
  }

  async #room(id: string): Promise<Room> {
    const homeserver = this.#homeserver;
    const members = this.#members.get(id) ?? (await homeserver.members(id).catch(unlessRefused));
    if (members) this.#members.set(id, members);
    return {
      id,
      me: this.#me,
      members: members ?? new Map(),
      commands: ['register', ...this.#host.commands.map(({ name }) => name)],
      find: async (eventId) => {
        const found = await homeserver.doRequest('GET', endpoint`/rooms/${id}/event/${eventId}`).catch(unlessRefused);
        const event = roomEvent.safeParse(found).data;
        return event && ((await this.#inClear(id, event)) ?? event);
      },
      title: async () =>
        z.string().safeParse((await homeserver.state(id, 'm.room.name').catch(unlessRefused))?.name).data,
    };
  }

  #invitations({ invite, join, leave }: Rooms, earlier: Invitation[]): Invitation[] {
    const open = earlier.filter(
      ({ roomId, visiting }) => !(roomId in leave || roomId in invite) && (visiting || !(roomId in join)),
    );
    for (const [roomId, { invite_state: state }] of Object.entries(invite)) {
      // The inviter's server writes this list. Only the last entry, which ours adds, is the checked invitation.
      const own = state.events.findLast((event) => event.type === 'm.room.member' && event.state_key === this.#me);
      if (!own?.sender) continue;
      this.#host.log.info('input', `mx:${own.sender} has invited the hub to mx:${roomId}`);
      open.push({ roomId, from: own.sender, at: this.#host.clock.now() });
    }
    return open;
  }
}
