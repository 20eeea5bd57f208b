// Reads the cron jobs of Hermes Agent.
import { join } from 'node:path';
import { z } from 'zod';
import type { Environment } from '../../hub/config/reader.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import type { Timing } from '../../hub/schedules/recurrence.ts';
import { anyId, destination, RUNS_CODE, UNDELIVERED, type Home, type Job } from './home.ts';
import { readData } from './source.ts';

const text = z.string().nullish();
const listed = z.array(z.looseObject({ id: anyId, name: text }));
const jobsFile = z.union([z.object({ jobs: listed }).transform(({ jobs }) => jobs), listed]);
const jobEntry = z.object({
  prompt: text,
  skills: z.array(z.string()).nullish(),
  script: text,
  provider: text,
  model: text,
  context_from: z.unknown().optional(),
  schedule: z.discriminatedUnion('kind', [
    z.object({ kind: z.literal('once'), run_at: z.string() }),
    z.object({ kind: z.literal('interval'), minutes: z.number() }),
    z.object({ kind: z.literal('cron'), expr: z.string() }),
  ]),
  repeat: z.object({ times: z.number().nullish() }).nullish(),
  enabled: z.boolean().default(true),
  deliver: z.union([z.string(), z.array(z.string()).transform(String)]).nullish(),
  origin: z.object({ platform: z.string(), chat_id: anyId, thread_id: anyId.nullish() }).nullish(),
});
type Entry = z.infer<typeof jobEntry>;

export function addJobs(home: Home, folder: string, own: Environment, timeZone: string): void {
  for (const written of readData(join(folder, 'cron', 'jobs.json'), JSON.parse, jobsFile) ?? []) {
    const { id } = written;
    const name = written.name || id;
    home.attempt(`The job "${name}"`, () => {
      const job = jobEntry.parse(written);
      if (job.script) throw new Refusal(RUNS_CODE);
      const { to, caveats } = deliveryOf(job, own);
      const times = job.schedule.kind === 'once' ? undefined : job.repeat?.times;
      if (times) caveats.push(`It was to end after ${times} runs, and here would go on.`);
      const model = job.model ? [job.provider, job.model].filter(Boolean).join('/') : undefined;
      if (job.context_from) caveats.push("It is not given other jobs' results here.");
      const prompt = [job.prompt, ...(job.skills ?? []).map((skill) => `(skill: ${skill})`)].filter(Boolean).join(' ');
      const timing = timingOf(job.schedule, timeZone);
      home.jobs.push({ id, name, prompt, timing, to, caveats, model, isolated: true, enabled: job.enabled && !times });
    });
  }
}

export function homeChat(channel: string, own: Environment): string | undefined {
  const prefix = `${channel.toUpperCase()}_HOME`;
  return own[`${prefix}_CHANNEL`] || own[`${prefix}_ROOM`] || own[`${prefix}_ADDRESS`];
}

function timingOf(schedule: Entry['schedule'], timeZone: string): Timing {
  if (schedule.kind === 'once') return { type: 'once', value: schedule.run_at, timeZone };
  if (schedule.kind === 'interval') return { type: 'interval', value: `${schedule.minutes}m`, timeZone };
  // Hermes has the seconds as the sixth field, and the hub as the first.
  return { type: 'cron', value: schedule.expr.replace(/^\s*((?:\S+\s+){5})(\S+)/, '$2 $1'), timeZone };
}

function deliveryOf({ deliver, origin }: Entry, own: Environment): Pick<Job, 'to' | 'caveats'> {
  const [first = 'local', ...more] = deliver?.match(/[^\s,]+/g) ?? [];
  const further = more.length > 0 ? [`It also wrote to ${more.join(', ')}, and a schedule has one chat.`] : [];
  if (first === 'local') return { caveats: more.length > 0 ? further : [UNDELIVERED] };
  const [, channel = '', named] = /^([^:]*)(?::(.*))?$/.exec(first) ?? [];
  if (origin && !named && ['origin', origin.platform].includes(channel)) {
    const topic = origin.platform === 'telegram' && origin.thread_id ? `:${origin.thread_id}` : '';
    const { to, caveats } = destination(origin.platform, origin.chat_id + topic);
    return { to, caveats: [...caveats, ...further] };
  }
  const target = named ?? homeChat(channel, own);
  const { to, caveats } = target ? destination(channel, target) : { caveats: [] };
  return { to, caveats: [...caveats, ...further] };
}
