// The one way in which anything is said to a chat.
import { plainText, type Outgoing } from '../channels/channel.ts';
import type { Directory } from '../directory/directory.ts';
import { messageFile } from '../queue/files.ts';
import type { Tasks } from '../queue/tasks.ts';
import type { Clock } from '../runtime/clock.ts';
import type { Migration } from '../store/open.ts';
import type { Store } from '../store/store.ts';
import type { EntryLinks, Outbox } from './outbox.ts';
import type { Transcript } from '../queue/transcript.ts';

export const noticeTables: Migration[] = [
  {
    version: 1,
    sql: 'CREATE TABLE notices (key TEXT PRIMARY KEY, quiet_until INTEGER NOT NULL) STRICT, WITHOUT ROWID',
  },
];

interface MessengerDeps {
  store: Store;
  outbox: Outbox;
  transcript: Transcript;
  tasks: Tasks;
  directory: Directory;
  clock: Clock;
}

export class Messenger {
  readonly #deps: MessengerDeps;

  constructor(deps: MessengerDeps) {
    this.#deps = deps;
  }

  /** Queues a message and enters it in that chat's conversation, so that the agent there knows of it. */
  send(chat: string, message: Outgoing, { outside, ...links }: EntryLinks & { outside?: boolean } = {}): number {
    const { store, outbox, transcript, tasks, directory } = this.#deps;
    return store.transaction(() => {
      const group = directory.groupOf(chat);
      if (group) {
        const conversationId = transcript.conversationOf(group, chat);
        const role = message.text || (message.file && !message.note) ? 'agent' : 'hub';
        transcript.add({
          conversationId,
          groupId: group.id,
          chat,
          role,
          text: plainText(message),
          hubChars: message.note?.length,
          files: message.file && [messageFile.parse(message.file)],
          // What a task writes carries its label to whoever reads it.
          outside: outside ?? tasks.get(links.taskId ?? 0)?.tainted,
          taskId: links.taskId,
        });
      }
      return outbox.add(chat, message, links);
    });
  }

  /** Like `send`, under the name of a person of another group. In a private chat it is outside data, as a forward is. */
  relay(chat: string, from: string, message: Outgoing, links: EntryLinks): number {
    const signed = { ...message, text: `From ${from}:\n${message.text ?? ''}`.trim() };
    const outside = this.#deps.directory.groupOf(chat)?.personId ? true : undefined;
    return this.send(chat, signed, { ...links, outside });
  }

  /** Queues a note that is no part of the conversation, such as a command's answer. No model ever sees it. */
  notify(chat: string, note: string, links: EntryLinks = {}): number {
    return this.#deps.outbox.add(chat, { note }, { ...links, notice: true });
  }

  /** Like `notify`, but silent if a note with this key went out in the last `quietMs`. */
  notifyOnce(key: string, quietMs: number, chat: string, note: string): void {
    const { store, clock } = this.#deps;
    const sql =
      'INSERT INTO notices VALUES (?1, ?2) ON CONFLICT DO UPDATE SET quiet_until = ?2 WHERE quiet_until <= ?3';
    store.transaction(() => {
      if (store.run(sql, key, clock.now() + quietMs, clock.now()) > 0) this.notify(chat, note);
    });
  }

  *prune(beforeMs: number): Generator<number> {
    yield this.#deps.store.run('DELETE FROM notices WHERE quiet_until < ?', beforeMs);
  }
}
