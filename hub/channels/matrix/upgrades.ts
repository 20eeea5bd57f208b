// An upgraded room is closed with a tombstone that names its successor. Anyone who runs a room can name any other, so
// the hub moves only to a room that names the old one in turn.
import { z } from 'zod';
import { describeError } from '../../runtime/errors.ts';
import type { ChannelHost, Inbound } from '../channel.ts';
import type { RoomEvent } from './events.ts';
import { isRefusal, type Homeserver } from './homeserver.ts';

export const upgrade = z.object({
  from: z.string(),
  to: z.string(),
  /** Who upgraded it. Their homeserver knows the new room. */
  by: z.string(),
  /** The new room has refused the hub, which now waits to be invited. */
  lockedOut: z.boolean().optional(),
});
export type Upgrade = z.infer<typeof upgrade>;

const MAX_REMEMBERED = 100;
const tombstone = z.object({ replacement_room: z.string().regex(/^![!-.0-~]{1,254}$/) });
const creation = z.object({ predecessor: z.object({ room_id: z.string() }) });

export function upgradeIn(roomId: string, { type, state_key: key, sender, content }: RoomEvent): Upgrade | undefined {
  const to = type === 'm.room.tombstone' && key === '' && tombstone.safeParse(content).data?.replacement_room;
  return to && to !== roomId ? { from: roomId, to, by: sender } : undefined;
}

/** Joins the new rooms. `isLetIn` tells of an invitation in this round. Resolves with the upgrades that are still open. */
export async function followUpgrades(
  upgrades: Upgrade[],
  isLetIn: (roomId: string) => boolean,
  homeserver: Homeserver,
  host: ChannelHost,
): Promise<{ moves: Inbound[]; open: Upgrade[] }> {
  const moves: Inbound[] = [];
  const open: Upgrade[] = [];
  for (const each of upgrades) {
    const [chat, to] = [`mx:${each.from}`, `mx:${each.to}`];
    try {
      if (each.lockedOut && !isLetIn(each.to)) open.push(each);
      else if (await enter(each, homeserver, host))
        moves.push({ kind: 'moved', key: `upgrade:${chat}:${to}`, chat, to, threadsStay: true });
    } catch (error) {
      host.log.warn('input', `${chat} was upgraded. Invite the hub to ${to}: ${describeError(error)}`);
      open.push({ ...each, lockedOut: isRefusal(error) });
    }
  }
  return { moves, open: open.slice(-MAX_REMEMBERED) };
}

/** Resolves `false` for an upgrade that is not to be followed. */
async function enter({ from, to, by }: Upgrade, homeserver: Homeserver, host: ChannelHost): Promise<boolean> {
  const members = await homeserver.members(from);
  if (!members.keys().some((userId) => host.knows(`mx:${userId}`))) return false;
  const wasInside = (await homeserver.getJoinedRooms()).includes(to);
  if (!wasInside) await homeserver.joinRoom(to, [by.slice(by.indexOf(':') + 1)]);
  const follows = creation.safeParse(await homeserver.state(to, 'm.room.create')).data?.predecessor.room_id === from;
  if (!follows && !wasInside) await homeserver.leaveRoom(to);
  return follows;
}
