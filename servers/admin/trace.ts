// Turns after the fact: the newest of them, and one told step by step.
import { z } from 'zod';
import type { Step } from '../../hub/dashboard/step.ts';
import { idInput, tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { SECOND_MS } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { counted, oneLine } from '../../hub/runtime/text.ts';
import { formatDuration } from '../../hub/runtime/time.ts';
import { summaryOf, type SummaryDeps } from './task-summary.ts';
import { resultBeyond, timelineOf } from './timeline.ts';

const LINE_CHARS = 400;

export function traceTools(deps: SummaryDeps): BuiltinTool[] {
  return [turns(deps), trace(deps)];
}

function turns(deps: SummaryDeps): BuiltinTool {
  return tool({
    name: 'turns',
    description: 'List the newest tasks, with what each was asked.',
    input: z.object({ limit: z.int().min(1).max(200).default(20), before: idInput.optional() }),
    needs: 'operator',
    effect: 'reads',
    run({ limit, before }) {
      const found = deps.tasks.newest(limit + 1, before);
      const listed = found.slice(0, limit).map((task) => summaryOf(task, [], deps));
      const lines = listed.map(
        ({ id, created, group, state, request }) =>
          `${id}  ${created}  ${deps.groups.nameOf(group)}  ${state}  ${oneLine(request, 60)}`,
      );
      const next = found.length > limit ? listed.at(-1)?.id : undefined;
      return { text: lines.join('\n') || 'No task has run yet.', data: { turns: listed, next } };
    },
  });
}

function trace(deps: SummaryDeps): BuiltinTool {
  return tool({
    name: 'trace',
    description: 'Tell one task: message, recalled memories, model calls, tool calls, approvals and reply.',
    input: z.object({ task: idInput }),
    needs: 'operator',
    effect: 'reads',
    run(input) {
      const task = deps.tasks.get(input.task);
      if (!task) throw new Refusal(`There is no task ${input.task}. "hubbub trace" lists the newest.`);
      const summary = summaryOf(task, [], deps);
      const steps = timelineOf(task, deps);
      const count = (kind: Step['kind']): number => steps.filter((step) => step.kind === kind).length;
      const result = resultBeyond(steps, task, deps);
      const totals = [
        summary.duration_ms === undefined
          ? summary.state
          : `${summary.state} after ${formatDuration(summary.duration_ms)}`,
        task.runs > 1 && counted(task.runs, 'attempt'),
        counted(count('model'), 'model call'),
        counted(count('tool'), 'tool call'),
        counted(summary.tokens, 'token'),
        task.tainted && 'read outside data',
      ];
      const lines = [
        `Task ${task.id}: ${task.kind} in ${deps.groups.nameOf(task.groupId)}, by ${task.principal} in ${task.chat}, ${summary.created}`,
        ...steps.flatMap(stepLines),
        totals.filter(Boolean).join(', '),
        ...(result ? [oneLine(result, LINE_CHARS)] : []),
      ];
      return { text: lines.join('\n'), data: { ...summary, result, steps } };
    },
  });
}

/** Each text is kept to one line, so that nobody's words can pose as a step. */
function stepLines(step: Step): string[] {
  const time = `+${(step.offset_ms / SECOND_MS).toFixed(2)}s`.padStart(9);
  const label = step.kind === 'question' && step.tool ? 'approval' : step.kind;
  const took = step.duration_ms === undefined ? '' : ` (${formatDuration(step.duration_ms)})`;
  return describe(step).map((text) => `${time}  ${label.padEnd(8)}  ${oneLine(text, LINE_CHARS)}${took}`);
}

function describe(step: Step): string[] {
  switch (step.kind) {
    case 'message':
      return [`${step.from}: ${step.text}`];
    case 'memory':
      return step.memories.map(({ source, snippet }) => `${source}: ${snippet ?? 'pinned'}`);
    case 'model': {
      const failure = step.status === 0 ? 'not reached' : step.status >= 400 && `failed with ${step.status}`;
      const tokens = `${step.input_tokens} tokens in (${step.cached_tokens} cached), ${step.output_tokens} out`;
      return [`${step.model}: ${failure || tokens}`];
    }
    case 'tool':
      return [`${step.tool} ${oneLine(step.args, 160)}: ${step.state}${step.detail ? ` - ${step.detail}` : ''}`];
    case 'question': {
      const link = step.asked_in
        ? `, asked in task ${step.asked_in}`
        : step.continued_in && `, continued in task ${step.continued_in}`;
      return [`#${step.id} ${step.tool ?? oneLine(step.text, 160)}: ${step.outcome}${link || ''}`];
    }
    case 'reply':
      return [`to ${step.chat}, ${step.state}${step.error ? ` (${step.error})` : ''}: ${step.text}`];
  }
}
