// A task in a few figures, for the listings and at the head of a trace.
import type { TaskSummary } from '../../hub/dashboard/step.ts';
import { PRIVATE } from '../../hub/directory/groups.ts';
import { rounded, totalTokens } from '../../hub/models/usage.ts';
import type { Task } from '../../hub/queue/tasks.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { isoInZone } from '../../hub/runtime/time.ts';
import type { TimelineDeps } from './timeline.ts';

export type SummaryDeps = TimelineDeps & { timeZone: string };

/** A task is shown as parked only while its question is open. After that it shows how the question ended. */
export function shownState({ id, state, dismissed }: Task, { questions }: SummaryDeps): string {
  if (state === 'failed' && dismissed) return 'dismissed';
  const question = state === 'parked' ? questions.ofTask(id).at(-1) : undefined;
  if (!question || question.state === 'open') return state;
  return question.call && question.answer === 'no' ? 'declined' : question.state;
}

export function requestOf(task: Task, { groups, transcript }: Pick<SummaryDeps, 'groups' | 'transcript'>): string {
  if (task.questionId) return `After the answer to #${task.questionId}`;
  if (groups.isPrivate(task.groupId)) return PRIVATE;
  return oneLine(transcript.ofTask(task.id).find(({ role }) => role === 'person')?.text ?? task.prompt ?? '', 200);
}

/** Of one task, or of one with its sequels: then the state is the last one's, and the figures are sums. */
export function summaryOf(first: Task, sequels: Task[], deps: SummaryDeps): TaskSummary {
  const { usage, timeZone } = deps;
  const { id, kind, groupId, chat, principal, createdAt } = first;
  const all = [first, ...sequels];
  const last = sequels.at(-1) ?? first;
  const calls = all.flatMap((task) => usage.ofTask(task.id));
  const tookMs = all.reduce((total, task) => total + (task.endedAt ?? task.createdAt) - task.createdAt, 0);
  return {
    id,
    kind,
    group: groupId,
    chat,
    by: principal,
    state: shownState(last, deps),
    attempts: last.runs,
    outside_data: all.some(({ tainted }) => tainted),
    request: requestOf(first, deps),
    created: isoInZone(createdAt, timeZone),
    duration_ms: last.endedAt === undefined ? undefined : tookMs,
    tokens: totalTokens(calls),
    cost: rounded(calls.reduce((total, { cost = 0 }) => total + cost, 0)),
    unpriced_calls: calls.filter((call) => call.cost === undefined && call.status === 200).length,
  };
}
