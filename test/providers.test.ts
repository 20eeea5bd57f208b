// Providers as the lite harness and /model meet them. OpenCode's share is in test/services.
import { expect, test } from 'vitest';
import { providerRules, startOn } from './support/provider-rules.ts';
import { startWorld } from './support/start.ts';
import { streamRules } from './support/stream-rules.ts';

providerRules('lite');
streamRules('lite');

test.for(['test-model', 'openai/gpt-6-astra'])('a stream of %s that breaks once is asked for again', async (model) => {
  const world = await (model.includes('/') ? startOn('lite', model) : startWorld({ harness: 'lite' }));
  const steps = [{ brokenOff: 'The meeting is at' }, { text: 'The meeting is at noon.' }];
  world.model.script = () => steps.shift()!;
  expect(await world.say('when?')).toBe('The meeting is at noon.');
});

test('a model that its provider does not list is refused by every door, with the list, and /model lists', async () => {
  const world = await startOn('lite', 'openai/gpt-5.4', { AI_PROVIDER_URL: '', AI_MODEL: '' });
  world.model.listed = ['o3', 'text-embedding-3', 'gpt-5.4'];
  const refusal = /has no model called gpt-5-typo\. It has openai\/gpt-5\.4, openai\/o3\.$/;
  const model = 'openai/gpt-5-typo';
  expect(await world.say(`/model ${model}`)).toMatch(refusal);
  expect((await world.call('groups_update', { group: 'main', model })).text).toMatch(refusal);
  expect((await world.call('groups_register', { chat: 'tg:-100', name: 'Room', model })).text).toMatch(refusal);
  expect(await world.say('/model')).toMatch(/^The model here is openai\/gpt-5\.4\.\n.*openai\/o3/);
  expect(await world.say('/model openai/o3')).toContain('with the model openai/o3.');
});

test('a name without a provider is looked up on the local server, and is said to be unchecked if that has no list', async () => {
  const world = await startWorld();
  expect(await world.say('/model gpt-5-typo')).toContain('It has local/test-model, local/other-model.');
  world.model.listed = [];
  expect(await world.say('/model gpt-5-typo')).toContain('The name is unchecked');
});
