// What waits for the owner: tasks that were set aside, and messages that a platform refused.
import { z } from 'zod';
import { plainText } from '../../hub/channels/channel.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import { PRIVATE } from '../../hub/directory/groups.ts';
import { idInput, tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Outbox } from '../../hub/outbound/outbox.ts';
import type { Tasks } from '../../hub/queue/tasks.ts';
import type { Transcript } from '../../hub/queue/transcript.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { hideIssued } from '../../hub/runtime/log.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { shownResult } from './privacy.ts';
import { requestOf } from './task-summary.ts';

const MOST_LISTED = 100;

export interface QueueDeps {
  directory: Directory;
  tasks: Tasks;
  outbox: Outbox;
  transcript: Transcript;
}

export function queueTools({ directory, tasks, outbox, transcript }: QueueDeps): BuiltinTool[] {
  const { groups } = directory;
  const isPrivateSend = ({ chat, taskId }: { chat: string; taskId?: number }): boolean =>
    directory.isPrivateChat(chat) || groups.isPrivate(tasks.get(taskId ?? 0)?.groupId ?? '');
  return [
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
          const request = requestOf(tasks.get(task.originId ?? 0) ?? task, { groups, transcript });
          return { id, kind, group: groupId, chat, state, request, result, created: new Date(createdAt).toISOString() };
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
    tool({
      name: 'dismiss',
      description: 'Take a failed task off the list of those set aside. It keeps its trace, and can still be retried.',
      input: z.object({ task: idInput }),
      needs: 'operator',
      effect: 'changes',
      run(input) {
        const task = tasks.get(input.task);
        if (task?.state !== 'failed') throw new Refusal(`Task ${input.task} is not set aside. admin_queue lists them.`);
        tasks.dismiss(task);
        return { text: `Task ${task.id} is dismissed.`, data: input };
      },
    }),
  ];
}
