import { LOCAL_CHAT, platformOf, type Platform } from '../runtime/address.ts';
import { Refusal } from '../runtime/errors.ts';
import type { Store } from '../store/store.ts';
import { Groups, MAIN_GROUP, type Group } from './groups.ts';
import { Members } from './members.ts';
import { isOwnChat, People } from './people.ts';

/** People and groups, and which chat belongs to whom. */
export class Directory {
  readonly groups: Groups;
  readonly people: People;
  readonly members: Members;
  readonly #connected: (platform: Platform) => boolean;

  /** `connected` says whether this hub has a channel for a platform. */
  constructor(store: Store, connected: (platform: Platform) => boolean) {
    this.groups = new Groups(store);
    this.people = new People(store, this.groups);
    this.members = new Members(store);
    this.#connected = connected;
  }

  groupOf(chat: string): Group | undefined {
    const person = this.people.withPrivateChat(chat);
    return person ? this.groups.get(person.groupId) : this.groups.roomOf(chat);
  }

  /** Whether this is the private chat of someone other than the owner. */
  isPrivateChat(chat: string): boolean {
    return (this.people.withPrivateChat(chat)?.groupId ?? MAIN_GROUP) !== MAIN_GROUP;
  }

  /** Whether the group is one of these rooms, or the personal group of someone in one. */
  isReachedFrom(rooms: string[], groupId: string): boolean {
    const personId = this.groups.get(groupId)?.personId;
    return (personId ? this.members.roomsOf(personId) : [groupId]).some((room) => rooms.includes(room));
  }

  /** Where a group is written to when nobody has named a chat. */
  homeOf(groupId: string): string | undefined {
    const group = this.groups.get(groupId);
    if (!group?.personId) return group?.chat;
    return this.reachableChatsOf(group.personId)[0];
  }

  /** A person's private chats on the channels that this hub has, likeliest to be read first. */
  reachableChatsOf(personId: string): string[] {
    return this.people.chatsOf(personId).filter((chat) => this.#connected(platformOf(chat) ?? 'local'));
  }

  ownerChat(): string {
    return this.homeOf(MAIN_GROUP) ?? LOCAL_CHAT;
  }

  /** A private chat cannot be a room: it would hand a person's messages to another group. */
  checkRoom(chat: string): void {
    if (isOwnChat(chat) || this.people.withPrivateChat(chat)) {
      throw new Refusal(`${chat} is a private chat, not a room. Invite that person instead.`);
    }
  }
}
