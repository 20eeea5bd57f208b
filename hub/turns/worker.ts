// Runs tasks: one at a time in a group, groups side by side, and each group in its turn.
import type { Ending } from '../sessions/turn.ts';
import type { Task, Tasks } from '../queue/tasks.ts';
import { SECOND_MS, sleep, type Clock } from '../runtime/clock.ts';
import { describeError } from '../runtime/errors.ts';
import type { Log } from '../runtime/log.ts';
import type { Conclusions } from './conclusions.ts';
import type { TaskRunner } from './task-runner.ts';

const STORE_RETRY_MS = 2 * SECOND_MS;

interface WorkerDeps {
  tasks: Tasks;
  runner: TaskRunner;
  conclusions: Conclusions;
  maxRunning: number;
  clock: Clock;
  log: Log;
}

export class Worker {
  readonly #deps: WorkerDeps;
  /** Groups that may have work, in the order in which they will be served. */
  readonly #line = new Set<string>();
  readonly #running = new Map<string, { taskId: number; controller: AbortController; finished: Promise<void> }>();
  readonly #stopped = new AbortController();

  constructor(deps: WorkerDeps) {
    this.#deps = deps;
  }

  start(): void {
    const { tasks, conclusions } = this.#deps;
    for (const task of tasks.open()) if (task.state === 'running') conclusions.afterHubCrash(task);
    tasks.on('waiting', (groupId) => this.#wake(groupId));
    for (const { groupId } of tasks.open()) this.#wake(groupId);
  }

  /** Ends a task, whether it runs or waits. */
  stopTask(task: Task): void {
    const running = this.#running.get(task.groupId);
    if (running?.taskId === task.id && task.state === 'running')
      running.controller.abort({ kind: 'stopped' } satisfies Ending);
    else this.#deps.tasks.end(task, 'stopped');
  }

  /** Sends a task back to the queue if it is running, at no cost to it. */
  restartTask(task: Task): void {
    const running = this.#running.get(task.groupId);
    if (running?.taskId === task.id) running.controller.abort({ kind: 'shutdown' } satisfies Ending);
  }

  /** Running tasks go back to the queue, at no cost to them. */
  async stop(): Promise<void> {
    this.#stopped.abort();
    const running = [...this.#running.values()];
    for (const { controller } of running) controller.abort({ kind: 'shutdown' } satisfies Ending);
    await Promise.all(running.map(({ finished }) => finished));
  }

  #wake(groupId: string): void {
    if (!this.#running.has(groupId)) this.#line.add(groupId);
    // Not at once, so that messages which arrived together become one turn.
    setImmediate(() => this.#fill());
  }

  #fill(): void {
    for (const groupId of this.#line) {
      if (this.#stopped.signal.aborted || this.#running.size >= this.#deps.maxRunning) return;
      this.#line.delete(groupId);
      const task = this.#deps.tasks.next(groupId);
      if (!task) continue;
      const controller = new AbortController();
      const finished = this.#work(task, controller.signal).finally(() => {
        this.#running.delete(groupId);
        this.#wake(groupId);
      });
      this.#running.set(groupId, { taskId: task.id, controller, finished });
    }
  }

  async #work(waiting: Task, signal: AbortSignal): Promise<void> {
    const { tasks, runner, conclusions } = this.#deps;
    const task = await this.#stored(() => tasks.begin(waiting));
    if (!task) return;
    const outcome = await runner.run(task, signal);
    await this.#stored(() => conclusions.conclude(task.id, outcome));
  }

  /** Keeps trying while the store refuses, as on a full disk, so that an answer in hand is not lost. */
  async #stored<T>(write: () => T): Promise<T | undefined> {
    for (let tries = 1; ; tries++) {
      try {
        return write();
      } catch (error) {
        if (tries === 1) this.#deps.log.error('system', `A task cannot be stored, and waits: ${describeError(error)}`);
        await sleep(this.#deps.clock, STORE_RETRY_MS, this.#stopped.signal);
        if (this.#stopped.signal.aborted) return undefined;
      }
    }
  }
}
