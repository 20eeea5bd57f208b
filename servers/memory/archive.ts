// Closes conversations that have gone quiet, and saves each closed one as a note. One timer waits for the next.
import { EventEmitter } from 'node:events';
import type { Questions } from '../../hub/approvals/questions.ts';
import type { Settings } from '../../hub/config/settings.ts';
import type { Tasks } from '../../hub/queue/tasks.ts';
import { ERASED, type Conversation, type Message, type Transcript } from '../../hub/queue/transcript.ts';
import { Alarm, HOUR_MS, type Clock } from '../../hub/runtime/clock.ts';
import { describeError } from '../../hub/runtime/errors.ts';
import type { Log } from '../../hub/runtime/log.ts';
import { shorten } from '../../hub/runtime/text.ts';
import { isoInZone, localDay } from '../../hub/runtime/time.ts';
import { AGENT, conversationNotes, HUB, speakerFor, type Entry } from './conversation-text.ts';
import type { Notes } from './notes.ts';
import { groupPlace } from './scopes.ts';

export interface ArchiveDeps {
  settings: Settings;
  notes: Notes;
  transcript: Transcript;
  tasks: Tasks;
  questions: Questions;
  clock: Clock;
  log: Log;
}

export interface Saved {
  groupId: string;
  messages: Message[];
  /** Outside data or a guest's words are in it. */
  outside: boolean;
}

export class Archive extends EventEmitter<{ saved: [Saved] }> {
  readonly #deps: ArchiveDeps;
  readonly #alarm: Alarm;
  #stopped = false;

  constructor(deps: ArchiveDeps) {
    super();
    this.#deps = deps;
    this.#alarm = new Alarm(deps.clock, () => this.#sweep());
  }

  /** It catches up at once, so that a message that waited for the hub does not join a conversation of last week. */
  start(): void {
    const { transcript, clock } = this.#deps;
    const soon = (): void => this.#alarm.set(this.#stopped ? undefined : clock.now());
    transcript.on('opened', soon).on('closed', soon);
    this.#sweep();
  }

  stop(): void {
    this.#stopped = true;
    this.#alarm.set(undefined);
  }

  #sweep(): void {
    const { transcript, clock, log } = this.#deps;
    const times = transcript.unsaved().flatMap((conversation) => {
      try {
        return this.#settle(conversation) ?? [];
      } catch (error) {
        log.warn('system', `Conversation ${conversation.id} is not saved to memory yet: ${describeError(error)}`);
        return clock.now() + HOUR_MS;
      }
    });
    this.#alarm.set(times.length > 0 ? Math.min(...times) : undefined);
  }

  /** Returns when to look at the conversation again, if it stays open. */
  #settle(conversation: Conversation): number | undefined {
    const { settings, transcript, clock } = this.#deps;
    const { id, groupId, closedAt, lastAt } = conversation;
    const idleMs = settings.people.conversationIdleMs;
    if (closedAt === undefined) {
      if (lastAt + idleMs > clock.now()) return lastAt + idleMs;
      if (this.#isBusy(conversation)) return clock.now() + idleMs;
      transcript.close(id, groupId, { idle: true });
    }
    const messages = transcript.whole(id).filter(({ text }) => text !== ERASED);
    const saved = this.#save(conversation, messages, closedAt === undefined || conversation.idle);
    transcript.markSaved(id, { unlearnt: saved !== undefined && settings.memory.learn });
    if (saved) this.emit('saved', saved);
    return undefined;
  }

  #isBusy({ id, groupId }: Conversation): boolean {
    const { tasks, questions } = this.#deps;
    const asking = questions.open().map(({ taskId }) => (taskId === undefined ? undefined : tasks.get(taskId)));
    return [...tasks.open(groupId), ...asking].some((task) => task?.conversationId === id);
  }

  #save({ id, groupId, lastAt }: Conversation, messages: Message[], idle: boolean): Saved | undefined {
    const { settings, notes } = this.#deps;
    const { timeZone } = settings.hub;
    const first = messages.find(({ role }) => role === 'person');
    if (!first) return undefined;
    const entries = this.#entriesOf(messages);
    const outside = entries.some((entry) => entry.outside);
    const day = localDay(first.at, timeZone);
    const source = {
      at: isoInZone(lastAt, timeZone),
      by: 'hub',
      chat: first.chat,
      message: { id: first.id, text: shorten(first.text, 300) },
      outside,
      marksMessages: true,
      // Whoever types /new wants a clean slate.
      searchOnly: !idle,
    };
    for (const { path, content } of conversationNotes(day, id, entries))
      notes.write(groupPlace(groupId, path), content, source);
    return { groupId, messages, outside };
  }

  /** A person's own words are theirs whatever came before. All that the agent says after outside data may repeat it. */
  #entriesOf(messages: Message[]): Entry[] {
    let tainted = false;
    return messages.flatMap(({ role, name, tier, text, hubChars = 0, outside, taskId }) => {
      const foreign = outside || tier === 'guest';
      tainted ||= foreign || this.#deps.tasks.get(taskId ?? 0)?.tainted === true;
      if (role === 'person') return { speaker: speakerFor(name), text, outside: foreign };
      const end = role === 'agent' ? text.length - hubChars : 0;
      return [
        { speaker: AGENT, text: text.slice(0, end).trim(), outside: tainted },
        { speaker: HUB, text: text.slice(end), outside: tainted },
      ].filter((entry) => entry.text);
    });
  }
}
