// What a person writes during their turn is stored as a task of its own, like any message. It joins the running task
// only once a model step has it in view. So a steer that comes too late, or is cut off, is neither lost nor answered twice.
import type { Rights } from '../access/rights.ts';
import type { Steer, Steers } from '../harnesses/harness.ts';
import type { Task, Tasks } from '../queue/tasks.ts';
import type { Message, Transcript } from '../queue/transcript.ts';
import type { Turn } from '../sessions/turn.ts';
import type { Store } from '../store/store.ts';
import type { ContextBuilder } from './context.ts';
import { bytesOf, type RequestBytes } from './request-size.ts';

export interface SteeringDeps {
  store: Store;
  tasks: Tasks;
  transcript: Transcript;
  rights: Rights;
  requestBytes: RequestBytes;
  contextBuilder: ContextBuilder;
}

/** Whether the waiting task's messages belong in the running one's turn. Each mail thread gets its own answer. */
export function steers(waiting: Task, running: Task): boolean {
  return (
    waiting.kind === 'message' &&
    waiting.runs === 0 &&
    waiting.sessionId === running.sessionId &&
    waiting.principal === running.principal &&
    waiting.byEmail === running.byEmail &&
    (waiting.chat === running.chat || !waiting.byEmail)
  );
}

export class Steering implements Steers {
  readonly #deps: SteeringDeps;
  readonly #task: Task;
  readonly #turn: Turn;
  readonly #onRead: () => void;
  readonly #withGuest: boolean;
  /** The newest message that the harness has been given. */
  #handedId = 0;
  /** How much more the turn can be told. */
  #roomBytes: number;

  constructor(deps: SteeringDeps, task: Task, turn: Turn, onRead: () => void) {
    this.#deps = deps;
    this.#task = task;
    this.#turn = turn;
    this.#onRead = onRead;
    this.#withGuest = this.#holdsGuest();
    const maxBytes = deps.requestBytes(task.groupId);
    // Even a request that fills its share can be corrected in a few words.
    this.#roomBytes = Math.max(maxBytes - bytesOf(deps.transcript.ofTask(task.id)), maxBytes / 4);
  }

  /** The person's messages that no model step has seen, oldest first, as many as the turn has room for. */
  unread(): Message[] {
    const { tasks, transcript } = this.#deps;
    const waiting = tasks.waitingIn(this.#task).filter((each) => steers(each, this.#task));
    if (waiting.length === 0 || !this.#rightsStand()) return [];
    const found: Message[] = [];
    for (const { id } of waiting) {
      found.push(...transcript.ofTask(id));
      if (bytesOf(found) > this.#roomBytes) break;
    }
    let roomBytes = this.#roomBytes;
    return found.toSorted((a, b) => a.id - b.id).filter((message) => (roomBytes -= bytesOf([message])) >= 0);
  }

  /** What waits before the turn has begun, as after a crash, is simply part of its request. */
  joinWaiting(): void {
    this.#join(this.unread());
  }

  async next(): Promise<Steer | undefined> {
    const messages = this.unread().filter(({ id }) => id > this.#handedId);
    if (messages.length === 0) return undefined;
    this.#handedId = messages.at(-1)?.id ?? 0;
    this.#label(messages);
    const read = (): void => {
      if (this.#turn.signal.aborted) return;
      this.#join(messages);
      this.#turn.renewBudget();
      this.#onRead();
    };
    return { ...(await this.#deps.contextBuilder.steer(this.#turn, messages)), read };
  }

  onArrival(listener: () => void): void {
    const { tasks } = this.#deps;
    if (this.#turn.signal.aborted) return;
    let due: NodeJS.Immediate | undefined;
    const tell = (): void => {
      due = undefined;
      if (!this.#turn.signal.aborted) listener();
    };
    // Once for all the messages that arrive together.
    const heard = (groupId: string): void => {
      if (groupId === this.#task.groupId) due ??= setImmediate(tell);
    };
    tasks.on('waiting', heard);
    this.#turn.signal.addEventListener('abort', () => tasks.off('waiting', heard));
  }

  /** Otherwise the message waits for a turn of its own, with the rights and the sandbox that are now due. */
  #rightsStand(): boolean {
    const { caller } = this.#turn;
    const now = this.#deps.rights.caller(caller);
    return now?.tier === caller.tier && now.admin === caller.admin && this.#holdsGuest() === this.#withGuest;
  }

  #holdsGuest(): boolean {
    return !this.#turn.caller.groupPersonId && this.#deps.transcript.holdsGuest(this.#task.conversationId);
  }

  #label(messages: Message[]): void {
    if (messages.some(({ taskId = 0 }) => this.#deps.tasks.get(taskId)?.tainted)) this.#turn.taint();
  }

  #join(messages: Message[]): void {
    const { store, tasks, transcript } = this.#deps;
    if (messages.length === 0) return;
    this.#label(messages);
    this.#roomBytes -= bytesOf(messages);
    store.unflushed(() => {
      for (const [taskId = 0, own] of Map.groupBy(messages, (message) => message.taskId)) {
        const waiting = tasks.get(taskId);
        if (waiting?.state !== 'waiting') continue;
        transcript.reassign(own, this.#task.id);
        // A message that came later still waits.
        if (transcript.ofTask(taskId).length === 0) tasks.join(waiting, this.#task);
      }
    });
  }
}
