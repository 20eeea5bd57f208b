// A single model call that the hub makes for a closed conversation. It counts against the budgets, and has no tools.
import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import { readCompletion } from '../../hub/harnesses/lite/completion.ts';
import { asChunk } from '../../hub/harnesses/lite/responses.ts';
import { withoutReasoning } from '../../hub/harnesses/reasoning.ts';
import type { Model, Models } from '../../hub/models/models.ts';
import { PROTOCOL_PATHS } from '../../hub/models/provider.ts';
import type { Task } from '../../hub/queue/tasks.ts';
import { readBody } from '../../hub/runtime/body.ts';
import { MINUTE_MS, type Clock } from '../../hub/runtime/clock.ts';
import type { Log } from '../../hub/runtime/log.ts';
import { parseJson } from '../../hub/runtime/text.ts';
import { Turn } from '../../hub/sessions/turn.ts';

export const MEMORY_SOURCE = 'memory';
const DEADLINE_MS = 5 * MINUTE_MS;

export interface CallDeps {
  models: Models;
  clock: Clock;
  log: Log;
}

interface OneCall {
  /** The usage is booked to it. */
  task: Task;
  caller: Caller;
  model: Model;
  /** It holds no outside data. */
  prompt: string;
  signal: AbortSignal;
}

export async function askOnce({ models, clock, log }: CallDeps, call: OneCall): Promise<string> {
  const { task, caller, model, prompt, signal } = call;
  const { groupId, conversationId } = task;
  // It is not among the running turns, so it lends the group's agent no rights.
  const turn = new Turn({
    session: { id: `closing-${task.id}`, groupId, conversationId, outside: false, private: true },
    caller: { ...caller, taskId: task.id, chat: task.chat },
    run: 0,
    model: model.name,
    source: MEMORY_SOURCE,
    maxSteps: 1,
    earlierCalls: [],
    onLabel: () => {},
    log,
  });
  const cancel = clock.at(clock.now() + DEADLINE_MS, () => turn.end());
  return withoutReasoning(await ask(models, turn, model, prompt, signal).finally(cancel));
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
    messages: { messages, max_tokens: 2048 },
    responses: { input: messages, store: false },
  };
  const body = JSON.stringify({ model: model.id, ...fields[protocol] });
  const answer = await models.request(turn, { model, path: PROTOCOL_PATHS[protocol], body, signal });
  if (answer.kind === 'refusal') throw new Error(`${model.name} answered ${answer.status}`);
  if (model.provider.plan) {
    const { text, cutOff } = await readCompletion(answer.response, () => {}, asChunk);
    if (cutOff) throw new Error(`the answer of ${model.name} broke off`);
    return text;
  }
  const reading = readBody(answer.response, 2 ** 20);
  answer.response.resume();
  const text = answerText.safeParse(parseJson((await reading).toString())).data;
  if (text === undefined) throw new Error(`the answer of ${model.name} could not be read`);
  return text;
}
