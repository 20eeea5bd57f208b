// Keeps track of which chats are private, and takes a person's work out of one that others have joined.
import type { Person } from '../directory/people.ts';
import type { Messenger } from '../outbound/messenger.ts';
import type { Transcript } from '../queue/transcript.ts';
import { LOCAL_CHAT, platformOf, splitThread } from '../runtime/address.ts';
import type { Clock } from '../runtime/clock.ts';
import { moveChats, type MoveDeps } from './moves.ts';

interface PrivateChatDeps extends MoveDeps {
  messenger: Messenger;
  transcript: Transcript;
  clock: Clock;
}

/** Stands in for a private chat while a person has none. No channel serves it, so its messages wait. */
const heldChatOf = (person: Person): string => `held:${person.id}`;

export class PrivateChats {
  readonly #deps: PrivateChatDeps;

  constructor(deps: PrivateChatDeps) {
    this.#deps = deps;
  }

  /** The person has just written here, so whatever was held for them follows. */
  used(person: Person, account: string, chat: string): void {
    const { store, directory, clock } = this.#deps;
    store.unflushed(() => directory.people.usedChat(account, chat, clock.now()));
    const held = heldChatOf(person);
    if (!directory.people.knowsChat(held)) return;
    store.transaction(() => {
      directory.people.forgetChat(held);
      this.#move(held, splitThread(chat).base);
    });
  }

  /** A private chat's successor counts as private too, so its channel checks who is in it before each message. */
  replaced(from: string, to: string): void {
    const { directory, clock } = this.#deps;
    const { people } = directory;
    const person = people.withPrivateChat(from);
    const account = person && people.accountsOf(person.id).find((each) => platformOf(each) === platformOf(from));
    if (!account || directory.groups.roomOf(to)) return;
    people.forgetChat(from);
    if (!people.withPrivateChat(to)) people.usedChat(account, to, clock.now());
    this.#move(from, people.withPrivateChat(to)?.id === person.id ? to : this.#refuge(person));
  }

  /** Others are in this chat. If it was private, all that is bound for it goes to another chat of its person. */
  shared(chat: string): void {
    const { store, directory, tasks, outbox, questions, messenger } = this.#deps;
    const from = splitThread(chat).base;
    const person = directory.people.withPrivateChat(from);
    if (!person) return;
    store.transaction(() => {
      directory.people.forgetChat(from);
      const unfinished = [...tasks.open(), ...questions.open()].some((each) => splitThread(each.chat).base === from);
      const affected = unfinished || outbox.firstId(from) !== undefined;
      this.#move(from, this.#refuge(person));
      if (affected)
        messenger.notify(from, 'This chat is no longer private. What I had not yet sent here goes to a private chat.');
    });
  }

  /** Takes an account from its person. What it has asked for stops, and nothing more is sent to its chats. */
  unpair(person: Person, account: string): void {
    const { store, directory, tasks, transcript, worker } = this.#deps;
    store.transaction(() => {
      directory.people.removeAccount(person, account);
      for (const task of tasks.open())
        if (transcript.ofTask(task.id).some((message) => message.account === account)) worker.stopTask(task);
      const chats = directory.people.chatsOfAccount(account);
      for (const chat of chats) directory.people.forgetChat(chat);
      for (const chat of chats) this.#move(chat, this.#refuge(person));
    });
  }

  /** Few owners watch the terminal, so it does not count as another chat. */
  #refuge(person: Person): string {
    const { directory } = this.#deps;
    const home = directory.homeOf(person.groupId);
    if (home && home !== LOCAL_CHAT) return home;
    const [account = ''] = directory.people.accountsOf(person.id);
    directory.people.usedChat(account, heldChatOf(person), 0);
    return heldChatOf(person);
  }

  #move(from: string, to: string): void {
    moveChats(this.#deps, (chat) => (splitThread(chat).base === from ? to : undefined));
  }
}
