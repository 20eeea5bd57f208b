// The choice of sandbox and its settings, where no engine runs. test/services/docker/ has the rest.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { readGroupTools } from '../agent/opencode/group-tools.ts';
import { checkSandbox } from '../cmd/doctor/checks.ts';
import { forwardedTo } from '../hub/config/containers.ts';
import { readSettings } from '../hub/config/settings.ts';
import { shippedImage } from '../hub/config/images.ts';
import { OPENCODE_VERSION } from '../hub/runtime/package.ts';
import { recipeOf } from '../hub/sandboxes/docker/recipes.ts';
import { json, serve } from './support/serve.ts';
import { createWorld } from './support/start.ts';
import { until } from './support/until.ts';

async function withoutEngine(sandbox: string) {
  const world = await createWorld({ env: { AGENT_SANDBOX: sandbox } });
  world.env.DOCKER_HOST = `unix://${join(world.folder, 'none.sock')}`;
  return world;
}

/** A hub on a server that has no container, network or image, and whose pulls fail, but for what `answers` has. */
async function onBareEngine(info: object, env: Record<string, string> = {}, answers?: (url: string) => unknown) {
  const server = await serve(({ url = '' }, response) => {
    const answer = answers?.(decodeURIComponent(url));
    if (answer) return json(response, 200, answer);
    if (url.startsWith('/images/create')) return json(response, 200, { errorDetail: { message: 'no space left' } });
    if (/^\/(images|containers)\/.+\/json/.test(url)) return json(response, 404, { message: 'not found' });
    return json(response, 200, url === '/info' ? { ServerVersion: '1', NCPU: 2, ...info } : []);
  });
  onTestFinished(async () => {
    await server.close();
  });
  const DOCKER_HOST = server.url.replace('http', 'tcp');
  const world = await createWorld({ env: { AGENT_SANDBOX: 'auto', DOCKER_HOST, ...env } });
  await world.start();
  return world;
}

test('without an engine, auto takes the process sandbox and says why', async () => {
  const world = await withoutEngine('auto');
  await world.start();
  expect(world.output).toMatch(/process sandbox.*No Docker engine answers at \S+none\.sock/);
  expect(await world.say('Hello')).toBe('You said: Hello');
});

test('an explicit docker never falls back', async () => {
  const world = await withoutEngine('docker');
  await expect(world.start()).rejects.toThrow(/AGENT_SANDBOX=docker cannot be used.*Start Docker/);
  world.env.DOCKER_HOST = 'ssh://me@engine.invalid';
  await expect(world.start()).rejects.toThrow('ssh -L');
});

test('only auto asks at DOCKER_HOST, once, and does not take any server for an engine', async () => {
  const asked: unknown[] = [];
  const server = await serve((request, response) => response.writeHead(404).end(String(asked.push(request.url))));
  onTestFinished(async () => {
    await server.close();
  });
  const world = await createWorld({ env: { DOCKER_HOST: server.url.replace('http', 'tcp') } });
  await world.start();
  expect(asked).toEqual([]);
  world.env.AGENT_SANDBOX = 'auto';
  await world.restart();
  expect([asked, world.hub.sandbox.hasShell]).toEqual([['/_ping'], false]);
});

test("auto does not take Ubuntu's snap, which would start no container, and says so", async () => {
  const world = await onBareEngine({ DockerRootDir: '/var/snap/docker/common/var-lib-docker' });
  expect(world.output).toMatch(/process sandbox.*snap.*Install Docker from apt/);
});

test('a pull that fails is reported with its cause, in the form of newer engines too', async () => {
  const world = await onBareEngine({}, { AGENT_IMAGE: 'registry.invalid/agent' });
  await until(() => world.hub.sandbox.health().state === 'down', 'the pull to fail');
  expect(world.hub.sandbox.health().detail).toContain('could not be pulled (no space left)');
});

test("Claude Code's image is never built unasked, and its terms come before the build", async () => {
  const world = await onBareEngine({}, { AGENT_IMAGE: 'registry.invalid/agent' });
  const preparing = world.hub.sandbox.prepare?.('claude-code', new AbortController().signal, () => {});
  await expect(preparing).rejects.toThrow('the owner builds its image: run "hubbub image build claude-code"');
  expect(await world.cli(['image', 'build', 'claude-code'])).toMatchObject({
    code: 1,
    stdout: expect.stringMatching(/proprietary[^]*commercial-terms/),
    stderr: 'Nothing was built. Add --yes to accept these terms.\n',
  });
});

test("after an upgrade, Claude Code's image is built again for an owner who has built one before", async () => {
  const world = await onBareEngine({}, { AGENT_HARNESS: 'lite' }, (url) => {
    if (url.startsWith('/images/json') && url.includes('["hubbub-claude-code"]')) return [{ Id: 'earlier' }];
    return url.startsWith('/build') && { error: 'a build began' };
  });
  const preparing = world.hub.sandbox.prepare?.('claude-code', new AbortController().signal, () => {});
  await expect(preparing).rejects.toThrow('a build began');
});

test("an image of ours whose registry's copy is outdated is built again, and not pulled for every turn", async () => {
  const name = 'registry.invalid/codex';
  const asked: string[] = [];
  const world = await onBareEngine({}, { AGENT_HARNESS: 'lite', AGENT_IMAGE_CODEX: name }, (url) => {
    const [, making] = /^\/(images\/create|build)/.exec(url) ?? [];
    if (making) return { stream: String(asked.push(making)) };
    const digest = asked.includes('build') ? recipeOf('codex').digest : 'earlier';
    const Labels = { 'hubbub.built-from': `${name} ${digest}` };
    return /^\/images\/.+\/json/.test(url) && { Id: digest, Config: { Labels } };
  });
  for (const _ of [1, 2]) await world.hub.sandbox.prepare?.('codex', new AbortController().signal, () => {});
  expect(asked).toEqual(['images/create', 'build']);
});

test('a group cannot be given an image of your own before one is named', async () => {
  const world = await onBareEngine({}, { AGENT_HARNESS: 'lite' });
  const { text } = await world.call('groups_update', { group: 'main', harness: 'acp' });
  expect(text).toContain('Name it in AGENT_IMAGE_ACP');
});

test('doctor does not promise the process sandbox where the hub would not take it, or could not use it', async () => {
  const world = await onBareEngine({}, { AGENT_HARNESS: 'acp', AGENT_IMAGE: 'missing' });
  const check = async (more = {}) => {
    const settings = readSettings({ environment: { ...world.env, ...more }, cwd: world.folder });
    return JSON.stringify(await checkSandbox({ settings, log: world.hub.log, groups: [], running: false }));
  };
  expect(await check()).toMatch(/"fail".*"The engine has no image missing/);
  const DOCKER_HOST = `unix://${join(world.folder, 'none.sock')}`;
  expect(await check({ DOCKER_HOST })).toMatch(/"fail".*runs only in a container\. No Docker engine answers/);
});

test('/stop ends a turn whose file is still waiting for its workspace', async () => {
  const world = await createWorld();
  await world.start();
  const writing = Promise.withResolvers<void>();
  const write = () => new Promise(() => writing.resolve());
  Object.assign(world.hub.sandbox, { workspaces: { write } });
  world.telegram.writeFile({ name: 'list.csv', mime: 'text/csv', bytes: 'milk,2' });
  await writing.promise;
  expect(await world.say('/stop')).toBe('Stopped 1 task.');
  expect(await world.say('Hello')).toBe('You said: Hello');
});

test.for([
  [{ AGENT_FORWARD_ENV: 'COLOUR,TELEGRAM_BOT_TOKEN' }, 'TELEGRAM_BOT_TOKEN is a secret of the hub'],
  [{ AGENT_FORWARD_ENV: 'AI_API_KEY' }, 'AI_API_KEY is a secret of the hub'],
  [{ AGENT_FORWARD_ENV: 'COLOUR=green' }, 'without values'],
  [{ AGENT_MEMORY: '2' }, 'such as 2g'],
  [{ AGENT_CPUS: 'all' }, 'number of cores'],
] as const)('%o is refused with its mend', async ([env, mend]) => {
  const world = await createWorld({ env });
  expect(readSettings({ environment: world.env, cwd: world.folder }).problems).toEqual([expect.stringContaining(mend)]);
});

test("the agents' image pins the OpenCode that the hub's client is for", () => {
  expect(recipeOf('opencode').args).toEqual({ OPENCODE_VERSION, BASE_IMAGE: shippedImage('base') });
});

test("a group's broken opencode.json is reported and adds nothing", async () => {
  const path = join((await createWorld()).folder, 'opencode.json');
  expect(readGroupTools(path)).toEqual({ mcp: {}, problems: [] });
  writeFileSync(path, '{ "mcp": ');
  expect(readGroupTools(path)).toEqual({ mcp: {}, problems: [expect.stringContaining('SyntaxError')] });
});

test.for([
  [undefined, ['main']],
  ['family', ['main', 'family']],
  ['*', ['main', 'family', 'ann']],
] as const)('with AGENT_FORWARD_GROUPS=%s, forwarded variables go to %j', ([named, getting]) => {
  const environment = { AGENT_FORWARD_ENV: 'COLOUR', COLOUR: 'green', AGENT_FORWARD_GROUPS: named };
  const { containers } = readSettings({ environment, cwd: import.meta.dirname });
  expect(['main', 'family', 'ann'].filter((id) => forwardedTo(id, containers).COLOUR === 'green')).toEqual(getting);
});
