// No platform reports every departure from a room, so it is also asked, before a person's private message is handled.
import type { Channels } from '../channels/channel.ts';
import type { Directory } from '../directory/directory.ts';
import type { RoomMember } from '../directory/members.ts';
import { OWNER_ID } from '../directory/people.ts';
import { platformOf } from '../runtime/address.ts';
import { MINUTE_MS, SECOND_MS, type Clock } from '../runtime/clock.ts';
import { describeError } from '../runtime/errors.ts';
import type { Log } from '../runtime/log.ts';

const TRUSTED_MS = 5 * MINUTE_MS;
const WAIT_MS = 3 * SECOND_MS;

export interface MembershipDeps {
  directory: Directory;
  channels: Channels;
  clock: Clock;
  log: Log;
}

/** A platform that gives no answer changes nothing. */
export async function checkRoomsOf(deps: MembershipDeps, personId: string, signal: AbortSignal): Promise<void> {
  const { directory, channels, clock, log } = deps;
  const { members } = directory;
  if (personId === OWNER_ID) return;
  const check = async (member: RoomMember): Promise<void> => {
    const { chat, account } = member;
    const soon = AbortSignal.any([signal, AbortSignal.timeout(WAIT_MS)]);
    const present = await channels
      .get(platformOf(chat))
      ?.hasMember?.(chat, account, soon)
      .catch((error: unknown) =>
        log.warn('input', `Whether ${account} is in ${chat} is unknown: ${describeError(error)}`),
      );
    if (present === false) members.remove(member);
    else members.markChecked(member, clock.now());
  };
  await Promise.all(members.unchecked(personId, clock.now() - TRUSTED_MS).map(check));
}
