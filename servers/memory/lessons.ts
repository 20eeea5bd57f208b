// After a conversation with failures, one model call draws up to three lessons, which are pinned for the group.
import type { Journal } from '../../hub/access/journal.ts';
import type { Rights } from '../../hub/access/rights.ts';
import { markSpeaker } from '../../hub/turns/context.ts';
import { defused, type Prompts } from '../../hub/config/prompts.ts';
import type { Groups } from '../../hub/directory/groups.ts';

import type { Task, Tasks } from '../../hub/queue/tasks.ts';

import { oneLine, shorten } from '../../hub/runtime/text.ts';
import { isoInZone } from '../../hub/runtime/time.ts';
import type { Saved } from './archive.ts';
import type { Notes } from './notes.ts';
import { askOnce, MEMORY_SOURCE, type CallDeps } from './one-call.ts';
import { groupPlace, LESSONS, PINNED_CHARS } from './scopes.ts';

export interface LessonDeps extends CallDeps {
  notes: Notes;
  tasks: Tasks;
  journal: Journal;
  rights: Rights;
  groups: Groups;
  prompts: Prompts;
  timeZone: string;
}

/** Nobody approves a lesson, so a conversation that holds outside data leaves none. */
export async function reflect(deps: LessonDeps, saved: Saved, signal: AbortSignal): Promise<void> {
  const { notes, tasks, rights, groups, models, prompts, clock, timeZone } = deps;
  const { groupId, messages, outside } = saved;
  const group = groups.get(groupId);
  const failures = [...new Set(messages.flatMap(({ taskId }) => taskId ?? []))]
    .flatMap((id) => tasks.get(id) ?? [])
    .flatMap((task) => failuresOf(deps, task).map((text) => ({ task, text })))
    .slice(-10);
  const task = failures.at(-1)?.task;
  const caller = task && rights.caller({ via: 'agent', principal: task.principal, groupId });
  if (outside || !group || !task || !caller) return;

  const note = groupPlace(groupId, LESSONS);
  const known = (): string => (notes.has(note) ? notes.read(note) : '');
  const prompt = prompts.render('memory-reflect', {
    messages: messages
      .slice(-20)
      .map((message) => markSpeaker({ ...message, text: shorten(message.text, 600) }))
      .join('\n'),
    failures: failures.map(({ text }) => `- ${defused(oneLine(text, 500))}`).join('\n'),
    known: defused(shorten(known(), PINNED_CHARS)) || '(none)',
  });
  const [model] = models.permitted(group, { ...caller, source: MEMORY_SOURCE });
  const answer = await askOnce(deps, { task, caller, model, prompt, signal });
  const content = withLessons(known(), answer);
  if (content === undefined || signal.aborted) return;
  const at = isoInZone(clock.now(), timeZone);
  notes.write(note, content, {
    at,
    by: 'hub',
    chat: task.chat,
    task: task.id,
    outside: false,
    unseen: notes.source(note)?.unseen,
  });
}

function failuresOf({ journal }: LessonDeps, task: Task): string[] {
  const calls = journal.ofTask(task.id).filter(({ state }) => state === 'error' || state === 'refused');
  return [
    ...calls.map(({ tool, args, detail }) => `${tool} ${shorten(args, 200)}: ${detail ?? 'failed'}`),
    ...(task.state === 'failed' ? [task.result ?? 'The turn failed.'] : []),
  ];
}

/** The file with the answer's first three list items added, or `undefined` if none is new. The oldest lines make room. */
export function withLessons(file: string, answer: string): string | undefined {
  const lines = file.split(/\r?\n/).filter(Boolean);
  const items = [...answer.matchAll(/^[ \t]*(?:[-*•]|\d+[.)]) +(\S.*)$/gm)].map(
    ([, item = '']) => `- ${oneLine(item, 200)}`,
  );
  const added = [...new Set(items)].filter((item) => !lines.includes(item)).slice(0, 3);
  if (added.length === 0) return undefined;
  lines.push(...added);
  while (lines.join('\n').length >= PINNED_CHARS) lines.shift();
  return `${lines.join('\n')}\n`;
}
