// `/metrics` in Prometheus's text format, for a token that may use `status_overview`. It covers the groups that
// this tool shows to that token.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { z } from 'zod';
import type { Journal } from '../access/journal.ts';
import type { Rights } from '../access/rights.ts';
import type { Tokens } from '../access/tokens.ts';
import type { Gateway } from '../gateway/gateway.ts';
import { textOf } from '../gateway/upstream.ts';
import type { DayUsage, Usage } from '../models/usage.ts';
import { SECOND_MS } from '../runtime/clock.ts';
import { bearerToken, HttpError } from '../runtime/http.ts';
import type { GroupTally } from './task-tally.ts';

const healths = z.array(z.object({ name: z.string(), state: z.string() })).default([]);
const overviewSchema = z.object({
  version: z.string(),
  uptime_ms: z.number(),
  channels: healths,
  agents: healths,
  servers: healths,
  queue: z.record(z.string(), z.number().optional()),
});

interface MetricDeps {
  tokens: Tokens;
  rights: Rights;
  gateway: Gateway;
  usage: Usage;
  journal: Journal;
  tally: ReadonlyMap<string, GroupTally>;
}

type Sample = [labels: Record<string, string>, value: number | undefined, suffix?: string];

export async function serveMetrics(
  { tokens, rights, gateway, usage, journal, tally }: MetricDeps,
  request: IncomingMessage,
  response: ServerResponse,
): Promise<void> {
  const bearer = tokens.identify(bearerToken(request));
  const caller = bearer && bearer.kind !== 'agent' ? rights.ofBearer(bearer) : undefined;
  if (!caller) throw new HttpError(401, 'Send a token that may use status_overview as "Authorization: Bearer".');
  const result = await gateway.call({ caller, tool: 'status_overview', args: {}, routine: true });
  if (result.isError) throw new HttpError(403, textOf(result));
  const shown = (groupId: string): boolean => caller.admin || groupId === caller.groupId;
  const calls = journal.counts(0, Number.MAX_SAFE_INTEGER).filter(({ groupId }) => shown(groupId));
  const lines = [
    ...stateMetrics(overviewSchema.parse(result.structuredContent)),
    ...taskMetrics([...tally].filter(([groupId]) => shown(groupId))),
    ...modelMetrics(usage.since('').filter(({ groupId }) => shown(groupId))),
    ...family(
      'hubbub_tool_calls_total counter Calls that reached the gateway.',
      calls.map((row) => [{ group: row.groupId }, row.calls]),
    ),
    ...family(
      'hubbub_tool_calls_refused_total counter Calls that the gateway refused.',
      calls.map((row) => [{ group: row.groupId }, row.refused]),
    ),
    ...family('process_resident_memory_bytes gauge Resident memory of the hub.', [[{}, process.memoryUsage.rss()]]),
  ];
  response.writeHead(200, { 'content-type': 'text/plain; version=0.0.4; charset=utf-8', 'cache-control': 'no-store' });
  response.end(`${lines.join('\n')}\n`);
}

function stateMetrics({ version, uptime_ms, queue, ...deps }: z.infer<typeof overviewSchema>): string[] {
  const up = Object.entries(deps).flatMap(([kind, list]) =>
    list.map(({ name, state }): Sample => [{ kind, name }, Number(state === 'ok')]),
  );
  return [
    ...family('hubbub_info gauge The version that is running.', [[{ version }, 1]]),
    ...family('hubbub_uptime_seconds gauge Time since the hub started.', [[{}, uptime_ms / SECOND_MS]]),
    ...family('hubbub_healthy gauge 1 when a channel, agent or server is ok.', up),
    ...family(
      'hubbub_queue_tasks gauge Tasks in the queue.',
      ['running', 'waiting', 'set_aside'].map((state) => [{ state }, queue[state]]),
    ),
    ...family('hubbub_queue_oldest_seconds gauge Age of the oldest waiting task.', [
      [{}, (queue.oldest_waiting_ms ?? 0) / SECOND_MS],
    ]),
    ...family('hubbub_outbox_messages gauge Messages that have not been sent.', [
      [{ state: 'waiting' }, queue.unsent],
      [{ state: 'failed' }, queue.failed_sends],
    ]),
    ...family('hubbub_open_questions gauge Approvals and questions that wait.', [[{}, queue.open_questions]]),
  ];
}

function taskMetrics(groups: [string, GroupTally][]): string[] {
  const durations = groups.flatMap(([group, { within, seconds }]): Sample[] => [
    ...[...within].map(([bound, count]): Sample => [
      { group, le: bound === Infinity ? '+Inf' : String(bound) },
      count,
      '_bucket',
    ]),
    [{ group }, seconds, '_sum'],
    [{ group }, within.get(Infinity), '_count'],
  ]);
  return [
    ...family(
      'hubbub_tasks_total counter Tasks that have ended since the hub started.',
      groups.flatMap(([group, { ends }]) =>
        Object.entries(ends).map(([state, count]): Sample => [{ group, state }, count]),
      ),
    ),
    ...family('hubbub_task_duration_seconds histogram Time from when a task was due to its end.', durations),
  ];
}

function modelMetrics(days: DayUsage[]): string[] {
  const groups = [...Map.groupBy(days, ({ groupId }) => groupId)];
  const total = (rows: DayUsage[], field: 'calls' | `${'input' | 'cached' | 'output'}Tokens`): number =>
    rows.reduce((sum, row) => sum + row[field], 0);
  return [
    ...family(
      'hubbub_model_calls_total counter Requests to model providers.',
      groups.map(([group, rows]) => [{ group }, total(rows, 'calls')]),
    ),
    ...family(
      'hubbub_model_tokens_total counter Model tokens. Cached tokens are a part of the input.',
      groups.flatMap(([group, rows]) =>
        (['input', 'cached', 'output'] as const).map((kind): Sample => [{ group, kind }, total(rows, `${kind}Tokens`)]),
      ),
    ),
  ];
}

/** `heading` is the metric's name, its type and its help. */
function family(heading: string, samples: Sample[]): string[] {
  const [name, type, ...help] = heading.split(' ');
  const quoted = (text: string): string => `"${text.replace(/[\\"]/g, '\\$&').replace(/\n/g, '\\n')}"`;
  const lines = samples.map(([labels, value = 0, suffix = '']) => {
    const pairs = Object.entries(labels).map(([label, text]) => `${label}=${quoted(text)}`);
    return `${name}${suffix}${pairs.length > 0 ? `{${pairs.join(',')}}` : ''} ${value}`;
  });
  return [`# HELP ${name} ${help.join(' ')}`, `# TYPE ${name} ${type}`, ...lines];
}
