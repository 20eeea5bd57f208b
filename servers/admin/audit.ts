// The journal as the owner reads it: call by call, and by day and group.
import { z } from 'zod';
import { CALL_STATES, type Journal } from '../../hub/access/journal.ts';
import type { Tokens } from '../../hub/access/tokens.ts';
import { PRIVATE, type Groups } from '../../hub/directory/groups.ts';
import { idInput, tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { totalTokens, type Usage } from '../../hub/models/usage.ts';
import { DAY_MS } from '../../hub/runtime/clock.ts';
import type { Secrets } from '../../hub/runtime/log.ts';
import { counted, oneLine, shorten } from '../../hub/runtime/text.ts';
import { isoInZone, zoneOffsetMs } from '../../hub/runtime/time.ts';

const SHOWN_ARGUMENT_CHARS = 2000;

export interface AuditDeps {
  journal: Journal;
  usage: Usage;
  tokens: Tokens;
  groups: Groups;
  secrets: Secrets;
  timeZone: string;
}

export function auditTools(deps: AuditDeps): BuiltinTool[] {
  return [audit(deps), activity(deps)];
}

function audit({ journal, tokens, groups, secrets, timeZone }: AuditDeps): BuiltinTool {
  return tool({
    name: 'audit',
    description: 'Read the audit log, newest first. Give a result\'s "next" as "before" to read on.',
    input: z.object({
      limit: z.int().min(1).max(200).default(50),
      before: idInput.optional(),
      group: z.string().optional(),
      tool: z.string().optional().describe("A part of the tool's name"),
      state: z.enum(CALL_STATES).optional(),
    }),
    needs: 'operator',
    effect: 'reads',
    run(filter) {
      const { calls: found, next } = journal.page(filter);
      const names = new Map(tokens.list().map(({ id, name }) => [`token:${id}`, `token:${id} (${name})`]));
      const calls = found.map((call) => ({
        id: call.id,
        at: isoInZone(call.at, timeZone),
        group: call.groupId,
        by: names.get(call.principal) ?? call.principal,
        via: call.via,
        task: call.taskId,
        tool: call.tool,
        args: groups.isPrivate(call.groupId) ? PRIVATE : shorten(secrets.hide(call.args), SHOWN_ARGUMENT_CHARS),
        state: call.state,
        detail: call.detail && (groups.isPrivate(call.groupId) ? PRIVATE : secrets.hide(call.detail)),
        duration_ms: call.durationMs,
      }));
      const lines = calls.map((call) =>
        oneLine(`${call.at} ${call.group} ${call.by} ${call.state} ${call.tool} ${call.args}`, 200),
      );
      if (next) lines.push(`Older calls: {"before": ${next}}`);
      return { text: lines.join('\n') || 'No calls.', data: { calls, next } };
    },
  });
}

function activity({ journal, usage, timeZone }: AuditDeps): BuiltinTool {
  const startOf = (utcMidnight: number): number =>
    utcMidnight - zoneOffsetMs(utcMidnight - zoneOffsetMs(utcMidnight, timeZone), timeZone);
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
        const calls = journal.counts(startOf(midnight), startOf(midnight + DAY_MS));
        const groups = [...new Set([...models, ...calls].map(({ groupId }) => groupId))].map((group) => ({
          group,
          tokens: totalTokens(models.filter(({ groupId }) => groupId === group)),
          cost: models.find(({ groupId }) => groupId === group)?.cost ?? 0,
          tool_calls: calls.find(({ groupId }) => groupId === group)?.calls ?? 0,
        }));
        return { day: nameOf(midnight), groups };
      });
      const lines = days.flatMap(({ day, groups }) =>
        groups.map(
          (row) => `${day} ${row.group}: ${counted(row.tokens, 'token')}, ${counted(row.tool_calls, 'tool call')}`,
        ),
      );
      return { text: lines.join('\n') || 'Nothing has happened in these days.', data: { days } };
    },
  });
}
