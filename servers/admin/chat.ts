// The owner's conversation in main, read from the records. A page that is opened anew shows just what the last one did.
import { statSync } from 'node:fs';
import { z } from 'zod';
import type { Questions } from '../../hub/approvals/questions.ts';
import type { LocalChannel } from '../../hub/channels/local/index.ts';
import type { ChatEntry, OpenTask } from '../../hub/dashboard/chat.ts';
import { MAIN_GROUP, type Groups } from '../../hub/directory/groups.ts';
import { idInput, tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Outbox, OutboxEntry } from '../../hub/outbound/outbox.ts';
import type { Files, MessageFile } from '../../hub/queue/files.ts';
import { inChat, type Tasks } from '../../hub/queue/tasks.ts';
import { ERASED, fileIdOf, type Message, type Transcript } from '../../hub/queue/transcript.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { FILE_LIMIT, MAX_FILE_BYTES } from '../../hub/runtime/files.ts';
import { counted, oneLine } from '../../hub/runtime/text.ts';
import { shownQuestion } from './questions.ts';

const MOST_NOTICES = 200;

export interface ChatDeps {
  transcript: Transcript;
  outbox: Outbox;
  tasks: Tasks;
  groups: Groups;
  questions: Questions;
  files: Files;
  local: LocalChannel;
}

export function chatTools(deps: ChatDeps): BuiltinTool[] {
  return [chat(deps), progress(deps), file(deps)];
}

function chat(deps: ChatDeps): BuiltinTool {
  const { transcript, outbox } = deps;
  return tool({
    name: 'chat',
    description: 'Read main\'s conversation with its files and questions. Give "next" as "before" for older messages.',
    input: z.object({ limit: z.int().min(1).max(200).default(50), before: idInput.optional() }),
    needs: 'operator',
    effect: 'reads',
    run({ limit, before }) {
      const found = transcript.history(MAIN_GROUP, { limit: limit + 1, beforeId: before });
      const messages = found.slice(-limit);
      const first = found.length > limit ? messages[0] : undefined;
      const notices = outbox.notices(first?.at ?? 0, transcript.get(before ?? 0)?.at, MOST_NOTICES);
      const entries = [...messages.map((each) => messageEntry(each, deps)), ...notices.map(noticeEntry)].toSorted(
        (a, b) => a.at_ms - b.at_ms,
      );
      const lines = entries.map(({ role, text, note = '' }) => `${role}: ${oneLine(`${text} ${note}`, 200)}`);
      const data = { entries, next: first?.id, unread: outbox.unread().length };
      return { text: lines.join('\n') || 'No messages.', data };
    },
  });
}

function noticeEntry({ id, createdAt, chat: to, message }: OutboxEntry): ChatEntry {
  return { key: `n${id}`, at_ms: createdAt, chat: to, role: 'hub', text: '', note: message.note, files: [] };
}

function messageEntry(message: Message, { tasks, groups, questions, files }: ChatDeps): ChatEntry {
  const { id, at, role, text: whole, hubChars = 0, taskId } = message;
  const end = role === 'hub' ? 0 : whole.length - hubChars;
  const attached = whole === ERASED ? [] : (message.files ?? []);
  const labels = new Set(attached.map(({ name }) => `[file: ${name}]`));
  const unlabelled = (text: string): string =>
    text
      .split('\n')
      .filter((line) => !labels.has(line))
      .join('\n')
      .trim();
  const note = unlabelled(whole.slice(end));
  const question = questions.get(Number(/^(?:Approval|Question) #(\d+)/.exec(note)?.[1] ?? 0));
  return {
    key: `m${id}`,
    at_ms: at,
    chat: message.chat,
    role,
    text: unlabelled(whole.slice(0, end)),
    note: note || undefined,
    files: attached.map((each, index) => ({
      id: fileIdOf(message, index),
      name: each.name,
      mime: each.mime,
      bytes: sizeOf(each, files),
    })),
    task: taskId,
    state: role === 'person' ? tasks.get(taskId ?? 0)?.state : undefined,
    question: question && question.taskId === taskId ? shownQuestion(question, { tasks, groups }) : undefined,
  };
}

function sizeOf({ path }: MessageFile, files: Files): number | undefined {
  return path === undefined ? undefined : statSync(files.absolute(path), { throwIfNoEntry: false })?.size;
}

function progress({ tasks, transcript, local }: ChatDeps): BuiltinTool {
  return tool({
    name: 'progress',
    description: "List main's open turns and background tasks, each with its draft and checklist.",
    input: z.object({}),
    needs: 'operator',
    effect: 'reads',
    run() {
      const open = tasks
        .open(MAIN_GROUP)
        .filter((task) => inChat(task) || task.backgroundId)
        .map(({ id, state, backgroundId }): OpenTask => ({
          id,
          state,
          brief: backgroundId ? oneLine(tasks.get(backgroundId)?.prompt ?? '', 200) : undefined,
          messages: transcript.ofTask(id).filter(({ role }) => role === 'person').length,
          ...local.progressOf(id),
        }));
      const lines = open.map(({ id, state }) => `task ${id}: ${state}`);
      return { text: lines.join('\n') || 'Nothing is running.', data: { tasks: open } };
    },
  });
}

function file({ transcript, files }: ChatDeps): BuiltinTool {
  return tool({
    name: 'file',
    description: "Get a file of main's conversation, in base64, by the id that admin_chat gives.",
    input: z.object({ id: z.string().regex(/^m\d+f\d+$/) }),
    needs: 'operator',
    effect: 'reads',
    async run({ id }) {
      const found = transcript.findFile(MAIN_GROUP, id);
      const bytes = found && sizeOf(found, files);
      if (!found?.path || bytes === undefined) throw new Refusal('The hub no longer has that file.');
      if (bytes > MAX_FILE_BYTES)
        throw new Refusal(`${found.name} is over ${FILE_LIMIT}. It is saved as ${files.absolute(found.path)}.`);
      const base64 = (await files.read(found.path)).toString('base64');
      return { text: `${found.name}, ${counted(bytes, 'byte')}`, data: { name: found.name, mime: found.mime, base64 } };
    },
  });
}
