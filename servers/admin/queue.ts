// What waits for the owner: open questions, tasks that were set aside, and messages that a platform refused.
import { z } from 'zod';
import type { Questions } from '../../hub/approvals/questions.ts';
import { labelled, summaryOf, verdictsFor } from '../../hub/approvals/cards.ts';
import { plainText } from '../../hub/channels/channel.ts';
import type { Answers } from '../../hub/approvals/answers.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import { PRIVATE } from '../../hub/directory/groups.ts';
import { idInput, tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Outbox } from '../../hub/outbound/outbox.ts';
import type { Tasks } from '../../hub/queue/tasks.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { hideIssued } from '../../hub/runtime/log.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { isPrivateQuestion, shownResult } from './privacy.ts';

const MOST_LISTED = 100;

export interface QueueDeps {
  directory: Directory;
  tasks: Tasks;
  outbox: Outbox;
  questions: Questions;
  answers: Answers;
}

export function queueTools({ directory, tasks, outbox, questions, answers }: QueueDeps): BuiltinTool[] {
  const { groups } = directory;
  const isPrivateSend = ({ chat, taskId }: { chat: string; taskId?: number }): boolean =>
    directory.isPrivateChat(chat) || groups.isPrivate(tasks.get(taskId ?? 0)?.groupId ?? '');
  return [
    tool({
      name: 'approvals',
      description: 'List the approvals and questions that wait for an answer.',
      input: z.object({}),
      needs: 'operator',
      effect: 'reads',
      run() {
        const approvals = questions
          .open()
          .filter((question) => !isPrivateQuestion(question, groups))
          .map(({ id, groupId, taskId, decider, text, choices, call, lasting, expiresAt }) => {
            const expires = new Date(expiresAt).toISOString();
            return {
              id,
              group: groupId,
              task: taskId,
              decider,
              text,
              choices,
              tool: call?.tool,
              args: call?.args,
              summary: call && summaryOf(call),
              details: call && [labelled(call.args), call.details].filter(Boolean).join('\n\n'),
              answers: call && verdictsFor({ lasting, call }),
              reading: call?.reading?.map((each) => each.tool),
              always: lasting,
              expires,
            };
          });
        const lines = approvals.map(
          ({ id, group, tool: name, details, text }) => `#${id} in ${group}: ${name ? `${name}\n${details}` : text}`,
        );
        return { text: lines.join('\n') || 'Nothing waits for an answer.', data: { approvals } };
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
    tool({
      name: 'queue',
      description: 'List open and set-aside tasks, and messages that have not been sent.',
      input: z.object({}),
      needs: 'operator',
      effect: 'reads',
      run() {
        const listed = [...tasks.open(), ...tasks.failed(MOST_LISTED)].map((task) => {
          const { id, kind, groupId, chat, state, createdAt } = task;
          const result = shownResult(task, groups);
          return { id, kind, group: groupId, chat, state, result, created: new Date(createdAt).toISOString() };
        });
        const sends = outbox.unsent(MOST_LISTED).map((entry) => {
          const { id, chat, state, error, message } = entry;
          const text = isPrivateSend(entry) ? PRIVATE : oneLine(hideIssued(plainText(message)), 200);
          return { id, chat, state, error, text };
        });
        const lines = [
          ...listed.map(
            ({ id, group, state, result }) =>
              `task ${id} in ${group}: ${state}${result ? ` - ${oneLine(result, 200)}` : ''}`,
          ),
          ...sends.map(
            ({ id, chat, state, error }) =>
              `send ${id} to ${chat}: ${state}${error ? ` - ${oneLine(error, 200)}` : ''}`,
          ),
        ];
        return { text: lines.join('\n') || 'The queue is empty.', data: { tasks: listed, sends } };
      },
    }),
    tool({
      name: 'retry',
      description: 'Try a set-aside task or a refused send again.',
      input: z.object({ task: idInput.optional(), send: idInput.optional() }),
      needs: 'operator',
      effect: 'changes',
      run(input) {
        const task = tasks.get(input.task ?? 0);
        const entry = outbox.get(input.send ?? 0);
        if (task?.state === 'failed') tasks.requeue(task, 0);
        else if (entry?.state === 'failed') outbox.retry(entry);
        else throw new Refusal('Name a failed task or a failed send. admin_queue lists them.');
        return { text: 'It is queued again.', data: input };
      },
    }),
  ];
}
