// The journal as the owner reads it: call by call, and by day and group.
import { z } from 'zod';
import type { AuditLog } from '../../hub/access/audit-log.ts';
import { CALL_STATES, type Journal } from '../../hub/access/journal.ts';
import { describePrincipal, principalNames } from '../../hub/access/names.ts';
import type { Groups } from '../../hub/directory/groups.ts';
import { idInput, tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { totalTokens, type Usage } from '../../hub/models/usage.ts';
import { DAY_MS } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { counted, oneLine, shorten } from '../../hub/runtime/text.ts';
import { isoInZone, zoneOffsetMs } from '../../hub/runtime/time.ts';
import type { Store } from '../../hub/store/store.ts';

const SHOWN_ARGUMENT_CHARS = 2000;

export interface AuditDeps {
  journal: Journal;
  usage: Usage;
  auditLog: AuditLog;
  groups: Groups;
  store: Store;
  timeZone: string;
}

export function auditTools(deps: AuditDeps): BuiltinTool[] {
  return [audit(deps), activity(deps)];
}

const day = z.iso.date('write it like 2027-03-01');

/** When the zone's day begins that has the date of this midnight in UTC. */
function startOf(utcMidnight: number, timeZone: string): number {
  return utcMidnight - zoneOffsetMs(utcMidnight - zoneOffsetMs(utcMidnight, timeZone), timeZone);
}

function audit({ auditLog, store, groups, timeZone }: AuditDeps): BuiltinTool {
  return tool({
    name: 'audit',
    description: 'Read the audit log, newest first. Give a result\'s "next" as "before" to read on.',
    input: z.object({
      limit: z.int().min(1).max(200).default(50),
      before: idInput.optional(),
      group: z.string().optional(),
      tool: z.string().optional().describe("A part of the tool's name"),
      state: z.enum(CALL_STATES).optional(),
      caller: z.string().trim().optional().describe('The name of a person, a token or a hook, or a principal'),
      from: day.optional().describe("The first day, in the hub's time zone"),
      to: day.optional().describe('The last day'),
      text: z.string().trim().max(200).optional().describe('Words, or their starts, in the tool, arguments or error'),
    }),
    needs: 'operator',
    effect: 'reads',
    async run({ limit, before, group, tool: part, state, caller, from, to, text }) {
      if (from && to && from > to) throw new Refusal('The first day is after the last. Swap them.');
      const known = principalNames(store);
      const filter = {
        group: group ? (groups.find(group)?.id ?? group) : undefined,
        principals: caller ? principalsCalled(caller, known) : undefined,
        tool: part || undefined,
        state,
        fromMs: from ? startOf(Date.parse(from), timeZone) : undefined,
        toMs: to ? startOf(Date.parse(to) + DAY_MS, timeZone) : undefined,
        text: text || undefined,
      };
      const { calls: found, next } = await auditLog.page(filter, { limit, before });
      const names = new Map(known.map((each) => [each.id, describePrincipal(each)]));
      const calls = found.map((call) => ({
        id: call.id,
        at: isoInZone(call.at, timeZone),
        group: call.groupId,
        by: call.principal,
        by_name: names.get(call.principal) ?? call.principal,
        via: call.via,
        task: call.taskId,
        tool: call.tool,
        args: shorten(call.args, SHOWN_ARGUMENT_CHARS),
        state: call.state,
        detail: call.detail,
        duration_ms: call.durationMs,
      }));
      const lines = calls.map((call) =>
        oneLine(`${call.at} ${groups.nameOf(call.group)} ${call.by_name} ${call.state} ${call.tool} ${call.args}`, 200),
      );
      if (next) lines.push(`Older calls: {"before": ${next}}`);
      return { text: lines.join('\n') || 'No calls.', data: { calls, next, timezone: timeZone } };
    },
  });
}

/** A name may have been a revoked token's too. */
function principalsCalled(caller: string, known: { id: string; name: string }[]): string[] {
  if (/^(person|account|token|hook|server):/.test(caller)) return [caller];
  const named = known.filter(({ name }) => name.toLowerCase() === caller.toLowerCase());
  if (named.length === 0) throw new Refusal(`No person, token or hook is or was called ${oneLine(caller, 100)}.`);
  return named.map(({ id }) => id);
}

function activity({ journal, usage, groups: known, timeZone }: AuditDeps): BuiltinTool {
  return tool({
    name: 'activity',
    description: 'Model tokens, their cost and tool calls, by day and group.',
    input: z.object({ days: z.int().min(1).max(92).default(14) }),
    needs: 'operator',
    effect: 'reads',
    run({ days: count }) {
      const first = Date.parse(usage.today()) - (count - 1) * DAY_MS;
      const nameOf = (utcMidnight: number): string => new Date(utcMidnight).toISOString().slice(0, 10);
      const used = Map.groupBy(usage.since(nameOf(first)), ({ day }) => day);
      const days = Array.from({ length: count }, (_, index) => {
        const midnight = first + index * DAY_MS;
        const models = used.get(nameOf(midnight)) ?? [];
        const calls = journal.counts(startOf(midnight, timeZone), startOf(midnight + DAY_MS, timeZone));
        const groups = [...new Set([...models, ...calls].map(({ groupId }) => groupId))].map((group) => ({
          group,
          tokens: totalTokens(models.filter(({ groupId }) => groupId === group)),
          cost: models.find(({ groupId }) => groupId === group)?.cost ?? 0,
          unpriced_calls: models.find(({ groupId }) => groupId === group)?.unpricedCalls ?? 0,
          tool_calls: calls.find(({ groupId }) => groupId === group)?.calls ?? 0,
        }));
        return { day: nameOf(midnight), groups };
      });
      const lines = days.flatMap(({ day, groups }) =>
        groups.map(
          (row) =>
            `${day} ${known.nameOf(row.group)}: ${counted(row.tokens, 'token')}, ${counted(row.tool_calls, 'tool call')}`,
        ),
      );
      return { text: lines.join('\n') || 'Nothing has happened in these days.', data: { days } };
    },
  });
}
