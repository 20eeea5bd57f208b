// What the chat is told when a task ends. Pure.
import { withoutForgedChanges } from '../access/journal.ts';
import type { Outgoing } from '../channels/channel.ts';
import type { Task } from '../queue/tasks.ts';
import { MINUTE_MS } from '../runtime/clock.ts';
import { formatDuration, localTime } from '../runtime/time.ts';

/** With this an unattended run says that it has nothing to tell. What follows it is for the next run. */
const NOTHING_TO_SAY = /^[\s*_`"]*NOTHING_TO_SAY/;
const LATE_AFTER_MS = MINUTE_MS;

interface ReplyFacts {
  task: Task;
  /** The agent's final text. */
  answer: string;
  /** Why a background task's answer is only what it had so far. */
  unfinished?: string;
  /** What the turn has already sent to this chat with its tools. */
  alreadySent: string[];
  /** Tools' output that goes out unedited. */
  verbatim: string[];
  changes: string[];
  /** The sources that a schedule's run had to do without. */
  missing: string[];
  timeZone: string;
}

/** `undefined` when there is nothing to send. */
export function replyFor(facts: ReplyFacts): Outgoing | undefined {
  const { task, answer, unfinished, alreadySent, verbatim, changes, missing, timeZone } = facts;
  const repeated = [...alreadySent, ...verbatim].some((sent) => sent.trim() === answer);
  const silent = (task.unattended || task.kind === 'resume') && NOTHING_TO_SAY.test(answer);
  const output = silent ? [] : verbatim;
  const text = repeated || silent ? '' : withoutForgedChanges(answer);
  const spoke = text !== '' || alreadySent.length + output.length > 0;
  const notes = [
    ...output,
    // Somebody waits for a background task, so it never ends in silence.
    task.backgroundId &&
      `Background task ${task.backgroundId} has ended${spoke ? '' : ' with nothing to report'}. ${unfinished ?? ''}`.trim(),
    silent && !spoke && !task.unattended && changes.length === 0 ? 'Done. There is nothing more to tell.' : undefined,
    !spoke && !task.unattended && !silent
      ? 'The model ended its turn without an answer. Ask again if you expected one.'
      : undefined,
    spoke && task.kind === 'schedule' ? lateNote(task.dueAt, task.startedAt ?? task.dueAt, timeZone) : undefined,
    // While a task waits for another attempt, its result holds what broke the last one.
    spoke && task.result ? `The agent had to be started again: ${task.result}.` : undefined,
    ...(spoke ? missing : []),
    ...changes,
  ];
  const note = notes.filter(Boolean).join('\n');
  return text || note ? { text: text || undefined, note: note || undefined } : undefined;
}

export function lateNote(dueAtMs: number, nowMs: number, timeZone: string): string | undefined {
  if (nowMs - dueAtMs <= LATE_AFTER_MS) return undefined;
  return `This is ${formatDuration(nowMs - dueAtMs)} late: it was due on ${localTime(dueAtMs, timeZone)}.`;
}
