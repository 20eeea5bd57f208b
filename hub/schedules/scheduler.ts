// One timer, set for the next schedule that is due. A run becomes a task in the transaction that moves its schedule on.
import { addressesIn, type Addresses } from '../access/addresses.ts';
import { withoutForgedChanges } from '../access/journal.ts';
import type { Questions } from '../approvals/questions.ts';
import type { Rights } from '../access/rights.ts';
import { defused, type Prompts } from '../config/prompts.ts';
import type { Directory } from '../directory/directory.ts';
import type { Caps } from '../access/caps.ts';
import { isUsedUp, type Budgets } from '../models/budgets.ts';
import type { Messenger } from '../outbound/messenger.ts';
import type { Schedule, Schedules } from './schedules.ts';
import type { Task, Tasks } from '../queue/tasks.ts';
import { IN_HISTORY, type Transcript } from '../queue/transcript.ts';
import { Alarm, MINUTE_MS, SECOND_MS, type Clock } from '../runtime/clock.ts';
import { describeError } from '../runtime/errors.ts';
import type { Log } from '../runtime/log.ts';
import { excerpt, shorten } from '../runtime/text.ts';
import { localTime } from '../runtime/time.ts';
import type { Store } from '../store/store.ts';
import { nextRun } from './recurrence.ts';
import { runnable } from '../access/runnable.ts';
import { lateNote } from '../turns/reply.ts';

const PREVIOUS_RESULT_CHARS = 8000;

const MAX_FAILED_RUNS = 3;
/** How many runs are started before other work gets a turn. */
const BATCH = 100;
/** How long runs that met a cap wait before they try again. */
const DEFER_MS = MINUTE_MS;

interface SchedulerDeps {
  store: Store;
  schedules: Schedules;
  tasks: Tasks;
  transcript: Transcript;
  questions: Questions;
  rights: Rights;
  directory: Directory;
  caps: Caps;
  budgets: Budgets;
  addresses: Addresses;
  messenger: Messenger;
  prompts: Prompts;
  clock: Clock;
  log: Log;
}

export class Scheduler {
  readonly #deps: SchedulerDeps;
  readonly #alarm: Alarm;
  /** Schedules that met a cap. They stay due, so they keep their order and say how late they are. */
  #deferred?: { ids: number[]; untilMs: number };
  readonly #arm = (): void => {
    const times = [this.#deps.schedules.nextDueAt(this.#deferred?.ids), this.#deferred?.untilMs];
    const soonest = Math.min(...times.map((time) => time ?? Infinity));
    this.#alarm.set(soonest === Infinity ? undefined : soonest);
  };

  constructor(deps: SchedulerDeps) {
    this.#deps = deps;
    this.#alarm = new Alarm(deps.clock, () => this.#runDue());
  }

  start(): void {
    const { store, schedules, tasks } = this.#deps;
    schedules.on('changed', this.#arm);
    tasks.on('ended', (task) => task.scheduleId && store.transaction(() => this.#countFailure(task)));
    this.#arm();
  }

  stop(): void {
    this.#deps.schedules.off('changed', this.#arm);
    this.#alarm.set(undefined);
  }

  #countFailure(task: Task): void {
    const { schedules } = this.#deps;
    const schedule = schedules.get(task.scheduleId ?? 0);
    if (schedule?.state !== 'active' || task.state === 'stopped' || task.state === 'parked') return;
    const failures = task.state === 'failed' ? schedule.failures + 1 : 0;
    if (failures !== schedule.failures) schedules.update(schedule, { failures });
    if (failures >= MAX_FAILED_RUNS) this.#pause(schedule, `It has failed ${failures} times in a row.`);
  }

  #runDue(): void {
    const { store, schedules, clock, log } = this.#deps;
    if (this.#deferred && this.#deferred.untilMs <= clock.now()) this.#deferred = undefined;
    try {
      store.transaction(() => {
        for (const schedule of schedules.due(clock.now(), BATCH, this.#deferred?.ids)) this.#run(schedule);
      });
      this.#arm();
    } catch (error) {
      log.error('system', `Schedules cannot be run now: ${describeError(error)}`);
      this.#alarm.set(clock.now() + 5 * SECOND_MS);
    }
  }

  #run(schedule: Schedule): void {
    const { schedules, tasks, clock } = this.#deps;
    const { id } = schedule;
    const dueAt = schedule.nextRunAt ?? clock.now();
    const target = runnable(this.#deps, schedule);
    if ('obstacle' in target) return this.#pause(schedule, target.obstacle);
    const [previous] = tasks.ofSchedule(id, 1);
    // A single run has no later chance, so it queues behind one from before its time was changed.
    if (!previous || schedule.type === 'once' || !this.#stillGoing(previous)) {
      if (!schedule.fixedText && this.#mustWait(schedule)) return this.#defer(schedule);
      this.#start({ ...schedule, chat: target.chat }, target.maker, dueAt, previous);
    }
    const nextRunAt = nextRun(schedule, dueAt, clock.now());
    schedules.update(schedule, { nextRunAt, state: nextRunAt === undefined ? 'finished' : 'active' });
  }

  /** Failing against a budget would pause a recurring schedule for good. A single run fails, so that its maker hears. */
  #mustWait({ groupId, type }: Schedule): boolean {
    const { caps, budgets, directory } = this.#deps;
    if (type !== 'once' && budgets.of(directory.groups.get(groupId)).some(isUsedUp)) return true;
    return Boolean(caps.refuseTask(groupId, { unattended: true }));
  }

  /** Runs never pile up. One that waits for an approval has delivered what it could, and holds up no other. */
  #stillGoing({ id, endedAt }: Task): boolean {
    return endedAt === undefined || this.#deps.questions.open().some(({ taskId, call }) => taskId === id && !call);
  }

  #start(schedule: Schedule, maker: string, dueAt: number, previous: Task | undefined): void {
    const { tasks, transcript, directory, messenger, prompts, clock } = this.#deps;
    const { id, groupId, chat, principal, byEmail, tainted, fixedText, timeZone } = schedule;
    const conversationId =
      schedule.context === 'isolated' && !fixedText
        ? transcript.isolatedConversation(groupId)
        : transcript.conversationOf(directory.groups.named(groupId), chat);
    const run = {
      kind: 'schedule',
      groupId,
      conversationId,
      chat,
      principal,
      byEmail,
      tainted,
      scheduleId: id,
      dueAt,
    } as const;
    if (fixedText) {
      const task = tasks.get(tasks.add(run));
      const message = { text: withoutForgedChanges(schedule.prompt), note: lateNote(dueAt, clock.now(), timeZone) };
      if (schedule.relay) messenger.relay(chat, maker, message, { taskId: task?.id });
      else messenger.send(chat, message, { taskId: task?.id });
      return task && tasks.end(task, 'done', schedule.prompt);
    }
    const result = previous?.result || (previous ? 'nothing' : 'nothing: this is the first run');
    const last = defused(excerpt(result, PREVIOUS_RESULT_CHARS, IN_HISTORY));
    const prompt = prompts.render('scheduled', {
      id,
      due: localTime(dueAt, timeZone),
      previous: last,
      prompt: defused(schedule.prompt),
    });
    // The previous result may hold what that run read outside.
    const labels = { tainted: tainted || previous?.tainted, private: schedule.private || (previous?.private ?? false) };
    tasks.add({ ...run, ...labels, unattended: true, prompt, source: `schedule:${id}`, model: schedule.model });
    // They were given, or approved, when the schedule was made.
    this.#deps.addresses.give(groupId, addressesIn(schedule.prompt, { bare: true }), { echo: tainted });
  }

  #defer({ id }: Schedule): void {
    this.#deferred ??= { ids: [], untilMs: this.#deps.clock.now() + DEFER_MS };
    this.#deferred.ids.push(id);
  }

  #pause(schedule: Schedule, why: string): void {
    const { schedules, directory, messenger } = this.#deps;
    schedules.update(schedule, { state: 'paused', nextRunAt: undefined });
    const maker = directory.people.get(schedule.principal.replace(/^person:/, ''));
    const ownGroup = directory.groupOf(schedule.chat)?.id === schedule.groupId && maker?.groupId === schedule.groupId;
    const chat = (ownGroup ? schedule.chat : maker && directory.homeOf(maker.groupId)) ?? directory.ownerChat();
    const hidden = directory.groups.isPrivate(schedule.groupId) && chat === directory.ownerChat();
    const which = hidden ? `of ${directory.groups.nameOf(schedule.groupId)}` : `("${shorten(schedule.prompt, 60)}")`;
    messenger.send(
      chat,
      {
        note: `Schedule ${schedule.id} ${which} is paused. ${why} Ask me to resume it when that is mended.`,
      },
      { outside: schedule.tainted },
    );
  }
}
