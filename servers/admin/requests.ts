// A request as one story: the task that it began as, and those that went on from its questions.
import { z } from 'zod';
import type { Story } from '../../hub/dashboard/step.ts';
import { idInput, tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { findRequests } from '../../hub/queue/request-search.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import type { Store } from '../../hub/store/store.ts';
import { shownState, summaryOf, type SummaryDeps } from './task-summary.ts';
import { resultBeyond, timelineOf } from './timeline.ts';

export type RequestDeps = SummaryDeps & { store: Store };

export function requestTools(deps: RequestDeps): BuiltinTool[] {
  return [requests(deps), story(deps)];
}

function requests(deps: RequestDeps): BuiltinTool {
  const { store, groups, tasks, questions } = deps;
  const moment = z.iso.datetime({ offset: true }).optional();
  return tool({
    name: 'requests',
    description:
      'Find requests, newest first, each with the turns that went on from it. Give "next" as "before" for more.',
    input: z.object({
      limit: z.int().min(1).max(200).default(20),
      before: idInput.optional(),
      text: z.string().trim().max(200).optional().describe('A part of what was asked or answered'),
      group: z.string().optional(),
      kind: z.enum(['message', 'schedule', 'run', 'event', 'background']).optional(),
      state: z.enum(['waiting', 'running', 'parked', 'done', 'stopped', 'failed']).optional(),
      from: moment,
      to: moment,
    }),
    needs: 'operator',
    effect: 'reads',
    async run({ limit, before, text, group, kind, state, from, to }, { signal }) {
      // A match would tell what somebody has said in private.
      const groupIds = groups.list().flatMap(({ id }) => (groups.isPrivate(id) ? [] : id));
      const filter = {
        limit: limit + 1,
        before,
        groupId: group && (groups.find(group)?.id ?? group),
        kind,
        state,
        endsWith: state === 'parked' ? questions.open().flatMap(({ taskId }) => taskId ?? []) : undefined,
        fromMs: from ? Date.parse(from) : undefined,
        toMs: to ? Date.parse(to) : undefined,
        text: text ? { containing: text, groupIds } : undefined,
      };
      const ids = await findRequests(store, filter, signal);
      const found = ids.slice(0, limit).flatMap((id) => tasks.get(id) ?? []);
      const listed = found.map((task) => summaryOf(task, tasks.sequelsOf(task.id), deps));
      const lines = listed.map(
        (row) => `${row.id}  ${row.created}  ${groups.nameOf(row.group)}  ${row.state}  ${oneLine(row.request, 60)}`,
      );
      const next = ids.length > limit ? listed.at(-1)?.id : undefined;
      return { text: lines.join('\n') || 'No request matches.', data: { requests: listed, next } };
    },
  });
}

function story(deps: RequestDeps): BuiltinTool {
  const { tasks } = deps;
  return tool({
    name: 'story',
    description: 'Give, as data, the traces of all the tasks of the request that a task belongs to.',
    input: z.object({ task: idInput }),
    needs: 'operator',
    effect: 'reads',
    run(input) {
      const named = tasks.get(input.task);
      if (!named) throw new Refusal(`There is no task ${input.task}. Old tasks are pruned.`);
      const own = tasks.get(named.joinedId ?? 0) ?? named;
      const first = tasks.get(own.originId ?? 0) ?? own;
      const sequels = tasks.sequelsOf(first.id);
      const parts = [first, ...sequels].map((task) => {
        const steps = timelineOf(task, deps);
        const result = task.state === 'parked' ? undefined : resultBeyond(steps, task, deps);
        return { id: task.id, state: shownState(task, deps), steps, result };
      });
      const data = { ...summaryOf(first, sequels, deps), parts } satisfies Story;
      return { text: parts.map(({ id, state }) => `task ${id}: ${state}`).join('\n'), data };
    },
  });
}
