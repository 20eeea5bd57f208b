// What is bound for a chat follows it to a new address. Each function runs inside its caller's transaction.
import type { Hooks } from '../access/hooks.ts';
import type { Questions } from '../approvals/questions.ts';
import type { Directory } from '../directory/directory.ts';
import type { Group } from '../directory/groups.ts';
import type { Readdress } from '../queue/moved-chat.ts';
import type { Outbox } from '../outbound/outbox.ts';
import type { Schedules } from '../schedules/schedules.ts';
import type { Tasks } from '../queue/tasks.ts';
import { splitThread } from '../runtime/address.ts';
import type { Store } from '../store/store.ts';
import type { Worker } from '../turns/worker.ts';
import type { Inbox } from './inbox.ts';

export interface MoveDeps {
  store: Store;
  inbox: Inbox;
  worker: Worker;
  directory: Directory;
  tasks: Tasks;
  outbox: Outbox;
  schedules: Schedules;
  hooks: Hooks;
  questions: Questions;
}

export function moveChats(deps: MoveDeps, readdress: Readdress): void {
  const { store, worker, tasks, outbox, schedules, hooks, questions } = deps;
  // A running turn would go on sending its drafts and messages to the old address.
  for (const task of tasks.open()) if (readdress(task.chat)) store.afterCommit(() => worker.restartTask(task));
  for (const holder of [tasks, outbox, schedules, hooks, questions]) holder.moveChats(readdress);
}

/** The platform has given a room a new id. It is the same room, so its topics go with it. */
export function followRoom(deps: MoveDeps, from: string, to: string): void {
  deps.directory.groups.moveChat(from, to);
  deps.directory.members.moveChat(from, to);
  const readdress: Readdress = (chat) => (splitThread(chat).base === from ? to + chat.slice(from.length) : undefined);
  moveChats(deps, readdress);
  deps.inbox.moveChats(from, readdress);
}

/** The room has been replaced by another, which does not have its threads. */
export function followSuccessor(deps: MoveDeps, from: string, to: string): void {
  const { groups } = deps.directory;
  const group = groups.roomOf(from);
  if (group) followGroup(deps, groups.update(group.id, { chat: to }), from);
}

/** The group has been given another room, which does not have the threads of the one that it has left. */
export function followGroup(deps: MoveDeps, group: Group, left: string): void {
  const readdress: Readdress = (chat) => {
    if (chat !== left && splitThread(chat).base !== left) return undefined;
    const holder = deps.directory.groups.roomOf(chat);
    // A topic stays if it is still this group's, or is registered as a group of its own.
    return holder?.id === group.id || holder?.chat === chat ? undefined : group.chat;
  };
  moveChats(deps, readdress);
  deps.inbox.moveChats(splitThread(left).base, readdress);
}
