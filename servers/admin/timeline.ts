// One task's story, put together from the records that each module keeps of it.
import { z } from 'zod';
import type { Call, Journal } from '../../hub/access/journal.ts';
import type { Question, Questions } from '../../hub/approvals/questions.ts';
import { plainText } from '../../hub/channels/channel.ts';
import type { Happening, Step } from '../../hub/dashboard/step.ts';
import type { Groups } from '../../hub/directory/groups.ts';
import { KEPT_READING_CHARS, resultText, storedResult } from '../../hub/gateway/results.ts';
import type { Usage } from '../../hub/models/usage.ts';
import type { Outbox } from '../../hub/outbound/outbox.ts';
import type { Recalls } from '../../hub/turns/recalls.ts';
import type { Task, Tasks } from '../../hub/queue/tasks.ts';
import type { Transcript } from '../../hub/queue/transcript.ts';
import type { Secrets } from '../../hub/runtime/log.ts';
import { excerpt } from '../../hub/runtime/text.ts';
import { shownResult, withoutContent } from './privacy.ts';

const madeTask = z.object({ id: z.number() });

export interface TimelineDeps {
  groups: Groups;
  tasks: Tasks;
  transcript: Transcript;
  recalls: Recalls;
  usage: Usage;
  journal: Journal;
  questions: Questions;
  outbox: Outbox;
  secrets: Secrets;
}

export function timelineOf(task: Task, deps: TimelineDeps): Step[] {
  const { groups, tasks, transcript, recalls, usage, journal, questions, outbox, secrets } = deps;
  const step = (at: number, happening: Happening, duration_ms?: number): Step => {
    return { ...happening, offset_ms: Math.max(0, at - task.createdAt), duration_ms };
  };
  const said = transcript.ofTask(task.id).filter(({ role }) => role === 'person');
  const entries = outbox.ofTask(task.id);
  const answered = questions.get(task.questionId ?? 0);
  const asked = entries.flatMap(({ questionId }) => questions.get(questionId ?? 0) ?? []);
  // Steps of the same millisecond keep this order.
  const steps = [
    answered ? [step(task.createdAt, { ...questionStep(answered), asked_in: answered.taskId })] : [],
    task.prompt && !answered
      ? [step(task.createdAt, { kind: 'message', from: task.kind, text: task.prompt, prompt: true })]
      : [],
    said.map(({ at, name, account, text }) => step(at, { kind: 'message', from: name ?? account ?? '', text })),
    recalls.ofTask(task.id).map(({ at, memories }) => step(at, { kind: 'memory', memories })),
    journal.ofTask(task.id).map((call) => {
      const { at, changes, tool, args, state, detail, durationMs } = call;
      // A reading is entered when it ends, a change before it starts.
      const startedAt = changes ? at : at - (durationMs ?? 0);
      const told = { args: secrets.hide(args), detail: detail && secrets.hide(detail) };
      return step(startedAt, { kind: 'tool', tool, state, ...told, ...outputOf(call, deps) }, durationMs);
    }),
    usage.ofTask(task.id).map(({ at, model, status, inputTokens, cachedTokens, outputTokens, cost, durationMs }) => {
      const tokens = { input_tokens: inputTokens, cached_tokens: cachedTokens, output_tokens: outputTokens };
      return step(at, { kind: 'model', model, status, ...tokens, cost }, durationMs);
    }),
    asked.map((each) => step(each.createdAt, { ...questionStep(each), continued_in: tasks.resuming(each.id) })),
    entries
      .filter(({ questionId }) => questionId === undefined)
      .map(({ createdAt, chat, message, state, error }) =>
        step(createdAt, { kind: 'reply', chat, text: secrets.hide(plainText(message)), state, error }),
      ),
  ];
  const ordered = steps.flat().toSorted((a, b) => a.offset_ms - b.offset_ms);
  return groups.isPrivate(task.groupId) ? ordered.map(withoutContent) : ordered;
}

/** An answer that went to a chat is a step. This is any other result. */
export function resultBeyond(steps: Step[], task: Task, { groups }: TimelineDeps): string | undefined {
  return task.state === 'done' && steps.some(({ kind }) => kind === 'reply') ? undefined : shownResult(task, groups);
}

function outputOf(call: Call, { journal, secrets }: TimelineDeps): { result?: string; started?: number } {
  if (call.state !== 'ok' || journal.resultOf(call) === undefined) return {};
  const stored = storedResult(journal, call);
  const text = secrets.hide(resultText(stored));
  return {
    // A reading's result was cut, with a line that says so, when it was stored.
    result: call.changes || call.run === 0 ? excerpt(text, KEPT_READING_CHARS) : text,
    started: call.tool === 'tasks_start' ? madeTask.safeParse(stored.structuredContent).data?.id : undefined,
  };
}

function questionStep({ id, call, text, state, answer, decidedBy }: Question): Happening & { kind: 'question' } {
  const outcome = state === 'answered' ? `${answer} (${decidedBy})` : state;
  return { kind: 'question', id, tool: call?.tool, text, outcome, answer, decided_by: decidedBy };
}
