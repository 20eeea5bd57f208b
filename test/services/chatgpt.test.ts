// The real OpenCode on a ChatGPT plan, and on a schedule's own model.
import { expect, test } from 'vitest';
import { MINUTE_MS } from '../../hub/runtime/clock.ts';
import { startChatGpt } from '../fakes/chatgpt.ts';
import { calling } from '../fakes/model.ts';
import { createWorld } from '../support/start.ts';

test("OpenCode calls tools on a plan, and one agent serves the group's and a schedule's model", async () => {
  const world = await createWorld({ harness: 'opencode' });
  const openai = await startChatGpt(world.model);
  Object.assign(world.env, openai.signedIn());
  await world.start();
  const once = { prompt: 'SAY Briefing', schedule_type: 'once', schedule_value: '1m', model: 'local/other-model' };
  await world.call('tasks_schedule', once);
  world.clock.advance(MINUTE_MS);
  expect([await world.hear(), world.model.last.model]).toEqual(['Briefing', 'other-model']);

  expect(await world.say(calling('tasks_list'))).toBe('Results: Nothing is scheduled.');
  expect(await world.say('SAY Again.')).toBe('Again.');
  expect((await world.call('status_usage')).data.models[0]).toMatchObject({
    model: 'chatgpt/gpt-5.5',
    input_tokens: 300,
  });
  expect(world.output.match(/Starting the agent/g)).toHaveLength(1);
  openai.fault = 'limit-in-stream';
  expect(await world.say('hello')).toContain('usage limit is reached');
});
