// What waits for the owner: tasks that were set aside, and messages that a platform refused.
import { z } from 'zod';
import { plainText } from '../../hub/channels/channel.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import { PRIVATE } from '../../hub/directory/groups.ts';
import { idInput, tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Outbox, OutboxEntry } from '../../hub/outbound/outbox.ts';
import type { Tasks } from '../../hub/queue/tasks.ts';
import { ERASED, type Transcript } from '../../hub/queue/transcript.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { hideIssued } from '../../hub/runtime/log.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { shownResult } from './privacy.ts';
import { requestOf } from './task-summary.ts';

const MOST_LISTED = 100;
const NAME_ONE = 'Name a failed task or a failed send. admin_queue lists them.';
const taskOrSend = z.object({ task: idInput.optional(), send: idInput.optional() });

export interface QueueDeps {
  directory: Directory;
  tasks: Tasks;
  outbox: Outbox;
  transcript: Transcript;
}

export function queueTools({ directory, tasks, outbox, transcript }: QueueDeps): BuiltinTool[] {
  const { groups } = directory;
  // A chat of no group may be that of a person who has been removed.
  const isPrivateSend = ({ chat, taskId }: OutboxEntry): boolean =>
    !directory.groupOf(chat) ||
    directory.isPrivateChat(chat) ||
    groups.isPrivate(tasks.get(taskId ?? 0)?.groupId ?? '');
  const failedSend = (id = 0): OutboxEntry | undefined => {
    const entry = outbox.get(id);
    return entry?.state === 'failed' && !entry.dismissed ? entry : undefined;
  };
  return [
    tool({
      name: 'queue',
      description: 'List open and set-aside tasks, and messages that have not been sent.',
      input: z.object({}),
      needs: 'operator',
      effect: 'reads',
      run() {
        const [failed, unsent] = [tasks.failed(MOST_LISTED + 1), outbox.unsent(MOST_LISTED + 1)];
        const more = Math.max(failed.length, unsent.length) > MOST_LISTED;
        const listed = [...tasks.open(), ...failed.slice(0, MOST_LISTED)].map((task) => {
          const { id, kind, groupId, chat, state, createdAt } = task;
          const result = shownResult(task, groups);
          const request = requestOf(tasks.get(task.originId ?? 0) ?? task, { groups, transcript });
          return { id, kind, group: groupId, chat, state, request, result, created: new Date(createdAt).toISOString() };
        });
        const sends = unsent.slice(0, MOST_LISTED).map((entry) => {
          const { id, chat, state, error, message } = entry;
          const text = isPrivateSend(entry) ? PRIVATE : oneLine(hideIssued(plainText(message)), 200);
          return { id, chat, state, error, text };
        });
        const lines = [
          ...listed.map(
            ({ id, group, state, result }) =>
              `task ${id} in ${groups.nameOf(group)}: ${state}${result ? ` - ${oneLine(result, 200)}` : ''}`,
          ),
          ...sends.map(
            ({ id, chat, state, error }) =>
              `send ${id} to ${chat}: ${state}${error ? ` - ${oneLine(error, 200)}` : ''}`,
          ),
          ...(more ? [`These are the newest ${MOST_LISTED}. Older ones follow as you retry or dismiss them.`] : []),
        ];
        return { text: lines.join('\n') || 'The queue is empty.', data: { tasks: listed, sends, more } };
      },
    }),
    tool({
      name: 'retry',
      description: 'Try a set-aside task or a refused send again.',
      input: taskOrSend,
      needs: 'operator',
      effect: 'changes',
      run(input) {
        const task = tasks.get(input.task ?? 0);
        const entry = failedSend(input.send);
        if (task?.state === 'failed' && task.prompt === ERASED)
          throw new Refusal(`What task ${task.id} was to do has been forgotten on request. Dismiss it, and ask anew.`);
        if (task?.state === 'failed') tasks.requeue(task, 0);
        else if (entry) outbox.retry(entry);
        else throw new Refusal(NAME_ONE);
        return { text: 'It is queued again.', data: input };
      },
    }),
    tool({
      name: 'dismiss',
      description:
        'Take a failed task or send off the queue. A task can still be retried. A send is given up for good.',
      input: taskOrSend,
      needs: 'operator',
      effect: 'changes',
      run(input) {
        const task = tasks.get(input.task ?? 0);
        const entry = failedSend(input.send);
        if (task?.state === 'failed') tasks.dismiss(task);
        else if (entry) outbox.dismiss(entry);
        else throw new Refusal(NAME_ONE);
        return { text: `${task?.state === 'failed' ? `Task ${task.id}` : 'The message'} is dismissed.`, data: input };
      },
    }),
  ];
}
