// What is bound for a chat follows it to a new address. Each function runs inside its caller's transaction.
import type { Questions } from '../approvals/questions.ts';
import type { Directory } from '../directory/directory.ts';
import type { Group } from '../directory/groups.ts';
import type { Readdress } from '../queue/moved-chat.ts';
import type { Outbox } from '../outbound/outbox.ts';
import type { Schedules } from '../schedules/schedules.ts';
import type { Tasks } from '../queue/tasks.ts';
import { splitThread } from '../runtime/address.ts';

export interface MoveDeps {
  directory: Directory;
  tasks: Tasks;
  outbox: Outbox;
  schedules: Schedules;
  questions: Questions;
}

export function moveChats({ tasks, outbox, schedules, questions }: MoveDeps, readdress: Readdress): void {
  for (const holder of [tasks, outbox, schedules, questions]) holder.moveChats(readdress);
}

/** The platform has given a room a new id. It is the same room, so its topics go with it. */
export function followRoom(deps: MoveDeps, from: string, to: string): void {
  deps.directory.groups.moveChat(from, to);
  moveChats(deps, (chat) => (splitThread(chat).base === from ? to + chat.slice(from.length) : undefined));
}

/** The group has been given another room, which does not have the threads of the one that it has left. */
export function followGroup(deps: MoveDeps, group: Group, left: string): void {
  moveChats(deps, (chat) => {
    if (chat !== left && splitThread(chat).base !== left) return undefined;
    const holder = deps.directory.groups.roomOf(chat);
    // A topic stays if it is still this group's, or is registered as a group of its own.
    return holder?.id === group.id || holder?.chat === chat ? undefined : group.chat;
  });
}
