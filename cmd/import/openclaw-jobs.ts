// OpenClaw's jobs, from its database or, before 2026.6, from cron/jobs.json.
import { join } from 'node:path';
import JSON5 from 'json5';
import { z } from 'zod';
import { MINUTE_MS } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';

import type { Timing } from '../../hub/schedules/recurrence.ts';
import { jsonColumn } from '../../hub/store/store.ts';
import { anyId, destination, machineZone, RUNS_CODE, UNDELIVERED, type Home, type Job } from './home.ts';
import type { Config } from './openclaw-config.ts';
import { workspaceOf } from './openclaw-workspace.ts';
import { readData, readNote, type Tables } from './source.ts';

const text = z.string().nullish();
const listedJob = z.looseObject({ id: z.string(), name: text });
const jobEntry = z.object({
  enabled: z.boolean().default(true),
  agentId: text,
  declarationKey: text,
  sessionTarget: text,
  sessionKey: text,
  trigger: z.unknown().optional(),
  schedule: z.object({
    kind: z.string(),
    at: text,
    atMs: z.number().optional(),
    everyMs: z.number().optional(),
    expr: text,
    tz: text,
  }),
  payload: z.object({
    kind: z.string(),
    message: text,
    text,
    model: text,
    channel: text,
    to: anyId.nullish(),
    toolsAllow: z.array(z.string()).nullish(),
  }),
  delivery: z.object({ mode: text, channel: text, to: anyId.nullish(), threadId: anyId.nullish() }).nullish(),
});
type Entry = z.infer<typeof jobEntry>;

/** Jobs that OpenClaw sets up for its own upkeep. */
const UPKEEP = /^(memory-core|skill-collection-review):/;

export function addJobs(home: Home, config: Config, rows: Tables): void {
  const stored = rows('cron_jobs', z.object({ jobJson: jsonColumn(listedJob) })).map(({ jobJson }) => jobJson);
  const file = readData(join(config.folder, 'cron', 'jobs.json'), JSON5.parse, z.object({ jobs: z.array(listedJob) }));
  const scratch = rows('cron_job_scratch', z.object({ jobId: z.string(), content: text }));
  let checklist = readNote(home, workspaceOf(config), 'HEARTBEAT.md');

  for (const written of [...stored, ...(file?.jobs ?? [])]) {
    const { id } = written;
    const name = written.name || id;
    home.attempt(`The job "${name}"`, () => {
      const job = jobEntry.parse(written);
      const { kind, message, text: event, model, toolsAllow } = job.payload;
      const notes = scratch.find(({ jobId }) => jobId === id)?.content;
      if (job.agentId && job.agentId !== config.agent.id) throw new Refusal(`It belongs to the agent ${job.agentId}.`);
      if (kind === 'heartbeat') return void (checklist = notes ?? checklist);
      if (UPKEEP.test(job.declarationKey ?? '')) throw new Refusal("It is OpenClaw's own upkeep.");
      if (job.trigger || !['agentTurn', 'systemEvent'].includes(kind)) throw new Refusal(RUNS_CODE);
      const { to, caveats } = deliveryOf(job);
      const limited = toolsAllow?.includes('*') === false;

      if (limited) caveats.push("It had only some tools, and here would have all of its group's.");
      const prompt = [message ?? event, notes].filter(Boolean).join('\n\n');
      const enabled = job.enabled && config.data.cron.enabled && !limited;
      home.jobs.push({
        id,
        name,
        prompt,
        timing: timingOf(job),
        to,
        caveats,
        model: model ?? undefined,
        isolated: job.sessionTarget === 'isolated',
        enabled,
      });
    });
  }
  if (checklist) addHeartbeat(home, config, checklist);
}

/** OpenClaw skips a heartbeat whose checklist has only headings, comments and empty items. */
function addHeartbeat(home: Home, { agent }: Config, checklist: string): void {
  if (!/[\p{L}\d]/u.test(checklist.replace(/<!--.*?-->/gs, '').replace(/^\s*(#|```).*/gm, ''))) return;
  const { every = '30m', target = '', to, prompt, activeHours } = agent.heartbeat ?? {};
  const off = /^0\D*$/.test(every);
  const { to: chat, caveats } = to ? destination(target, to) : { caveats: target === 'none' ? [UNDELIVERED] : [] };
  if (activeHours) caveats.push('It kept to certain hours, and here would run round the clock.');
  home.jobs.push({
    id: 'heartbeat',
    name: 'Heartbeat',
    prompt: [prompt, checklist].filter(Boolean).join('\n\n'),
    timing: { type: 'interval', value: off ? '30m' : every.replace(/^\d+$/, '$&m'), timeZone: machineZone() },
    to: chat,
    caveats,
    isolated: false,
    enabled: !off && !activeHours,
  });
}

function timingOf({ schedule: { kind, at, atMs, everyMs, expr, tz } }: Entry): Timing {
  if (kind === 'cron' && expr) return { type: 'cron', value: expr, timeZone: tz || machineZone() };
  if (kind === 'every' && everyMs)
    return {
      type: 'interval',
      value: everyMs % MINUTE_MS === 0 ? `${everyMs / MINUTE_MS}m` : `${everyMs}ms`,
      timeZone: machineZone(),
    };
  const moment = at ?? (atMs && new Date(atMs).toISOString());
  if (kind !== 'at' || !moment) throw new Refusal(`It is started by "${kind}", and a schedule here by the clock.`);
  // To OpenClaw, a time without an offset is in UTC.
  return { type: 'once', value: moment.replace(/T[\d:.]+$/, '$&Z'), timeZone: machineZone() };
}

function deliveryOf({ delivery, payload, sessionKey, sessionTarget }: Entry): Pick<Job, 'to' | 'caveats'> {
  if (delivery?.mode === 'webhook') return { caveats: ['It posted to a webhook, and here answers in a chat.'] };
  if (delivery?.mode === 'none' && sessionTarget !== 'main') return { caveats: [UNDELIVERED] };
  const { channel, to } = delivery ?? payload;
  if (to) {
    const named = channel && channel !== 'last' ? channel : (/^([a-z]+):/.exec(to)?.[1] ?? 'its last channel');
    return destination(
      named,
      named === 'telegram' && delivery?.threadId && !/\d:/.test(to) ? `${to}:${delivery.threadId}` : to,
    );
  }
  // Without a target, it answered in the chat in which it was made.
  const [, madeOn, madeIn] =
    /^agent:[^:]+:(\w+):(?:[^:]+:)?(?:direct|dm|group|channel):(.+)$/.exec(sessionKey ?? '') ?? [];
  return madeOn && madeIn ? destination(madeOn, madeIn) : { caveats: [] };
}
