import { mayPropose, type Caller } from '../hub/access/caller.ts';
import type { Directory } from '../hub/directory/directory.ts';
import { parseChat } from '../hub/runtime/address.ts';
import { Refusal } from '../hub/runtime/errors.ts';

export interface Destination {
  chat: string;
  groupId: string;
  /** It lies outside the caller's group. */
  foreign: boolean;
  /**
   * Set where it is foreign and the caller has no admin rights, so that what is sent goes under the caller's name.
   * `shared` is one of their rooms or a person in one. Any other takes the owner's yes.
   */
  relay?: 'shared' | 'approved';
}

/**
 * The registered chat that `to` names: an address, a group or a person. By default, where the caller is.
 * Only a tool that `relays` takes a member beyond their group: it sends words there, and starts no turn.
 */
export function destinationOf(
  to: string | undefined,
  caller: Caller,
  directory: Directory,
  { relays = false } = {},
): Destination {
  const named = to ? (directory.groups.find(to)?.id ?? directory.people.find(to)?.groupId) : caller.groupId;
  const chat = (to ? parseChat(to) : caller.chat) ?? (named && directory.homeOf(named));
  const group = chat ? directory.groupOf(chat) : undefined;
  if (chat && group) {
    const place = { chat, groupId: group.id, foreign: group.id !== caller.groupId };
    if (!place.foreign || caller.admin) return place;
    const relay = relays && relayTo(group.id, caller, directory);
    if (relay) return { ...place, relay };
  }
  // One answer for "not yours" and "not there", so that a guest or a token learns nothing about other groups.
  if (to && !caller.admin) throw new Refusal(`${to} is not a chat that can be reached from here. Leave out "to".`);
  throw new Refusal(`${to ?? 'This group'} has no registered chat. groups_list shows the groups and their chats.`);
}

/** How a caller without admin rights reaches another group, if at all. */
export function relayTo(groupId: string, caller: Caller, directory: Directory): Destination['relay'] {
  if (directory.isReachedFrom(caller.rooms ?? [], groupId)) return 'shared';
  return mayPropose(caller) ? 'approved' : undefined;
}

export function needsAdmin({ foreign, relay }: Pick<Destination, 'foreign' | 'relay'>): boolean {
  return foreign && relay !== 'shared';
}
