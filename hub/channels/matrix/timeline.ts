// What is new in a room. A sync holds only a room's latest events, and for a room just joined it holds old ones too.
import { z } from 'zod';
import { isArrival, roomEvents, type RoomEvent } from './events.ts';
import { endpoint, MAX_ANSWER_BYTES, unlessRefused, type Homeserver } from './homeserver.ts';

export const timeline = z
  .object({ events: roomEvents, limited: z.boolean().optional(), prev_batch: z.string().optional() })
  .default({ events: [] });

const page = z.object({ chunk: roomEvents, end: z.string().optional() });
/** How far before its joining the hub looks for its invitation. */
const INVITATION_PAGES = 5;
/** How far it goes back to fill a gap. A homeserver can hand out pages for ever. */
const GAP_PAGES = 200;

interface Position {
  me: string;
  /** The sync token before this one. */
  since: string;
  /** When the hub first connected. */
  firstAt: number;
}

/** Oldest first, with any gap since the last sync filled. `cut` is set if the gap was too long for that. */
export async function newEvents(
  homeserver: Homeserver,
  roomId: string,
  { events: latest, limited, prev_batch: before }: z.infer<typeof timeline>,
  position: Position,
): Promise<{ events: RoomEvent[]; cut: boolean }> {
  let events = latest;
  let readBytes = 0;
  const goBack = async (from: string, to?: string): Promise<string | undefined> => {
    const query = { dir: 'b', from, to, limit: 100 };
    const answer = await homeserver.doRequest('GET', endpoint`/rooms/${roomId}/messages`, query).catch(unlessRefused);
    const { chunk, end } = page.parse(answer ?? {});
    events = chunk.toReversed().concat(events);
    readBytes += JSON.stringify(chunk).length;
    return end === from ? undefined : end;
  };
  let from = limited ? before : undefined;
  let next = from;
  for (let pages = 0; next !== undefined && pages < GAP_PAGES && readBytes < MAX_ANSWER_BYTES; pages++) {
    from = next;
    next = await goBack(from, position.since);
  }

  const lacksInvitation = (): boolean =>
    events.some((event) => isJoining(event, position.me)) && !events.some((event) => isLetIn(event, position.me));
  for (let pages = 0; from !== undefined && pages < INVITATION_PAGES && lacksInvitation(); pages++)
    from = await goBack(from);
  const distinct = [...new Map(events.map((event) => [event.event_id, event])).values()];
  return { events: withoutHistory(distinct, position), cut: next !== undefined };
}

/** Between invitation and joining people already write to the hub. What came before is history. */
export function withoutHistory(events: RoomEvent[], { me, firstAt }: Omit<Position, 'since'>): RoomEvent[] {
  const joined = events.findLastIndex((event) => isJoining(event, me));
  if (joined < 0) return events;
  const invited = events.findLastIndex((event, index) => index <= joined && isLetIn(event, me));
  const waiting = invited < 0 ? [] : events.slice(invited, joined);
  return [
    ...waiting.filter((event, index) => index === 0 || event.origin_server_ts >= firstAt),
    ...events.slice(joined),
  ];
}

function isLetIn(event: RoomEvent, me: string): boolean {
  return event.state_key === me && isArrival(event);
}

function isJoining({ type, state_key: userId, content, unsigned }: RoomEvent, me: string): boolean {
  const wasInside = unsigned?.prev_content?.membership === 'join';
  return type === 'm.room.member' && userId === me && content.membership === 'join' && !wasInside;
}
