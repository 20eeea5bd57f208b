// The real OpenViking server. Its own two models are fakes: embeddings by topic, and a scripted extraction.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startChild, type Child } from '../../hub/runtime/child.ts';
import { OpenViking } from '../../servers/memory/openviking.ts';
import { calling } from '../fakes/model.ts';
import { pythonEnvironment, run } from '../support/install.ts';
import { FORWARDED } from '../support/memory.ts';
import { freePort, json, serve } from '../support/serve.ts';
import { startWorld } from '../support/start.ts';
import { until } from '../support/until.ts';
import type { World } from '../support/world.ts';

const ROOT_KEY = 'openviking-root-key-for-tests';
const TOPICS = [/\b(saab|vehicle)\b/i, /\b(lasagne|supper)\b/i];
const ROOMS = { INITIAL_GROUP_JID: 'tg:-100', INITIAL_GROUP_FOLDER: 'family' };

const folder = mkdtempSync(join(tmpdir(), 'hubbub-openviking-'));
let models: Awaited<ReturnType<typeof serve>>;
let server: Child;
let url = '';
let output = '';

function embedding(text: string) {
  const topic = TOPICS.findIndex((words) => words.test(text));
  return Array.from({ length: 8 }, (_, axis) => Number(axis === topic + 1));
}

function extraction(prompt: string) {
  const [fact] = /We (?:drive|eat) [\w ]+/.exec(prompt) ?? [];
  if (!fact) return 'Nothing of note.';
  return JSON.stringify({ preferences: [{ page_id: 100, user: 'user', topic: 'habits', content: fact }] });
}

beforeAll(async () => {
  const bin = await pythonEnvironment('openviking', ['openviking==0.5.2']);
  models = await serve((request, response, raw) => {
    const { input, messages } = JSON.parse(raw.toString());
    const usage = { prompt_tokens: 1, completion_tokens: 1, total_tokens: 2 };
    if (request.url === '/v1/embeddings') {
      const data = [input].flat().map((text, index) => ({ index, embedding: embedding(JSON.stringify(text)) }));
      return json(response, 200, { data, usage });
    }
    const message = { role: 'assistant', content: extraction(JSON.stringify(messages)) };
    json(response, 200, { choices: [{ index: 0, message, finish_reason: 'stop' }], usage });
  });
  url = `http://127.0.0.1:${await freePort()}`;
  const model = { provider: 'openai', api_base: `${models.url}/v1`, api_key: 'none', model: 'fake' };
  const config = {
    server: { host: '127.0.0.1', port: Number(new URL(url).port), root_api_key: ROOT_KEY },
    storage: { workspace: join(folder, 'data') },
    embedding: { dense: { ...model, dimension: 8 } },
    vlm: model,
    memory: { extraction_output_format: 'json' },
  };
  writeFileSync(join(folder, 'ov.conf'), JSON.stringify(config));
  const env = { PATH: bin, HOME: folder, LITELLM_LOCAL_MODEL_COST_MAP: 'True' };
  server = startChild('openviking-server', ['--config', join(folder, 'ov.conf')], { env, cwd: folder });
  for (const stream of [server.stdout, server.stderr]) stream.on('data', (chunk) => (output += String(chunk)));
  const healthy = () =>
    fetch(`${url}/health`).then(
      ({ ok }) => ok,
      () => false,
    );
  const died = server.exited.then(() => Promise.reject(new Error(output)));
  await Promise.race([died, until(healthy, () => `OpenViking:\n${output}`, 300_000)]);
});

afterAll(async () => {
  await server?.stop();
  await models?.close();
  rmSync(folder, { recursive: true, force: true });
});

const startWith = (env: Record<string, string>) =>
  startWorld({ env: { ...ROOMS, OPENVIKING_URL: url, OPENVIKING_API_KEY: ROOT_KEY, ...env } });

/** What a new conversation is told. The question is a forward, so that it is not stored in its turn. */
async function told(world: World, question: string, chat: number) {
  await world.say('/new', { chat });
  await world.say(`hubbub, ${question}`, { chat, ...FORWARDED });
  return world.model.last.prompt;
}

const recalled = (world: World, question: string, chat: number, fact: string) =>
  until(
    async () => (await told(world, question, chat)).includes(fact),
    () => `${fact}:\n${output.slice(-3000)}`,
  );

test("a turn is recalled by meaning, also after a restart, and a personal group's never in a room", async () => {
  const world = await startWith({});
  await world.say('We drive a Saab');
  await recalled(world, 'which vehicle?', 42, 'Saab');
  expect(await told(world, 'which vehicle?', -100)).not.toContain('Saab');

  world.env.OPENVIKING_SCOPE = 'global';
  await world.restart();
  await recalled(world, 'which vehicle?', 42, 'Saab');
  await world.say('/new', { chat: -100 });
  await world.say('hubbub, We eat lasagne', { chat: -100 });
  await recalled(world, 'supper?', 42, 'lasagne');
  await recalled(world, 'supper?', -100, 'lasagne');
  expect(await told(world, 'which vehicle?', -100)).not.toContain('Saab');
});

test('what is forgotten leaves its memories and its sessions, in whatever spelling it is asked for', async () => {
  const world = await startWith({ INITIAL_GROUP_FOLDER: 'club' });
  await world.say('hubbub, We drive a Saab', { chat: -100 });
  await recalled(world, 'which vehicle?', -100, 'Saab');
  const holding = () => run('grep', ['-rl', 'Saab', join(folder, 'data')]).catch(() => '');
  expect(await holding()).toMatch(/group-club/);
  await world.say('/new', { chat: -100 });
  await world.say(`hubbub, ${calling('memory_forget', { words: 'Sääbs' })}`, { chat: -100 });
  expect(await world.say('yes', { chat: -100 })).toContain('✓ memory_forget');
  expect(world.model.last.everything).not.toContain('OpenViking may still');
  expect(await told(world, 'which vehicle?', -100)).not.toContain('Saab');
  await expect.poll(holding).not.toMatch(/group-club/);
});

test("doctor's check tells the root key from a wrong or a missing one", async () => {
  const check = (apiKey?: string) =>
    new OpenViking({ url, apiKey, scope: 'group' }, () => AbortSignal.timeout(60_000)).check();
  expect(await check(ROOT_KEY)).toMatchObject({ state: 'ok' });
  for (const key of ['a-wrong-key', undefined]) expect((await check(key)).detail).toContain('OPENVIKING_API_KEY');
});

test('with a wrong key the turn goes on, and the status names the setting', async () => {
  const world = await startWith({ OPENVIKING_API_KEY: 'a-wrong-key' });
  expect(await world.say('hello')).toBe('You said: hello');
  // The turn may have given up on it before the refusal came.
  await expect.poll(async () => (await world.call('status_overview')).text).toContain('Set OPENVIKING_API_KEY');
});
