// What the models have cost. A sum with calls of unknown price in it says so.
import type { Caller } from '../../hub/access/caller.ts';
import type { Hooks } from '../../hub/access/hooks.ts';
import { PLAN_PROVIDER } from '../../hub/config/chatgpt.ts';
import type { Settings } from '../../hub/config/settings.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import type { ToolOutput } from '../../hub/gateway/builtin.ts';
import { budgetName, moneyBudgets, type Budget } from '../../hub/models/budgets.ts';
import { PLAN_USAGE_PAGE } from '../../hub/models/chatgpt.ts';
import { dollars } from '../../hub/models/prices.ts';
import { rounded, totalTokens, type DayUsage, type Usage, type UsageRow } from '../../hub/models/usage.ts';
import { DAY_MS } from '../../hub/runtime/clock.ts';
import { counted, oneLine } from '../../hub/runtime/text.ts';
import type { Schedules } from '../../hub/schedules/schedules.ts';
import type { Turn } from '../../hub/sessions/turn.ts';

/** Of groups, models and sources, the text lists the dearest. The data has them all. */
const MOST_LINES = 10;

export interface UsageDeps {
  settings: Settings;
  directory: Directory;
  usage: Usage;
  schedules: Schedules;
  hooks: Hooks;
}

interface Asked {
  days: number;
  /** Whether it covers every group. */
  all: boolean;
  caller: Caller;
  turn?: Turn;
}

type Part = [name: string, rows: UsageRow[]];

export function usageReport(deps: UsageDeps, asked: Asked): ToolOutput {
  const { settings, directory, usage } = deps;
  const { days, all, caller } = asked;
  const first = new Date(Date.parse(usage.today()) - (days - 1) * DAY_MS).toISOString().slice(0, 10);
  const scope = all ? undefined : caller.groupId;
  const rows = usage.itemized(first, scope);
  const today = rows.filter(({ day }) => day === usage.today());
  const groups = directory.groups.list().filter(({ id }) => all || id === scope);
  const budgets = moneyBudgets(settings.models, usage, groups).filter(({ group }) => all || group);
  const tokenBudget = all ? settings.models.dailyTokenBudget : groups[0]?.dailyTokens;
  const byGroup = split(rows, 'groupId');
  const byModel = split(rows, 'model');
  const bySource = split(rows, 'source').filter(([source]) => source);
  const named = bySource.slice(0, MOST_LINES).map((part): Part => [sourceName(deps, asked, part), part[1]]);
  const [dearest] = named.filter(([, own]) => sum(own, 'cost') > 0);
  const share = dearest ? `, ${dollars(sum(dearest[1], 'cost'))} of it ${dearest[0]}` : '';
  const unpriced = sum(rows, 'unpricedCalls');
  const lines = [
    `Cost ${days === 1 ? 'today' : `in the last ${days} days`}: ${costText(rows)}${share}.`,
    ...(unpriced > 0 ? [`The price of ${counted(unpriced, 'call')} is unknown.`] : []),
    ...(byModel.some(([name]) => name.startsWith(`${PLAN_PROVIDER}/`))
      ? [`Calls on the ChatGPT plan count as $0. Its usage: ${PLAN_USAGE_PAGE}`]
      : []),
    `Today: ${counted(totalTokens(today), 'token')}${tokenBudget ? ` of ${tokenBudget.toLocaleString('en')}` : ''}`,
    ...budgets.map((each) => `The ${budgetName(each)}: ${dollars(each.spent)} of ${dollars(each.limit)}`),
    ...section('By day', [...Map.groupBy(rows, ({ day }) => day)]),
    ...section(
      'By group',
      all ? byGroup.slice(0, MOST_LINES).map(([id, own]) => [directory.groups.nameOf(id), own]) : [],
      byGroup.length,
    ),
    ...section('By model', byModel.slice(0, MOST_LINES), byModel.length),
    ...section('By schedule, hook and memory', named, bySource.length),
  ];
  const data = {
    ...figures(rows),
    today_cost: cost(today),
    today_tokens: totalTokens(today),
    budget: tokenBudget,
    budgets: budgets.map(budgetData),
    days: usage.since(first, scope).map((row) => ({ day: row.day, group: row.groupId, ...figures([row]) })),
    groups: byGroup.map(([group, own]) => ({ group, ...figures(own) })),
    models: byModel.map(([model, own]) => ({ model: model || null, ...figures(own) })),
    sources: bySource.map(([source, own]) => ({ source, ...figures(own) })),
  };
  return { text: lines.join('\n'), data, verbatim: true };
}

const sum = (rows: DayUsage[], field: Exclude<keyof DayUsage, 'day' | 'groupId'>): number =>
  rounded(rows.reduce((total, row) => total + row[field], 0));

/** What the calls with a known price cost, or `null` where 0 would be untrue. */
function cost(rows: DayUsage[]): number | null {
  return sum(rows, 'cost') || (sum(rows, 'unpricedCalls') > 0 ? null : 0);
}

function costText(rows: DayUsage[]): string {
  const known = cost(rows);
  return known === null ? 'unknown' : `${sum(rows, 'unpricedCalls') > 0 ? 'at least ' : ''}${dollars(known)}`;
}

function figures(rows: DayUsage[]): Record<string, number | null> {
  return {
    cost: cost(rows),
    calls: sum(rows, 'calls'),
    unpriced_calls: sum(rows, 'unpricedCalls'),
    input_tokens: sum(rows, 'inputTokens'),
    cached_tokens: sum(rows, 'cachedTokens'),
    output_tokens: sum(rows, 'outputTokens'),
  };
}

function budgetData({ period, group, limit, spent }: Budget): Record<string, unknown> {
  return { period, group: group?.id, limit, spent };
}

/** The dearest first. */
function split(rows: UsageRow[], by: 'groupId' | 'model' | 'source'): Part[] {
  return [...Map.groupBy(rows, (row) => row[by])].toSorted(
    ([, a], [, b]) => sum(b, 'cost') - sum(a, 'cost') || totalTokens(b) - totalTokens(a),
  );
}

function section(title: string, parts: Part[], total = parts.length): string[] {
  if (parts.length === 0) return [];
  const lines = parts.map(([name, rows]) => {
    const [tokens, calls] = [totalTokens(rows), counted(sum(rows, 'calls'), 'call')];
    const used = tokens > 0 ? `${counted(tokens, 'token')} in ${calls}` : calls;
    return `${name || 'not recorded'}: ${costText(rows)} (${used})`;
  });
  return ['', `${title}:`, ...lines, ...(total > parts.length ? [`and ${total - parts.length} more`] : [])];
}

/** What a personal group has set up is named only there. */
function sourceName({ directory, schedules, hooks }: UsageDeps, { caller, turn }: Asked, [source, rows]: Part): string {
  const [kind, id] = source.split(':');
  if (id === undefined) return source;
  const groupId = rows[0]?.groupId ?? '';
  const where = groupId === caller.groupId ? '' : ` in ${directory.groups.nameOf(groupId)}`;
  const found = kind === 'hook' ? hooks.get(Number(id)) : schedules.get(Number(id));
  const hidden = where && (!caller.groupPersonId || directory.groups.isPrivate(groupId));
  if (!found || hidden) return `${kind} ${id}${where}`;
  if (found.tainted) turn?.taint();
  return `${'name' in found ? `hook ${found.name}` : `schedule ${id} ("${oneLine(found.prompt, 40)}")`}${where}`;
}
