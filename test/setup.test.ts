import { existsSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { askForChannel } from '../cmd/setup/channel.ts';
import { askAndSave } from '../cmd/setup/index.ts';
import { Interview } from '../cmd/setup/interview.ts';
import { askForModel } from '../cmd/setup/model.ts';
import { askForSearch } from '../cmd/setup/search.ts';
import { askForTimeZone } from '../cmd/setup/time-zone.ts';
import { loadSettings } from '../hub/config/settings.ts';
import { DISCORD_TOKEN, FakeDiscord } from './fakes/discord.ts';
import { startKeylessSearch } from './fakes/keyless-search.ts';
import { MODEL_KEY } from './fakes/model.ts';
import { BOT, BOT_TOKEN } from './fakes/telegram.ts';
import { freePort, json, serve } from './support/serve.ts';
import { createWorld } from './support/start.ts';
import { CTRL_C, DOWN, ENTER, typist, UP } from './support/typist.ts';
import type { World } from './support/world.ts';

const [OWN_SERVER, SKIP] = [UP + UP + ENTER, UP + ENTER];

function begin(world: World, more: Record<string, string> = {}, steps = [askForModel, askForChannel]) {
  const [input, output] = [new PassThrough(), new PassThrough()];
  const environment = {
    DATA_DIR: world.dataDir,
    TELEGRAM_API_ROOT: world.telegram.url,
    AGENT_SANDBOX: 'process',
    AGENT_HARNESS: 'lite',
    EMBEDDING_MODEL: 'off',
    ...more,
  };
  const source = { environment, cwd: world.folder };
  const done = askAndSave(new Interview(source, { input, output }), steps);
  done.catch(() => {});
  return { ...typist(input, output), done, file: join(world.folder, '.env'), settings: () => loadSettings(source) };
}

test('each answer is tried at once, and only what works is added to a private .env', async () => {
  const world = await createWorld();
  const mine = '# my notes\nTZ=Europe/Berlin\n';
  writeFileSync(join(world.folder, '.env'), mine, { mode: 0o644 });
  world.telegram.write('waiting for the hub');
  const { after, seen, done, file } = begin(world, { ANTHROPIC_BASE_URL: world.model.url });
  await after('Where does your model run?', ENTER);
  await after('Paste the API key', `sk-wrong-key${ENTER}`);
  await after('Incorrect API key provided');
  await after('Try another key?', 'y');
  await after('Paste the API key', ` ${MODEL_KEY} ${ENTER}`);
  await after('Which model?', DOWN + ENTER);
  await after('from your phone?', ENTER);
  await after('Paste the token', `777:wrong${ENTER}`);
  await after('@BotFather');
  await after('from your phone?', ENTER);
  await after('Paste the token', BOT_TOKEN + ENTER);
  await done;

  expect(readFileSync(file, 'utf8')).toBe(
    `${mine}ANTHROPIC_API_KEY=${MODEL_KEY}\nMODEL=anthropic/other-model\nTELEGRAM_BOT_TOKEN=${BOT_TOKEN}\n`,
  );
  expect(statSync(file).mode & 0o777).toBe(0o600);
  expect(world.model.last).toMatchObject({ model: 'other-model', results: ['Nothing is scheduled.'] });
  expect(world.telegram.paramsOf('getUpdates')).toEqual([]);
  expect(seen()).toContain(`@${BOT.username}`);
  for (const hidden of [MODEL_KEY, BOT_TOKEN, 'text-embedding']) expect(seen()).not.toContain(hidden);
});

test('a local model takes the place of a hosted one, once Ollama has context enough', async () => {
  const world = await createWorld();
  writeFileSync(join(world.folder, '.env'), 'MODEL=groq/old\nGROQ_API_KEY=old-key\n');
  const gone = `http://127.0.0.1:${await freePort()}`;
  const { after, done, settings } = begin(world);
  world.model.ollamaContext = 4096;
  await after('Keep groq/old', UP + ENTER);
  await after('Its address', gone + ENTER);
  await after('Start the server');
  await after('Keep groq/old', UP + ENTER);
  await after('Its address', `nonsense${ENTER}`);
  await after('not a web address', '\x15' + world.model.url + ENTER);
  await after('Paste the API key', MODEL_KEY + ENTER);
  await after('Which model?', ENTER);
  await after('OLLAMA_CONTEXT_LENGTH');
  world.model.ollamaContext = 32_768;
  await after('Try another of its models?', 'y');
  await after('Which model?', ENTER);
  await after('from your phone?', SKIP);
  await done;
  expect(settings()).toMatchObject({ models: { model: 'local/test-model' } });
});

test("an Anthropic key that is not tied to a workspace is asked for one, and a local model's context is dropped", async () => {
  const world = await createWorld();
  const local = `AI_PROVIDER_URL=${world.model.url}\nAI_MODEL=old\nAI_CONTEXT_TOKENS=8192\n`;
  writeFileSync(join(world.folder, '.env'), local);
  world.model.needsWorkspace = true;
  const { after, done, settings } = begin(world, { ANTHROPIC_BASE_URL: world.model.url });
  await after('Where does your model run?', DOWN + ENTER);
  await after('Paste the API key', MODEL_KEY + ENTER);
  await after("The workspace's ID", `wrkspc_01${ENTER}`);
  await after('Which model?', ENTER);
  await after('from your phone?', SKIP);
  await done;
  expect(settings().models.providers.get('anthropic')?.workspaceId).toBe('wrkspc_01');
  expect(settings().models.contextTokens).toBeUndefined();
});

test("one server's key is not sent to another unless the person says so", async () => {
  const keys: unknown[] = [];
  const other = await serve(({ url, headers }, response) => {
    keys.push(headers.authorization);
    const answer = { choices: [{ message: { content: 'ready' } }] };
    json(response, 200, url === '/v1/models' ? { data: [{ id: 'new' }] } : answer);
  });
  onTestFinished(async () => {
    await other.close();
  });
  const world = await createWorld();
  writeFileSync(
    join(world.folder, '.env'),
    `AI_PROVIDER_URL=${world.model.url}\nAI_MODEL=old\nAI_API_KEY=${MODEL_KEY}`,
  );
  const { after, done, settings } = begin(world);
  await after('Keep local/old', UP + ENTER);
  await after('Its address', other.url + ENTER);
  await after('Use the key in AI_API_KEY?', 'n');
  await after('Which model?', ENTER);
  await after('from your phone?', SKIP);
  await done;
  expect(new Set(keys)).toEqual(new Set([undefined]));
  expect(settings().models.providers.get('local')).toMatchObject({ baseUrl: `${other.url}/v1`, key: undefined });
});

test('a long list of models is searched, and leaving at the channel keeps the model', async () => {
  const world = await createWorld();
  world.model.listed = Array.from({ length: 40 }, (_, index) => `model-${index}`);
  const { after, done, settings } = begin(world, { AI_API_KEY: MODEL_KEY });
  await after('Where does your model run?', OWN_SERVER);
  await after('Its address', world.model.url + ENTER);
  await after('Which model?', `del-37${ENTER}`);
  await after('from your phone?', CTRL_C);
  await expect(done).rejects.toThrow('Setup was left');
  expect(settings().models.model).toBe('local/model-37');
});

test('Matrix is logged in to with a password that is not kept', async () => {
  const homeserver = await serve(({ url, headers }, response, body) => {
    if (url?.endsWith('/whoami') && headers.authorization === 'Bearer syt_new')
      return json(response, 200, { user_id: '@hub:example.org', device_id: 'D' });
    if (url === '/_matrix/client/v3/login' && JSON.parse(body.toString()).password === 'right-password')
      return json(response, 200, { access_token: 'syt_new' });
    json(response, 403, { errcode: 'M_FORBIDDEN', error: 'Invalid username or password' });
  });
  onTestFinished(async () => {
    await homeserver.close();
  });
  const { after, seen, done, file } = begin(await createWorld());
  await after('Where does your model run?', SKIP);
  for (const password of ['wrong-password', 'right-password']) {
    await after('◆  How do you want', DOWN + ENTER);
    expect(existsSync(file)).toBe(false);
    await after("homeserver's address", homeserver.url + ENTER);
    await after('user name', `hub${ENTER}`);
    await after('◆  Its password', password + ENTER);
    await after(password === 'wrong-password' ? 'Invalid username or password' : 'works: @hub:example.org');
  }
  await done;
  expect(readFileSync(file, 'utf8')).toBe(`MATRIX_HOMESERVER_URL=${homeserver.url}\nMATRIX_ACCESS_TOKEN=syt_new\n`);
  expect(seen()).not.toContain('right-password');
});

test('a value that the environment would override is pointed out', async () => {
  const discord = await FakeDiscord.start();
  onTestFinished(async () => {
    await discord.close();
  });
  const { after, done, file } = begin(await createWorld(), { ...discord.env, DISCORD_TOKEN: 'older' });
  await after('Where does your model run?', SKIP);
  await after('from your phone?', DOWN + DOWN + ENTER);
  await after('Paste the token', DISCORD_TOKEN + ENTER);
  await after('DISCORD_TOKEN is also set in the environment');
  await done;
  expect(readFileSync(file, 'utf8')).toBe(`DISCORD_TOKEN=${DISCORD_TOKEN}\n`);
});

test('a search service is told nothing before a yes, which Enter alone is not, and is saved once it answers', async () => {
  const service = await startKeylessSearch('parallel');
  const { after, done, file } = begin(await createWorld(), { SEARCH_MCP_URL: service.url }, [askForSearch]);
  await after('queries go to search.parallel.ai', ENTER);
  await after('will get every query');
  await after('Send searches to Parallel?', ENTER);
  await after('◆  How should agents search');
  expect(service.requests).toBe(0);
  for (const usedUp of [true, false]) {
    service.usedUp = usedUp;
    await after('Not now', ENTER);
    await after('◆  Send searches to Parallel?', 'y');
    await after(usedUp ? 'used up' : 'Search answers');
  }
  await done;
  expect(readFileSync(file, 'utf8')).toBe('SEARCH_PROVIDER=parallel\n');
});

test('the time zone is shown with its time, and asked for until it is right', async () => {
  const world = await createWorld();
  writeFileSync(join(world.folder, '.env'), 'TZ=UTC\n');
  const { after, done, file } = begin(world, {}, [askForTimeZone]);
  await after('(UTC).', 'n');
  await after('such as Europe/Berlin', `CST${ENTER}`);
  await after('several time zones', `\x15america/chicago${ENTER}`);
  await after('(America/Chicago).', ENTER);
  await done;
  expect(readFileSync(file, 'utf8')).toBe('TZ=America/Chicago\n');
});

test('without a terminal, setup says what to do instead', async () => {
  const { code, stderr } = await (await createWorld()).cli(['setup']);
  expect([code, stderr]).toEqual([1, expect.stringContaining('copy .env.example to .env')]);
});
