// Tells a person, once, that their message has to wait. A wait that is over in a moment is not worth a message.
import type { Messenger } from '../outbound/messenger.ts';
import type { Tasks } from '../queue/tasks.ts';
import { LOCAL_CHAT } from '../runtime/address.ts';
import { DAY_MS, SECOND_MS, type Clock } from '../runtime/clock.ts';
import { describeError } from '../runtime/errors.ts';
import type { Log } from '../runtime/log.ts';
import { steers } from './steering.ts';

const PATIENCE_MS = 2 * SECOND_MS;

interface NoticeDeps {
  tasks: Tasks;
  messenger: Messenger;
  clock: Clock;
  log: Log;
}

export class WaitingNotice {
  readonly #deps: NoticeDeps;
  /** What cancels each task's timer. */
  readonly #pending = new Map<number, () => void>();
  readonly #waiting = (_: string, taskId: number): void => {
    const { clock } = this.#deps;
    if (this.#pending.has(taskId)) return;
    this.#pending.set(
      taskId,
      clock.at(clock.now() + PATIENCE_MS, () => this.#tell(taskId)),
    );
  };
  readonly #ended = ({ id }: { id: number }): void => {
    this.#pending.get(id)?.();
    this.#pending.delete(id);
  };

  constructor(deps: NoticeDeps) {
    this.#deps = deps;
  }

  start(): void {
    this.#deps.tasks.on('waiting', this.#waiting).on('ended', this.#ended);
  }

  stop(): void {
    this.#deps.tasks.off('waiting', this.#waiting).off('ended', this.#ended);
    for (const cancel of this.#pending.values()) cancel();
  }

  #tell(taskId: number): void {
    const { tasks, messenger, log } = this.#deps;
    try {
      const task = tasks.get(taskId);
      // Nobody watches a mailbox, and a terminal shows that it waits.
      if (task?.state !== 'waiting' || task.kind !== 'message' || task.byEmail || task.chat === LOCAL_CHAT) return;
      const ahead = tasks.open(task.groupId).filter(({ id }) => id < task.id);
      if (task.runs > 0 || ahead.some((each) => steers(task, each))) return;
      const note = '⏳ I am busy with another request, and will get to this one after it.';
      messenger.notifyOnce(`waiting:${task.id}`, DAY_MS, task.chat, note);
    } catch (error) {
      log.warn('system', `The sender was not told of the wait: ${describeError(error)}`, { task: taskId });
    }
  }
}
