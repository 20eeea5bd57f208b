// Approvals and agents' questions, as the owner sees and answers them.
import { z } from 'zod';
import { OWNER_PRINCIPAL } from '../../hub/access/caller.ts';
import { hookIdOf } from '../../hub/access/hooks.ts';
import { mayDecide, type Answers } from '../../hub/approvals/answers.ts';
import { labelled, meaningOf, summaryOf, verdictsFor } from '../../hub/approvals/cards.ts';
import type { Question, Questions } from '../../hub/approvals/questions.ts';
import type { ShownQuestion } from '../../hub/dashboard/chat.ts';
import type { Groups } from '../../hub/directory/groups.ts';
import { idInput, tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Tasks } from '../../hub/queue/tasks.ts';
import { isPrivateQuestion } from './privacy.ts';

export interface QuestionDeps {
  groups: Groups;
  tasks: Tasks;
  questions: Questions;
  answers: Answers;
}

export function shownQuestion(
  question: Question,
  { tasks, groups }: Pick<QuestionDeps, 'tasks' | 'groups'>,
): ShownQuestion {
  const { id, groupId, taskId, decider, state, answer, decidedBy, text, choices, call, lasting, expiresAt } = question;
  const { scheduleId, principal } = tasks.get(taskId ?? 0) ?? {};
  const asked = {
    id,
    group: groupId,
    task: taskId,
    requester: principal,
    decider,
    answerable: mayDecide(OWNER_PRINCIPAL, question),
    state,
    answer,
    decided_by: decidedBy,
    text,
    choices,
    always: lasting,
    expires: new Date(expiresAt).toISOString(),
  };
  if (!call) return asked;
  const onlyIn = scheduleId ? 'this schedule' : hookIdOf(principal ?? '') ? 'this hook' : 'this group';
  const answers = verdictsFor(question);
  return {
    ...asked,
    tool: call.tool,
    args: call.args,
    summary: summaryOf(call),
    details: [labelled(call.args), call.details].filter(Boolean).join('\n\n'),
    answers,
    meanings: Object.fromEntries(answers.map((each) => [each, meaningOf(each, call, onlyIn, groups)])),
    reading: call.reading?.map((each) => each.tool),
  };
}

export function questionTools({ groups, tasks, questions, answers }: QuestionDeps): BuiltinTool[] {
  const shown = (found: Question[]): ShownQuestion[] =>
    found.filter((each) => !isPrivateQuestion(each, groups)).map((each) => shownQuestion(each, { tasks, groups }));
  return [
    tool({
      name: 'approvals',
      description: 'List the approvals and questions that wait for an answer.',
      input: z.object({
        closed: z.int().min(0).max(100).default(0).describe('How many closed ones to add to the data, newest first'),
      }),
      needs: 'operator',
      effect: 'reads',
      run({ closed }) {
        const approvals = shown(questions.open());
        const lines = approvals.map(
          ({ id, group, tool: name, details, text }) =>
            `#${id} in ${groups.nameOf(group)}: ${name ? `${name}\n${details}` : text}`,
        );
        const data = { approvals, closed: shown(questions.closed(closed)) };
        return { text: lines.join('\n') || 'Nothing waits for an answer.', data };
      },
    }),
    tool({
      name: 'decide',
      description: 'Answer an approval (yes, task, reading, always, no) or a question.',
      input: z.object({ id: idInput, answer: z.string().trim().min(1) }),
      needs: 'operator',
      effect: 'changes',
      run: ({ id, answer }, { caller }) => ({
        text: `#${id} is answered.`,
        data: { id, task: answers.answer(id, answer, caller) },
      }),
    }),
  ];
}
