// After a conversation with failures, one model call draws up to three lessons, which are pinned for the group.
import { z } from 'zod';
import type { Journal } from '../../hub/access/journal.ts';
import type { Rights } from '../../hub/access/rights.ts';
import { Turn } from '../../hub/sessions/turn.ts';
import { markSpeaker } from '../../hub/turns/context.ts';
import { withoutReasoning } from '../../hub/harnesses/reasoning.ts';
import { defused, type Prompts } from '../../hub/config/prompts.ts';
import type { Groups } from '../../hub/directory/groups.ts';
import type { Model, Models } from '../../hub/models/models.ts';
import { PROTOCOL_PATHS } from '../../hub/models/provider.ts';
import type { Task, Tasks } from '../../hub/queue/tasks.ts';
import { MINUTE_MS, type Clock } from '../../hub/runtime/clock.ts';
import { readBody } from '../../hub/runtime/body.ts';
import type { Log } from '../../hub/runtime/log.ts';
import { oneLine, parseJson, shorten } from '../../hub/runtime/text.ts';
import { isoInZone } from '../../hub/runtime/time.ts';
import type { Saved } from './archive.ts';
import type { Notes } from './notes.ts';
import { groupPlace, LESSONS, PINNED_CHARS } from './scopes.ts';

const DEADLINE_MS = 5 * MINUTE_MS;

export interface LessonDeps {
  notes: Notes;
  tasks: Tasks;
  journal: Journal;
  rights: Rights;
  groups: Groups;
  models: Models;
  prompts: Prompts;
  clock: Clock;
  timeZone: string;
  log: Log;
}

/** Nobody approves a lesson, so a conversation that holds outside data leaves none. */
export async function reflect(deps: LessonDeps, saved: Saved, signal: AbortSignal): Promise<void> {
  const { notes, tasks, rights, groups, models, prompts, clock, timeZone, log } = deps;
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
  const [model] = models.of(group);
  // It is not among the running turns, so it lends the group's agent no rights.
  const turn = new Turn({
    session: { id: `lessons-${task.id}`, groupId, conversationId: task.conversationId, outside, private: true },
    caller: { ...caller, taskId: task.id, chat: task.chat },
    run: 0,
    model: model.name,
    maxSteps: 1,
    earlierCalls: [],
    onLabel: () => {},
    log,
  });
  const cancel = clock.at(clock.now() + DEADLINE_MS, () => turn.end());
  const answer = await ask(models, turn, model, prompt, signal).finally(cancel);
  const content = withLessons(known(), withoutReasoning(answer));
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

const blocks = z
  .array(z.object({ text: z.string().default('') }))
  .transform((all) => all.map(({ text }) => text).join(''));
const answerText = z.union([
  z
    .object({ choices: z.array(z.object({ message: z.object({ content: z.string().nullish() }) })) })
    .transform(({ choices }) => choices[0]?.message.content ?? ''),
  z.object({ content: blocks }).transform(({ content }) => content),
  z
    .object({ output: z.array(z.object({ type: z.string(), content: blocks.nullish() })) })
    .transform(({ output }) => output.find(({ type }) => type === 'message')?.content ?? ''),
]);

async function ask(models: Models, turn: Turn, model: Model, prompt: string, signal: AbortSignal): Promise<string> {
  const { protocol } = model.provider;
  const messages = [{ role: 'user', content: prompt }];
  const fields = {
    chat: { messages },
    messages: { messages, max_tokens: 1024 },
    responses: { input: messages, store: false },
  };
  const body = JSON.stringify({ model: model.id, ...fields[protocol] });
  const answer = await models.request(turn, { model, path: PROTOCOL_PATHS[protocol], body, signal });
  if (answer.kind === 'refusal') throw new Error(`${model.name} answered ${answer.status}`);
  const reading = readBody(answer.response, 2 ** 20);
  answer.response.resume();
  const text = answerText.safeParse(parseJson((await reading).toString())).data;
  if (text === undefined) throw new Error(`the answer of ${model.name} could not be read`);
  return text;
}
