// Prunes old records once a day. What belongs to a task goes only after it; memory and the transcript are never touched.
import type { AuditLog } from '../access/audit-log.ts';
import type { Questions } from '../approvals/questions.ts';
import type { Settings } from '../config/settings.ts';
import type { Usage } from '../models/usage.ts';
import type { Files } from '../queue/files.ts';
import type { Inbox } from '../inbound/inbox.ts';
import type { OutboxEntry, Outbox } from '../outbound/outbox.ts';
import type { Messenger } from '../outbound/messenger.ts';
import type { Schedules } from '../schedules/schedules.ts';
import type { Tasks } from '../queue/tasks.ts';
import type { Transcript } from '../queue/transcript.ts';
import { Alarm, DAY_MS, MINUTE_MS, sleep, type Clock } from '../runtime/clock.ts';
import { describeError } from '../runtime/errors.ts';
import type { Log } from '../runtime/log.ts';
import { counted } from '../runtime/text.ts';
import { formatDuration } from '../runtime/time.ts';

/** How many of a live schedule's runs are kept, however old. */
const KEPT_RUNS = 3;
/** SQLite's LIMIT for no limit. */
const ALL = -1;

interface RetentionDeps {
  settings: Settings;
  tasks: Tasks;
  auditLog: AuditLog;
  usage: Usage;
  inbox: Inbox;
  outbox: Outbox;
  messenger: Messenger;
  questions: Questions;
  schedules: Schedules;
  transcript: Transcript;
  files: Files;
  clock: Clock;
  log: Log;
}

export class Retention {
  readonly #deps: RetentionDeps;
  readonly #alarm: Alarm;
  readonly #stopping = new AbortController();
  #running?: Promise<void>;

  constructor(deps: RetentionDeps) {
    this.#deps = deps;
    this.#alarm = new Alarm(deps.clock, () => {
      this.#running = this.#run();
    });
  }

  /** The first round waits until the start is over. */
  start(): void {
    if (this.#deps.settings.hub.retentionMs < Infinity) this.#alarm.set(this.#deps.clock.now() + MINUTE_MS);
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    this.#alarm.set(undefined);
    await this.#running;
  }

  async #run(): Promise<void> {
    const { settings, clock, log } = this.#deps;
    const { signal } = this.#stopping;
    const { retentionMs } = settings.hub;
    let pruned = 0;
    try {
      for (const count of this.#batches(clock.now() - retentionMs)) {
        pruned += count;
        // Whatever has come in meanwhile is served between two batches.
        await sleep(clock, 1, signal);
        if (signal.aborted) return;
      }
      if (pruned > 0)
        log.info('system', `Pruned ${counted(pruned, 'record')} older than ${formatDuration(retentionMs)}`);
    } catch (error) {
      log.warn('system', `Pruning failed, and is tried again in a day: ${describeError(error)}`);
    }
    if (!signal.aborted) this.#alarm.set(clock.now() + DAY_MS);
  }

  *#batches(beforeMs: number): Generator<number> {
    const { tasks, auditLog, usage, outbox, questions, schedules, inbox, messenger, files } = this.#deps;
    yield* tasks.prune(beforeMs, () => this.#neededTasks());
    for (const records of [auditLog, usage, outbox, questions, schedules, inbox, messenger])
      yield* records.prune(beforeMs);
    yield* files.prune(beforeMs, () => this.#neededFiles());
  }

  #neededTasks(): number[] {
    const { tasks, schedules, questions } = this.#deps;
    const runs = schedules.list({ limit: ALL }).flatMap(({ id }) => tasks.ofSchedule(id, KEPT_RUNS));
    const resumed = tasks.open().flatMap(({ questionId }) => questions.get(questionId ?? 0) ?? []);
    const waiting = [...questions.open(), ...resumed, ...this.#undelivered()];
    return [...runs.map(({ id }) => id), ...waiting.flatMap(({ taskId }) => taskId ?? [])];
  }

  #neededFiles(): Set<string | undefined> {
    const { tasks, transcript } = this.#deps;
    const received = tasks.open().flatMap(({ id }) => transcript.ofTask(id).flatMap(({ files = [] }) => files));
    return new Set([...received, ...this.#undelivered().map(({ message }) => message.file)].map((file) => file?.path));
  }

  #undelivered(): OutboxEntry[] {
    return [...this.#deps.outbox.unsent(ALL), ...this.#deps.outbox.unread()];
  }
}
