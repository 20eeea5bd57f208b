// Takes what is forgotten out of a group's records: calls, tasks, questions, sent messages, ended schedules and the
// agents' copies of sessions. Each record stays, without its words. A request that is under way needs its own, and
// may say the thing once more, so it loses them when it ends.
import { setImmediate as nextLoop } from 'node:timers/promises';
import type { AuditLog } from '../../hub/access/audit-log.ts';
import type { Hooks } from '../../hub/access/hooks.ts';
import type { Journal } from '../../hub/access/journal.ts';
import type { Questions } from '../../hub/approvals/questions.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import type { Outbox } from '../../hub/outbound/outbox.ts';
import type { Task, Tasks } from '../../hub/queue/tasks.ts';
import { ERASED, type Transcript } from '../../hub/queue/transcript.ts';
import type { Schedule, Schedules } from '../../hub/schedules/schedules.ts';
import type { Sessions } from '../../hub/sessions/sessions.ts';
import type { Fits } from '../../hub/store/erasing.ts';
import type { Store } from '../../hub/store/store.ts';
import type { Recalls } from '../../hub/turns/recalls.ts';
import { fitting, holding, textsOf } from './telltale.ts';

export interface RecordDeps {
  store: Store;
  directory: Directory;
  tasks: Tasks;
  questions: Questions;
  transcript: Transcript;
  journal: Journal;
  auditLog: AuditLog;
  outbox: Outbox;
  hooks: Hooks;
  recalls: Recalls;
  schedules: Schedules;
  sessions: Sessions;
}

const firstOf = ({ id, originId }: Task): number => originId ?? id;
const isLive = ({ state }: Schedule): boolean => state === 'active' || state === 'paused';

export class Records {
  readonly #deps: RecordDeps;
  /** What each request that is under way has yet to lose, by its first task. */
  readonly #due = new Map<number, Set<Fits>>();
  /** What is being forgotten at this moment. */
  readonly #current = new Set<{ groupId: string; fits: Fits }>();

  constructor(deps: RecordDeps) {
    this.#deps = deps;
  }

  /** The ids of the schedules that hold it and still have work to do. They are left alone. */
  liveSchedules(groupId: string, fits: Fits): number[] {
    const all = this.#deps.schedules.ofGroup(groupId);
    return all.filter((each) => isLive(each) && fits([each.prompt])).map(({ id }) => id);
  }

  /** The task with those that it goes on from, and those that go on from it. */
  requestOf(taskId: number | undefined): Task[] {
    const { tasks } = this.#deps;
    const task = tasks.get(taskId ?? 0);
    if (!task) return [];
    return [tasks.get(firstOf(task)) ?? [], tasks.sequelsOf(firstOf(task))].flat();
  }

  /** Turns go on during `work`, and may still be told the thing. So each loses it when it ends, then or later. */
  async whileForgetting<T>(groupId: string, fits: Fits, work: () => Promise<T>): Promise<T> {
    const current = { groupId, fits };
    this.#current.add(current);
    try {
      return await work();
    } finally {
      this.#current.delete(current);
      this.#spare(groupId, fits);
    }
  }

  async erase(groupId: string, fits: Fits): Promise<void> {
    const { store, directory, tasks, questions, journal, auditLog, outbox, schedules, sessions } = this.#deps;
    const sparedIds = new Set(this.#spare(groupId, fits).map(({ id }) => id));
    const isOwn = (record: { groupId: string; taskId?: number }): boolean =>
      record.groupId === groupId && !sparedIds.has(record.taskId ?? 0);
    const inRounds = async <Row>(pages: Iterable<Row[]>, erase: (rows: Row[]) => void): Promise<void> => {
      for (const rows of pages) {
        store.unflushed(() => erase(rows));
        await nextLoop();
      }
    };
    await inRounds(journal.pages(), (calls) => auditLog.erase(calls.filter(isOwn), fits));
    await inRounds(questions.pages(), (page) => questions.erase(page.filter(isOwn), fits));
    for (const page of tasks.pages()) {
      // One at a time, since a webhook's body can take megabytes.
      for (const task of page)
        if (task.groupId === groupId && task.endedAt !== undefined && !sparedIds.has(task.id)) {
          store.unflushed(() => this.#eraseTask(task, fits));
          await nextLoop();
        }
      await nextLoop();
    }
    await inRounds(outbox.pages(), (entries) => {
      const own = entries.filter(
        ({ chat, taskId = 0 }) =>
          !sparedIds.has(taskId) && [directory.groupOf(chat)?.id, tasks.get(taskId)?.groupId].includes(groupId),
      );
      outbox.erase(own, fits, { unshownToo: true });
    });
    for (const schedule of schedules.ofGroup(groupId))
      if (!isLive(schedule) && fits([schedule.prompt])) schedules.update(schedule, { prompt: ERASED });
    sessions.dropCopies(
      groupId,
      sessions.ofGroup(groupId).map(({ id }) => id),
    );
  }

  /** To be called when a task ends or its question closes. Says whether its request has had something to lose. */
  finish(taskId: number | undefined): boolean {
    const { store, tasks, questions, transcript, journal, auditLog, outbox, sessions } = this.#deps;
    const task = tasks.get(taskId ?? 0);
    if (!task) return false;
    for (const { groupId, fits } of this.#current) if (groupId === task.groupId) this.#owe(task, fits);
    // Only a request that has gone on from an approval can have forgotten something itself.
    if (task.originId === undefined && !this.#due.has(task.id)) return false;
    const request = this.requestOf(task.id);
    const due = [...(this.#due.get(firstOf(task)) ?? []), ...request.flatMap((each) => this.#forgottenBy(each))];
    if (due.length === 0) return false;
    sessions.dropCopies(task.groupId, [task.sessionId]);
    if (this.#underWay(task.groupId).some(({ id }) => id === task.id)) return true;
    const fits: Fits = (texts) => due.some((each) => each(texts));
    store.transaction(() => {
      for (const each of request) {
        const said = transcript.ofTask(each.id).filter(({ groupId }) => groupId === task.groupId);
        transcript.erase(said.filter((message) => fits(textsOf(message))));
        auditLog.erase(journal.ofTask(each.id), fits);
        questions.erase(questions.ofTask(each.id), fits);
        outbox.erase(outbox.ofTask(each.id), fits, { unshownToo: false });
        this.#eraseTask(each, fits);
      }
    });
    this.#due.delete(firstOf(task));
    return true;
  }

  /** The tasks that are under way, which lose what fits when they end. */
  #spare(groupId: string, fits: Fits): Task[] {
    const spared = this.#underWay(groupId);
    for (const task of spared) this.#owe(task, fits);
    return spared;
  }

  #owe(task: Task, fits: Fits): void {
    this.#due.set(firstOf(task), new Set(this.#due.get(firstOf(task))).add(fits));
  }

  /** Read from the approval, so that it holds across a restart. */
  #forgottenBy({ id, questionId = 0 }: Task): Fits[] {
    const { questions, journal } = this.#deps;
    const { tool, args } = questions.get(questionId)?.call ?? {};
    if (tool !== 'memory_forget' || typeof args?.words !== 'string') return [];
    const ran = journal.ofTask(id).some(({ run, state }) => run === 0 && state !== 'refused');
    return ran ? [fitting(holding(args.words))] : [];
  }

  /** The tasks of the requests that run, wait to, or wait for an answer. */
  #underWay(groupId: string): Task[] {
    const { tasks, questions } = this.#deps;
    const asking = questions.open().filter((question) => question.groupId === groupId);
    const ids = [...tasks.open(groupId).map(({ id }) => id), ...asking.map(({ taskId }) => taskId)];
    return ids.flatMap((id) => this.requestOf(id));
  }

  #eraseTask(task: Task, fits: Fits): void {
    const { tasks, hooks, recalls, sessions } = this.#deps;
    tasks.erase(task, fits);
    hooks.eraseBody(task.id, fits);
    recalls.erase(task.id, fits);
    sessions.eraseLearnt(task.id, fits);
  }
}
