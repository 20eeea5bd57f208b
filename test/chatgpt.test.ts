// A ChatGPT plan is signed in to by OpenAI's flow, serves its holder alone, and keeps its tokens in the hub.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { askForChatGpt } from '../cmd/setup/chatgpt.ts';
import { askAndSave } from '../cmd/setup/index.ts';
import { Interview } from '../cmd/setup/interview.ts';
import { tryTurn } from '../cmd/trial.ts';
import { HOUR_MS } from '../hub/runtime/clock.ts';
import { OAuthLogin } from '../hub/runtime/oauth/login.ts';
import { startChatGpt } from './fakes/chatgpt.ts';
import { calling, obey } from './fakes/model.ts';
import { awayFromMidnight } from './support/clock.ts';
import { FAMILY } from './support/family.ts';
import { closeConversation } from './support/memory.ts';
import { createWorld } from './support/start.ts';
import { ENTER, typist, UP } from './support/typist.ts';
import type { World, WorldOptions } from './support/world.ts';

const hourly = { prompt: 'SAY Briefing', schedule_type: 'interval', schedule_value: '1h' };

function setUp(world: World) {
  const [input, output] = [new PassThrough(), new PassThrough()];
  const done = askAndSave(new Interview({ environment: world.env, cwd: world.folder }, { input, output }), [
    askForChatGpt,
  ]);
  const { after, seen } = typist(input, output);
  /** From another machine, the browser cannot reach the last address, which is pasted. */
  const signIn = async ({ remote }: { remote: boolean }) => {
    await after('paste its address');
    const page = await fetch(/http:\S+\/authorize\S+/.exec(seen())![0], { redirect: remote ? 'manual' : 'follow' });
    expect(page.status).toBe(remote ? 302 : 200);
    input.write((page.headers.get('location') ?? '') + ENTER);
  };
  return { after, seen, signIn, done, saved: () => readFileSync(join(world.folder, '.env'), 'utf8') };
}

async function onPlan(options: WorldOptions) {
  const world = await createWorld(options);
  const openai = await startChatGpt(world.model);
  Object.assign(world.env, openai.signedIn());
  await world.start();
  return { world, openai };
}

test('setup signs in without a browser, refuses what is not proven or allowed, and signs out', async () => {
  const world = await createWorld({ harness: 'lite' });
  const openai = await startChatGpt(world.model);
  Object.assign(world.env, openai.env);
  const faults = { forged: 'signature', 'other-nonce': 'another sign-in', declines: 'without allowing' } as const;
  for (const fault of ['forged', 'other-nonce', 'declines'] as const) {
    openai.fault = fault;
    const { after, signIn, done, saved } = setUp(world);
    await after('Continue with ChatGPT', ENTER);
    await signIn({ remote: false });
    await Promise.all([after(faults[fault]), done]);
    expect(saved()).not.toContain('REFRESH_TOKEN');
  }
  openai.fault = undefined;
  openai.refresh.clear();

  const { after, seen, signIn, done, saved } = setUp(world);
  await after('Continue with ChatGPT', ENTER);
  await signIn({ remote: true });
  await after('Signed in as me@example.com');
  await after('Which model?', ENTER);
  await after('May your schedules', ENTER);
  await after('Keep local/test-model', 'y');
  await done;
  expect(saved()).toMatch(/MODEL=chatgpt\/gpt-5\.5\n.*BACKGROUND=false\nMODEL_FALLBACK=local\/test-model/s);
  expect(seen()).not.toMatch(/gpt-hidden|\b[ar]t-/);
  expect([openai.clients.size, openai.renewals]).toEqual([1, 0]);

  await world.start();
  world.clock.advance(HOUR_MS);
  expect(await world.say('/model')).toContain('chatgpt/gpt-5.5-mini');
  expect([await world.say('SAY hi'), world.model.last.model, openai.renewals]).toEqual(['hi', 'gpt-5.5', 1]);

  const out = setUp(world);
  await out.after('Sign out', UP + UP + ENTER);
  await out.done;
  expect(openai.refresh.size).toBe(0);
  expect(saved()).toMatch(/^MODEL=local\/test-model$/m);
  expect(saved()).not.toContain('rt-');
});

test('a token is renewed once for all who need it, also after a trial, and an ended login says what to do', async () => {
  const env = { AI_TEMPERATURE: '0.2', MONTHLY_BUDGET: '5', ...awayFromMidnight() };
  const { world, openai } = await onPlan({ harness: 'lite', env });
  const { settings, secrets, clock } = world.hub;
  expect(await tryTurn(settings, { model: 'chatgpt/gpt-5.5', harness: 'lite' })).toEqual({ kind: 'calls' });
  expect(await world.say(`${calling('tasks_list')}\nSAY None.`)).toBe('None.');
  expect((await world.call('status_usage')).data).toMatchObject({ cost: 0, today_tokens: 220, unpriced_calls: 0 });

  world.clock.advance(HOUR_MS);
  const { login, dataDir } = settings.models.chatgpt.plan!;
  const others = [1, 2].map(() => new OAuthLogin(login, { dataDir, secrets, clock }).accessToken());
  expect([await world.say('SAY hi'), new Set(await Promise.all(others)).size, openai.renewals]).toEqual(['hi', 1, 2]);
  openai.access.clear();
  expect([await world.say('SAY hi'), openai.renewals]).toEqual(['hi', 3]);

  for (const fault of ['limit', 'limit-in-stream'] as const) {
    openai.fault = fault;
    expect(await world.say('hello')).toContain('limit is reached. See https://chatgpt.com/settings/usage');
  }
  openai.access.clear();
  openai.refresh.clear();
  expect(await world.say('hello')).toMatch(/login no longer works.*Your session has ended.*hubbub setup chatgpt/);
  expect(world.output).not.toMatch(/\b[ar]t-[\da-f]{8}/);
});

test('other people never use the plan, and the background only with consent', async () => {
  const { world } = await onPlan({ harness: 'lite', env: { ...FAMILY, MEMORY_LEARN: '' } });
  const models = () => world.model.requests.splice(0).map(({ model }) => model);
  expect(await world.say('hello', { from: 1 })).toContain("OpenAI's terms keep to them");
  await world.call('tasks_schedule', hourly);
  world.clock.advance(HOUR_MS);
  expect(await world.hear()).toContain('CHATGPT_BACKGROUND=true');
  expect(models()).toEqual([]);

  Object.assign(world.env, { MODEL_FALLBACK: 'local/test-model', CHATGPT_BACKGROUND: 'true' });
  await world.restart();
  world.clock.advance(HOUR_MS);
  expect([await world.hear(), models().at(-1)]).toEqual(['Briefing', 'gpt-5.5']);
  const made = await world.say(calling('hooks_create', { name: 'ci', prompt: 'Look.' }), { from: 1 });
  await world.hear(1);
  await fetch(/http:\S+\/hooks\/\S+/.exec(made)![0], { method: 'POST', body: 'SAY red' });
  await world.hear(1);
  expect(new Set(models())).toEqual(new Set(['test-model']));

  const fact = JSON.stringify([{ fact: 'Lives in Leeds.', topic: 'home', message: 1 }]);
  world.model.script = (request) => (request.tools.length > 0 ? obey(request) : { text: fact });
  await world.say('I live in Leeds');
  await closeConversation(world);
  const learnt = async () => (await world.call('memory_read', { uri: 'memory://user/learnt/home.md' })).text;
  await expect.poll(learnt).toContain('Lives in Leeds.');
  expect(models()).toEqual(['gpt-5.5', 'gpt-5.5']);
});
