// A harness and a model that cannot work together are refused when they are chosen.
import { expect, test } from 'vitest';
import { readSettings } from '../hub/config/settings.ts';
import { MODEL_KEY } from './fakes/model.ts';
import { createWorld } from './support/start.ts';

test('in the settings', async () => {
  const { env, folder } = await createWorld({ harness: 'codex', env: { AGENT_SANDBOX: 'docker' } });
  const problems = (more: object) =>
    readSettings({ environment: { ...env, ...more }, cwd: folder }).problems.join('\n');
  expect(problems({})).toBe('');
  expect(problems({ MODEL: '' })).toMatch(/^AI_MODEL.*codex harness cannot speak to local\/test-model\. Choose/);
  expect(problems({ MODEL: 'openai/gpt-4.1' })).toMatch(/^MODEL.*Choose a reasoning model/);
  expect(problems({ MODEL_FALLBACK: 'local/spare' })).toMatch(/^MODEL_FALLBACK.*cannot speak to local\/spare/);
  expect(problems({ AGENT_HARNESS: 'claude-code' })).toMatch(/^MODEL.*Choose a model of anthropic/);
  expect(problems({ AGENT_SANDBOX: 'process' })).toMatch(/^AGENT_HARNESS.*runs only in a container/);
});

test('for a group, in chat and for a schedule, and a group that was set up elsewhere is told why it gets no answer', async () => {
  const world = await createWorld({ env: { MODEL_FALLBACK: 'local/other-model', ANTHROPIC_API_KEY: MODEL_KEY } });
  world.env.ANTHROPIC_BASE_URL = world.model.url;
  await world.start();
  const update = async (changes: object) => (await world.call('groups_update', { group: 'main', ...changes })).text;
  expect(await update({ harness: 'adk' })).toContain('runs only in a container');

  world.hub.groups.update('main', { harness: 'claude-code' });
  expect(await world.say('hello')).toContain('claude-code harness cannot speak to local/test-model');
  expect(await update({ model: 'anthropic/test-model' })).toMatch(/^Changed.*so it has no fallback/);
  expect(await world.say('hello')).toContain('runs only in a container');
  expect(await world.say('/model local/other-model')).toContain('cannot speak to local/other-model');
  expect(await update({ model: 'default' })).toContain('cannot speak to local/test-model');
  const schedule = { prompt: 'x', schedule_type: 'once', schedule_value: '1d', model: 'local/other-model' };
  expect((await world.call('tasks_schedule', schedule)).text).toContain('cannot speak to local/other-model');
  expect(await update({ harness: 'default', model: 'default' })).toMatch(/^Changed [^.]*\.$/);

  Object.assign(world.hub.sandbox, { workspaces: {} });
  const toClaude = { harness: 'claude-code', model: 'anthropic/test-model' };
  await world.call('hooks_create', { name: 'ci', prompt: 'Look.', model: 'local/other-model' });
  expect(await update(toClaude)).toMatch(/^The hook ci has a model of its own.*cannot speak to local\/other-model/);
  await world.call('tasks_schedule', schedule);
  expect(await update(toClaude)).toMatch(/^Schedule #1 has a model of its own/);
});
