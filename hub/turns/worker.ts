// Runs tasks: one at a time in a session, sessions side by side, and each group in its turn. People's messages,
// unattended work and background tasks each have room of their own, so none waits for another kind.
import type { AgentSettings } from '../config/agents.ts';
import { WORKLOADS, type Task, type TaskRef, type Tasks, type Workload } from '../queue/tasks.ts';
import { SECOND_MS, sleep, type Clock } from '../runtime/clock.ts';
import { describeError } from '../runtime/errors.ts';
import type { Log } from '../runtime/log.ts';
import type { Ending } from '../sessions/turn.ts';
import { isOutage } from '../store/store.ts';
import type { Finisher } from './finisher.ts';
import type { Runner } from './runner.ts';

const STORE_RETRY_MS = 2 * SECOND_MS;

interface WorkerDeps {
  settings: AgentSettings;
  tasks: Tasks;
  runner: Runner;
  finisher: Finisher;
  clock: Clock;
  log: Log;
}

interface Running extends TaskRef {
  workload: Workload;
  controller: AbortController;
  finished: Promise<void>;
}

export class Worker {
  readonly #deps: WorkerDeps;
  /** Groups that may have such work, in the order in which they will be served. */
  readonly #lines: Record<Workload, Set<string>> = { chat: new Set(), unattended: new Set(), background: new Set() };
  /** By task. */
  readonly #running = new Map<number, Running>();
  /** Tasks that could not even be set aside. They are left alone until the next start. */
  readonly #stuck = new Set<number>();
  readonly #stopped = new AbortController();
  #woken = false;

  constructor(deps: WorkerDeps) {
    this.#deps = deps;
  }

  start(): void {
    const { tasks, finisher } = this.#deps;
    for (const ref of tasks.openRefs()) {
      try {
        finisher.afterHubCrash(ref.id);
      } catch (error) {
        if (isOutage(error)) throw error;
        this.#setAside(ref, error);
      }
      this.#wake(ref.groupId);
    }
    tasks.on('waiting', (groupId) => this.#wake(groupId));
  }

  /** Ends a task, whether it runs or waits. */
  stopTask(task: Task): void {
    const running = task.state === 'running' ? this.#running.get(task.id) : undefined;
    if (running) running.controller.abort({ kind: 'stopped' } satisfies Ending);
    else this.#deps.tasks.end(task, 'stopped');
  }

  /** Sends a task back to the queue if it is running, at no cost to it. */
  restartTask(task: Task): void {
    this.#running.get(task.id)?.controller.abort({ kind: 'shutdown' } satisfies Ending);
  }

  /** Running tasks go back to the queue, at no cost to them. */
  async stop(): Promise<void> {
    this.#stopped.abort();
    const running = [...this.#running.values()];
    for (const { controller } of running) controller.abort({ kind: 'shutdown' } satisfies Ending);
    await Promise.all(running.map(({ finished }) => finished));
  }

  #wake(groupId: string): void {
    for (const workload of WORKLOADS) this.#lines[workload].add(groupId);
    // Not at once, so that messages which arrived together become one turn.
    if (this.#woken) return;
    this.#woken = true;
    setImmediate(() => {
      this.#woken = false;
      for (const workload of WORKLOADS) this.#fill(workload);
    });
  }

  #fill(workload: Workload): void {
    const { settings, tasks } = this.#deps;
    const room = Math.max(settings.maxAgents, workload === 'background' ? settings.maxBackgroundTasks : 0);
    const line = this.#lines[workload];
    for (const groupId of line) {
      const running = [...this.#running.values()];
      if (this.#stopped.signal.aborted || running.filter((each) => each.workload === workload).length >= room) return;
      line.delete(groupId);
      const ref = tasks
        .waitingRefs(groupId, workload)
        .find(({ id, sessionId }) => !this.#stuck.has(id) && running.every((each) => each.sessionId !== sessionId));
      if (!ref) continue;
      const controller = new AbortController();
      const finished = this.#work(ref, controller.signal).finally(() => {
        this.#running.delete(ref.id);
        // A group that has just been served goes behind those that have waited meanwhile.
        line.delete(groupId);
        this.#wake(groupId);
      });
      this.#running.set(ref.id, { ...ref, workload, controller, finished });
      line.add(groupId);
    }
  }

  async #work(ref: TaskRef, signal: AbortSignal): Promise<void> {
    const { tasks, runner, finisher } = this.#deps;
    try {
      const task = await this.#stored(() => {
        const waiting = tasks.get(ref.id);
        return waiting?.state === 'waiting' ? tasks.begin(waiting) : undefined;
      });
      if (!task) return;
      const outcome = await runner.run(task, signal);
      await this.#stored(() => finisher.finish(task.id, outcome));
    } catch (error) {
      this.#setAside(ref, error);
    }
  }

  /** Keeps trying while the store is out, as on a full disk, so that an answer in hand is not lost. */
  async #stored<T>(write: () => T): Promise<T | undefined> {
    for (let tries = 1; ; tries++) {
      try {
        return write();
      } catch (error) {
        if (!isOutage(error)) throw error;
        if (tries === 1) this.#deps.log.error('system', `A task cannot be stored, and waits: ${describeError(error)}`);
        await sleep(this.#deps.clock, STORE_RETRY_MS, this.#stopped.signal);
        if (this.#stopped.signal.aborted) return undefined;
      }
    }
  }

  /** A fault in the hub's own code would come back at every try, and block the session behind it. */
  #setAside(ref: TaskRef, error: unknown): void {
    const { finisher, log } = this.#deps;
    try {
      finisher.setAside(ref, error);
    } catch (cause) {
      this.#stuck.add(ref.id);
      log.error('system', `The task cannot be set aside: ${describeError(cause)}`, { task: ref.id });
    }
  }
}
