// Schedules as people and programs are shown them.
import type { ToolOutput } from '../../hub/gateway/builtin.ts';
import type { Schedule } from '../../hub/schedules/schedules.ts';
import { briefTiming } from '../../hub/schedules/words.ts';
import type { Task } from '../../hub/queue/tasks.ts';
import { oneLine, shorten } from '../../hub/runtime/text.ts';
import { formatDuration, isoInZone, localTime } from '../../hub/runtime/time.ts';

function scheduleData(schedule: Schedule): Record<string, unknown> {
  return {
    id: schedule.id,
    next_run: schedule.nextRunAt === undefined ? null : isoInZone(schedule.nextRunAt, schedule.timeZone),
    state: schedule.state,
    prompt: schedule.prompt,
    fixed_text: schedule.fixedText,
    schedule_type: schedule.type,
    schedule_value: schedule.value,
    timezone: schedule.timeZone,
    context_mode: schedule.context,
    model: schedule.model,
    group: schedule.groupId,
    to: schedule.relay ? schedule.groupId : schedule.chat,
  };
}

const onModel = ({ model }: Schedule): string => (model ? `, on ${model}` : '');

/** Confirms a change, with the next run in words and local time. */
export async function confirmation(schedule: Schedule, nowMs: number): Promise<ToolOutput> {
  const { id, state, nextRunAt, timeZone } = schedule;
  const next =
    nextRunAt === undefined
      ? ''
      : ` Next run: ${localTime(nextRunAt, timeZone)}, in ${formatDuration(nextRunAt - nowMs)}.`;
  const signed = schedule.relay ? " Its text is sent as it is, under its maker's name." : '';
  return {
    text: `Schedule ${id} (${await briefTiming(schedule)}${onModel(schedule)}) is ${state}.${next}${signed}`,
    data: scheduleData(schedule),
  };
}

/** `elsewhere` names a group that is not the reader's, and `details` is further data for each entry. */
export async function listing(
  entries: { schedule: Schedule; runs: Task[] }[],
  elsewhere: (groupId: string) => string,
  details: object[],
): Promise<ToolOutput> {
  const timings = await Promise.all(entries.map(({ schedule }) => briefTiming(schedule)));
  const lines = entries.flatMap(({ schedule, runs: [last] }, at) => {
    const { id, state, nextRunAt, timeZone, groupId, prompt } = schedule;
    const when = nextRunAt === undefined ? state : `next ${localTime(nextRunAt, timeZone)}`;
    const line = `${id}. ${oneLine(prompt, 120)} - ${timings[at]}${onModel(schedule)}, ${when}${elsewhere(groupId)}`;
    return last
      ? [line, `   last run ${localTime(last.dueAt, timeZone)}, ${last.state}: ${oneLine(last.result ?? '', 120)}`]
      : [line];
  });
  const tasks = entries.map(({ schedule, runs }, at) => ({
    ...scheduleData(schedule),
    ...details[at],
    last_runs: runs.map(({ id, dueAt, state, result }) => ({
      task: id,
      at: isoInZone(dueAt, schedule.timeZone),
      state,
      result: result && shorten(result, 1000),
    })),
  }));
  return { text: lines.join('\n') || 'Nothing is scheduled.', data: { tasks } };
}
