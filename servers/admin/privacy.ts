// The owner runs the hub, and sees that others use it: when, with which tools and at what cost. What they say in their
// personal groups stays theirs.
import { OWNER_PRINCIPAL } from '../../hub/access/caller.ts';
import type { Question } from '../../hub/approvals/questions.ts';
import type { Step } from '../../hub/dashboard/step.ts';
import { PRIVATE, type Groups } from '../../hub/directory/groups.ts';
import { withoutProviderWords } from '../../hub/models/failures.ts';
import type { Task } from '../../hub/queue/tasks.ts';

/** The owner reads a question that is theirs to decide, wherever it comes from. */
export function isPrivateQuestion({ groupId, decider }: Question, groups: Groups): boolean {
  return groups.isPrivate(groupId) && decider !== OWNER_PRINCIPAL;
}

/** A failed task's result is the hub's own reason, which the owner needs in order to mend it. */
export function shownResult({ groupId, state, result }: Task, groups: Groups): string | undefined {
  if (!result || !groups.isPrivate(groupId)) return result;
  return state === 'failed' ? withoutProviderWords(result) : PRIVATE;
}

export function withoutContent(step: Step): Step {
  const timing = { offset_ms: step.offset_ms, duration_ms: step.duration_ms };
  switch (step.kind) {
    case 'message':
      return { ...timing, kind: 'message', from: step.from, text: PRIVATE, prompt: step.prompt };
    case 'memory':
      return { ...timing, kind: 'memory', memories: [{ source: 'memory', snippet: PRIVATE }] };
    case 'model':
      return step;
    case 'tool':
      return { ...timing, kind: 'tool', tool: step.tool, args: PRIVATE, state: step.state };
    case 'question': {
      const { id, tool, asked_in, continued_in } = step;
      // An approval's answer is one of a few words. A question's is the person's own.
      const outcome = tool || ['open', 'expired', 'withdrawn'].includes(step.outcome) ? step.outcome : 'answered';
      return { ...timing, kind: 'question', id, tool, text: PRIVATE, outcome, asked_in, continued_in };
    }
    case 'reply':
      return { ...timing, kind: 'reply', chat: step.chat, text: PRIVATE, state: step.state, error: step.error };
  }
}
