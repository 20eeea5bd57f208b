// The owner's own chat, for the command line and the dashboard.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { z } from 'zod';
import { plainText } from '../../hub/channels/channel.ts';
import type { LocalChannel } from '../../hub/channels/local/index.ts';
import type { Intake } from '../../hub/inbound/intake.ts';
import { tool, type BuiltinTool, type ToolContext } from '../../hub/gateway/builtin.ts';
import type { OutboxEntry, Outbox } from '../../hub/outbound/outbox.ts';
import type { Files } from '../../hub/queue/files.ts';
import type { Task, Tasks } from '../../hub/queue/tasks.ts';
import { LOCAL_CHAT } from '../../hub/runtime/address.ts';
import { FILE_LIMIT, MAX_FILE_BYTES } from '../../hub/runtime/files.ts';

export const MAX_SAY_CHARS = 1_000_000;
const MOST_FILES = 10;

const attachedFiles = z
  .array(z.object({ name: z.string().max(1000), mime: z.string().max(200).default(''), base64: z.base64() }))
  .max(MOST_FILES)
  .refine(
    (files) => files.reduce((total, { base64 }) => total + Buffer.byteLength(base64, 'base64'), 0) <= MAX_FILE_BYTES,
    `together they may hold ${FILE_LIMIT}`,
  );

export interface TerminalDeps {
  intake: Intake;
  tasks: Tasks;
  outbox: Outbox;
  files: Files;
  local: LocalChannel;
}

export function terminalTools(deps: TerminalDeps): BuiltinTool[] {
  return [say(deps), listen(deps)];
}

/** A terminal cannot show a file, so it is told where the file is. */
function shown(entries: OutboxEntry[], files: Files): { id: number; text: string }[] {
  return entries.map(({ id, message }) => {
    const place = message.file ? `\nSaved as ${files.absolute(message.file.path)}` : '';
    return { id, text: plainText(message) + place };
  });
}
const joined = (messages: { text: string }[]): string => messages.map(({ text }) => text).join('\n\n');

function say(deps: TerminalDeps): BuiltinTool {
  const { intake, outbox } = deps;
  return tool({
    name: 'say',
    description:
      'Send a message to main as the owner, and wait for the reply. Progress messages are JSON: {draft} or {checklist}.',
    input: z
      .object({
        text: z.string().trim().max(MAX_SAY_CHARS).default(''),
        files: attachedFiles.optional(),
        wait: z.boolean().default(true).describe('With false it returns once the message is stored'),
      })
      .refine(({ text, files }) => text || files?.length, { path: ['text'], error: 'is required' }),
    secrets: ['base64'],
    needs: 'operator',
    effect: 'changes',
    async run({ text, files: attachments, wait }, context) {
      const key = randomUUID();
      const before = outbox.unread().at(-1)?.id ?? 0;
      const from = { chat: LOCAL_CHAT, account: LOCAL_CHAT, name: context.caller.name, private: true };
      const { taskId } = await intake.submit({ kind: 'message', key, messageId: key, ...from, text, attachments });
      if (!wait) return { text: 'It is sent.', data: { task: taskId } };
      const task = taskId === undefined ? undefined : await follow(taskId, deps, context);
      // What needs no turn, such as a command, has been answered by now.
      const entries = task
        ? outbox.ofTask(task.id).filter(({ lane }) => lane === LOCAL_CHAT)
        : outbox.unread().filter(({ id, taskId: from }) => id > before && !from);
      outbox.markRead(entries);
      const data = {
        task: task?.id,
        state: task?.state ?? 'done',
        messages: shown(entries, deps.files),
        unread: outbox.unread().length,
      };
      return { text: joined(data.messages), data };
    },
  });
}

async function follow(taskId: number, deps: TerminalDeps, context: ToolContext): Promise<Task> {
  const { tasks, local } = deps;
  const { signal, progress } = context;
  const onDraft = (id: number, draft: string): void =>
    id === taskId ? progress(JSON.stringify({ draft })) : undefined;
  const onChecklist = (id: number, checklist: string): void =>
    id === taskId ? progress(JSON.stringify({ checklist })) : undefined;
  local.on('draft', onDraft).on('checklist', onChecklist);
  try {
    const task = await tasks.ended(taskId, signal);
    // A message that has steered a turn gets that turn's answer.
    return task.joinedId ? await follow(task.joinedId, deps, context) : task;
  } finally {
    local.off('draft', onDraft).off('checklist', onChecklist);
  }
}

function listen({ outbox, files }: TerminalDeps): BuiltinTool {
  return tool({
    name: 'listen',
    description: 'Wait for messages to the terminal that have not been shown, such as reminders.',
    input: z.object({ wait: z.boolean().default(true) }),
    needs: 'operator',
    effect: 'reads',
    async run({ wait }, { signal }) {
      while (wait && outbox.unread().length === 0) {
        await once(outbox, 'waiting', { signal });
        // A `say` that waits for this message takes it first.
        await new Promise(setImmediate);
      }
      const entries = outbox.unread();
      outbox.markRead(entries);
      const messages = shown(entries, files);
      return { text: joined(messages), data: { messages } };
    },
  });
}
