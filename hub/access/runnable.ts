// Whether a schedule or a hook can run. It is asked at each run, and before a tool calls a schedule active.
import { OWNER_PRINCIPAL } from './caller.ts';
import type { Rights } from './rights.ts';
import type { Directory } from '../directory/directory.ts';

/** The chat that a run would go to now and its maker's name, or why there can be none. */
export function runnable(
  { rights, directory }: { rights: Rights; directory: Directory },
  { groupId, principal, chat, relay }: { groupId: string; principal: string; chat: string; relay?: string },
): { chat: string; maker: string } | { obstacle: string } {
  const maker = rights.caller({ via: 'client', principal, groupId });
  const lost = 'Its maker no longer has the right to run it';
  if (!maker) return { obstacle: `${lost}: that person or token has been removed.` };
  if (maker.tier === 'guest' && principal !== OWNER_PRINCIPAL)
    return { obstacle: `${lost}: ${maker.name} is a guest.` };
  if (
    relay === 'shared' &&
    !directory.isReachedFrom(directory.members.roomsOf(principal.replace(/^person:/, '')), groupId)
  )
    return { obstacle: `${lost}: ${maker.name} no longer shares a room with ${directory.groups.nameOf(groupId)}.` };
  // A chat that has changed hands must not get this group's messages.
  const target = directory.groupOf(chat)?.id === groupId ? chat : directory.homeOf(groupId);
  return target ? { chat: target, maker: maker.name } : { obstacle: 'Its group has no chat.' };
}
