// What a schedule's timing would mean, before it is saved.
import { z } from 'zod';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Clock } from '../../hub/runtime/clock.ts';
import { isoInZone, localTime } from '../../hub/runtime/time.ts';
import { nextRun, planTiming } from '../../hub/schedules/recurrence.ts';
import { SCHEDULE_TYPES } from '../../hub/schedules/schedules.ts';
import { timingInWords } from '../../hub/schedules/words.ts';

const SHOWN_RUNS = 3;

export interface TimingDeps {
  clock: Clock;
  timeZone: string;
}

export function timingTool({ clock, timeZone: usual }: TimingDeps): BuiltinTool {
  return tool({
    name: 'timing',
    description: "Say a schedule's timing in words, with its first runs. It saves nothing.",
    input: z.object({
      schedule_type: z.enum(SCHEDULE_TYPES),
      schedule_value: z.string().max(200),
      timezone: z.string().optional(),
    }),
    needs: 'operator',
    effect: 'reads',
    async run({ schedule_type: type, schedule_value: value, timezone }) {
      const timing = planTiming({ type, value, timeZone: timezone || usual }, clock.now());
      const { timeZone } = timing;
      const runs: number[] = [];
      for (let at: number | undefined = timing.nextRunAt; at && runs.length < SHOWN_RUNS; at = nextRun(timing, at, at))
        runs.push(at);
      const words = await timingInWords(timing);
      return {
        text: [words, ...runs.map((at) => localTime(at, timeZone))].join('\n'),
        data: { timing: words, timezone: timeZone, runs: runs.map((at) => isoInZone(at, timeZone)) },
      };
    },
  });
}
