// Counts the tasks that have ended since the hub started. Their rows are pruned, so rows cannot make a counter.
import type { Tasks } from '../queue/tasks.ts';
import { SECOND_MS } from '../runtime/clock.ts';

const BOUNDS_SECONDS = [1, 2.5, 5, 10, 30, 60, 120, 300, 900, Infinity];

export interface GroupTally {
  ends: Record<string, number>;
  /** From being due to ending, in all. */
  seconds: number;
  /** How many took no longer than each bound. */
  within: Map<number, number>;
}

/** Returns a tally by group that stays current. */
export function tallyTasks(tasks: Tasks): ReadonlyMap<string, GroupTally> {
  const groups = new Map<string, GroupTally>();
  tasks.on('ended', ({ groupId, state, dueAt, endedAt = dueAt }) => {
    if (state === 'joined') return;
    const tally: GroupTally = groups.get(groupId) ?? {
      ends: { done: 0, parked: 0, stopped: 0, failed: 0 },
      seconds: 0,
      within: new Map(BOUNDS_SECONDS.map((bound) => [bound, 0])),
    };
    groups.set(groupId, tally);
    const seconds = Math.max(0, endedAt - dueAt) / SECOND_MS;
    tally.ends[state] = (tally.ends[state] ?? 0) + 1;
    tally.seconds += seconds;
    for (const [bound, count] of tally.within) if (seconds <= bound) tally.within.set(bound, count + 1);
  });
  return groups;
}
