import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { examine } from '../cmd/doctor/index.ts';
import { readSettings } from '../hub/config/settings.ts';
import { obey } from './fakes/model.ts';
import { awayFromMidnight } from './support/clock.ts';
import { freePort, json, serve } from './support/serve.ts';
import { createWorld } from './support/start.ts';
import { until } from './support/until.ts';
import { ROOT, type World, type WorldOptions } from './support/world.ts';

const SERVER = `"${process.execPath}" "${join(ROOT, 'test/fakes/noisy-server.js')}"`;

async function worldWithSpeech({ env }: WorldOptions = {}) {
  const speech = await serve((_, response, body) =>
    body.includes('WAVEfmt') ? json(response, 200, { text: '' }) : json(response, 400, {}),
  );
  onTestFinished(async () => {
    await speech.close();
  });
  const world = await createWorld({ harness: 'lite', env: { STT_URL: speech.url, ...env } });
  const encoders = '#!/bin/sh\necho " libx264 libmp3lame libopus libvpx-vp9 "';
  for (const name of ['ffmpeg', 'ffprobe']) writeFileSync(join(world.folder, name), encoders, { mode: 0o755 });
  // No browser is found there.
  world.env.PATH = world.folder;
  return world;
}

/** What is not well, a line each. */
async function troubles(world: World, env: Record<string, string> = {}) {
  const findings = await examine(readSettings({ environment: { ...world.env, ...env }, cwd: world.folder }));
  return findings.filter(({ level }) => level !== 'ok').map(({ level, area, text }) => `${level} ${area} ${text}`);
}

/** A channel connects after the start, and doctor warns of one that has not yet. */
const connected = (world: World) => until(() => world.hub.health().channels.every(({ state }) => state === 'ok'));

const lines = (...patterns: RegExp[]) => patterns.map((pattern) => expect.stringMatching(pattern));

test('a healthy hub takes under 15 lines, running or stopped, and no update is taken from a channel', async () => {
  const world = await worldWithSpeech({ env: { MCP_SERVER_NOTES_COMMAND: SERVER } });
  const stopped = await world.cli(['doctor']);
  expect(stopped).toMatchObject({ code: 0, stdout: expect.stringMatching(/hub +stopped[^]*servers +notes/) });
  expect(world.telegram.paramsOf('getUpdates')).toEqual([]);
  expect(existsSync(world.dataDir)).toBe(false);
  expect(stopped.stdout).toContain('no search (run "hubbub setup search"');

  await world.start();
  await connected(world);
  await until(() => world.hub.thirdParty.all()[0]?.health().state === 'ok');
  const { code, stdout } = await world.cli(['doctor']);
  expect([code, stdout]).toEqual([0, expect.stringMatching(/hub +running[^]*called a tool[^]*No problems\.\n$/)]);
  expect(stdout.trim().split('\n').length).toBeLessThan(15);
});

test('every failure is named with its mend, no secret is shown, and the exit code is 1', async () => {
  const world = await worldWithSpeech();
  const gone = `http://127.0.0.1:${await freePort()}`;
  mkdirSync(join(world.folder, 'bin'));
  const env = {
    AGENT_TIMEOUT: 'soon',
    AI_API_KEY: 'sk-a-wrong-key',
    TELEGRAM_BOT_TOKEN: '777:a-wrong-token',
    AGENT_SANDBOX: 'docker',
    DOCKER_HOST: `unix://${world.folder}/no.sock`,
    MCP_SERVER_NOTES_COMMAND: 'no-such-program',
    WORKSPACE_AREA_DOCS: join(world.folder, 'missing'),
    BROWSER_PATH: join(world.folder, 'bin/chromium'),
    ...Object.fromEntries(['STT_URL', 'OPENVIKING_URL', 'SEARCH_URL'].map((name) => [name, gone])),
  };
  const { code, stdout } = await world.cli(['doctor'], { env });
  expect(code).toBe(1);
  expect(stdout.split('\n').filter((line) => line.startsWith('✗'))).toEqual(
    lines(
      /settings +AGENT_TIMEOUT: .*45s/,
      /model .*Check AI_API_KEY/,
      /sandbox .*Start Docker/,
      /telegram .*@BotFather/,
      /servers +notes: .*no-such-program/,
      /servers +workspace: /,
      /speech: .*STT_URL/,
      /openviking: .*OPENVIKING_URL/,
      /search: .*SEARCH_URL/,
      /browser: BROWSER_PATH/,
    ),
  );
  expect(stdout).not.toMatch(/a-wrong/);
});

test("each model has to finish a turn with a tool call, and a failure is told in the provider's words", async () => {
  const world = await worldWithSpeech();
  expect(await troubles(world, { MODEL_FALLBACK: 'missing' })).toEqual(
    lines(/^fail model .*does not know the model missing/),
  );
  expect(world.model.last.results).toEqual(['Nothing is scheduled.']);

  world.model.script = (request) =>
    request.results.length > 0 ? { status: 400, error: 'Roles must alternate' } : obey(request);
  expect(await troubles(world)).toEqual(lines(/^fail model .*Roles must alternate/));
  world.model.script = () => ({ text: 'ready' });
  expect(await troubles(world)).toEqual([]);
});

test('a context of Ollama that is too small, or smaller than the hub counts on, is found', async () => {
  const world = await worldWithSpeech();
  world.model.ollamaContext = 4096;
  expect(await troubles(world)).toEqual(lines(/^fail model .*4,?096 tokens.*OLLAMA_CONTEXT_LENGTH/));
  world.model.ollamaContext = 16_384;
  expect(await troubles(world, { AI_CONTEXT_TOKENS: '32000' })).toEqual(lines(/^fail model .*AI_CONTEXT_TOKENS=16384/));
});

test('it says why a hub with good credentials is quiet', async () => {
  const world = await worldWithSpeech({
    env: { INITIAL_GROUP_JID: 'tg:-100', DAILY_TOKEN_BUDGET: '50', ...awayFromMidnight() },
  });
  await world.start();
  await world.say('Hello');
  world.telegram.bot.can_read_all_group_messages = false;
  const expected = lines(/^warn budget .*DAILY_TOKEN_BUDGET/, /^fail telegram .*privacy mode.*tg:-100.*\/setprivacy/);
  expect(await troubles(world)).toEqual(expected);
  expect(await troubles(world, { MCP_SERVER_NEW_COMMAND: SERVER })).toContainEqual(lines(/server reload/)[0]);
  expect(await troubles(world, { HUB_TOKEN: 'another' })).toContainEqual(lines(/^fail hub .*HUB_TOKEN/)[0]);
  expect(await troubles(world, { HUB_PORT: String(await freePort()) })).toContainEqual(
    lines(/^fail hub .*not on port/)[0],
  );
  await world.stop();
  expect(await troubles(world)).toEqual(expected);
});

test('a hub that was started before its model was set or changed has to be restarted', async () => {
  const world = await worldWithSpeech({ env: { AI_MODEL: '' } });
  await world.start();
  await connected(world);
  expect(await troubles(world, { AI_MODEL: 'test-model' })).toEqual(lines(/^fail model .*Restart/));
  world.env.AI_MODEL = 'test-model';
  await world.restart();
  await connected(world);
  expect(await troubles(world, { AI_MODEL: 'other-model' })).toEqual(lines(/^warn model .*test-model.*Restart/));
});

test('a database that the next start brings up to date is not taken for an unpaired one', async () => {
  const world = await worldWithSpeech();
  await world.start();
  await world.stop();
  using database = new DatabaseSync(join(world.dataDir, 'hubbub.db'));
  database.exec('PRAGMA user_version = 0');
  expect(await troubles(world, { OWNER: '' })).toEqual([]);
});

test('a missing model, an unpaired bot and a damaged database are found', async () => {
  const world = await worldWithSpeech({ env: { AI_MODEL: '', OWNER: '' } });
  expect(await troubles(world)).toEqual(lines(/^fail model .*hubbub setup/, /^warn owner .*groups_invite/));
  mkdirSync(world.dataDir);
  writeFileSync(join(world.dataDir, 'hubbub.db'), 'not a database'.repeat(100));
  expect(await troubles(world)).toEqual(lines(/^fail data .*restore a backup/, /^fail model /));
});
