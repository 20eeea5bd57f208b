// The shipped Compose file and the hub's Dockerfile, on a real engine.
import { appendFileSync, cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFailed, onTestFinished, test } from 'vitest';
import { run } from '../../support/install.ts';
import { until } from '../../support/until.ts';
import { ROOT } from '../../support/world.ts';
import { composeProgram } from './downloads.ts';
import { PrivateEngine } from './engine.ts';
import { field, inShell, status, worldOn } from './hub.ts';

const engine = new PrivateEngine();

beforeAll(async () => {
  await engine.createNamespace();
  await engine.start();
});
afterAll(() => engine.close());

test('`docker compose up -d` builds and starts a hub whose agents reach only /mcp and /llm', async () => {
  const world = await worldOn(engine);
  const project = join(world.folder, 'project');
  const shipped = (await run('git', ['ls-files', '-co', '--exclude-standard'], { cwd: ROOT })).trim().split('\n');
  for (const path of shipped) cpSync(join(ROOT, path), join(project, path));
  const { OWNER, TELEGRAM_BOT_TOKEN, AI_MODEL, AI_API_KEY, AGENT_STARTUP_TIMEOUT } = world.env;
  const gateway = await engine.docker('network', 'inspect', 'bridge', '--format={{(index .IPAM.Config 0).Subnet}}');
  const onHost = async (url: string) => {
    const host = gateway.replace(/0\/\d+$/, '1');
    return (await engine.bringIn(url, host)).replace(host, 'host.docker.internal');
  };
  const env = {
    OWNER,
    TELEGRAM_BOT_TOKEN,
    AI_MODEL,
    AI_API_KEY,
    AGENT_STARTUP_TIMEOUT,
    EMBEDDING_MODEL: 'off',
    MEMORY_LEARN: 'false',
    DOCKER_SOCKET: engine.socket,
    TELEGRAM_API_ROOT: await onHost(world.telegram.url),
    AI_PROVIDER_URL: await onHost(world.model.url),
  };
  const lines = Object.entries(env).map((pair) => pair.join('='));
  writeFileSync(join(project, '.env'), [readFileSync(join(ROOT, '.env.example'), 'utf8'), ...lines].join('\n'));
  const program = await composeProgram();
  const compose = (...args: string[]) => run(program, args, { cwd: project, env: engine.env });
  let logs = '';
  onTestFailed(() => console.error(logs));
  onTestFinished(async () => void (logs = await compose('logs').finally(() => compose('down', '-v'))));

  const { services } = JSON.parse(await compose('--profile=*', 'config', '--format=json'));
  expect(Object.keys(services).toSorted()).toEqual(['browser', 'hub', 'ollama', 'openviking', 'stt']);
  const published = Object.values(services).flatMap(({ ports = [] }: any) => ports);
  expect(published.map(({ host_ip }) => host_ip)).toEqual(['127.0.0.1', '127.0.0.1']);
  expect(JSON.parse(services.openviking.environment.OPENVIKING_CONF_CONTENT).embedding.dense.dimension).toBe(1536);

  await compose('up', '-d', '--wait');
  await until(async () => (await compose('logs', 'hub')).includes('is ready'), 'the image', 240_000);
  const hubsOwn = await engine.docker(
    'inspect',
    'hubbub-hub-1',
    '--format={{.NetworkSettings.Networks.hubbub_default.IPAddress}}',
  );
  const asked = [
    status(`$(dirname ${field('agent', 'mcpUrl')})/healthz`),
    status(`http://${hubsOwn}:7420/healthz`, `--noproxy '*'`),
  ];
  expect(await inShell(world, `echo composed > file; ${asked.join(';')}; true`)).toBe('404 000');
  expect(
    await run('nsenter', [engine.inside[1]!, 'curl', '-s', '--noproxy', '*', 'http://127.0.0.1:7420/healthz']),
  ).toBe('ok\n');
  expect(await engine.docker('top', 'hubbub-hub-1', '-o', 'pid,uid,args')).toMatch(
    / 1000 +node \/app\/cmd\/hubbub.js start/,
  );
  const tools = await compose('exec', '-T', 'hub', 'sh', '-c', 'npx --version; uvx --version; ls -A /app');
  expect(tools).toMatch(/^\d+\.\d+.*\nuvx \d/);
  expect(tools).not.toContain('.env');

  // Its code arrives through the mounted project, which a confined server cannot read.
  await compose(
    'exec',
    '-T',
    'hub',
    'sh',
    '-c',
    'mkdir /tmp/own && cp /project/test/fakes/probing-server.js /tmp/own/probe.mjs',
  );
  appendFileSync(join(project, '.env'), '\nMCP_SERVER_EXT_COMMAND=node /tmp/own/probe.mjs\n');
  // The stand-in image's Node looks for this file where it was first installed.
  appendFileSync(join(project, '.env'), 'MCP_SERVER_EXT_ENV_OPENSSL_CONF=/dev/null\n');
  expect(await compose('exec', '-T', 'hub', 'hubbub', 'server', 'reload')).toContain('ext (limited): ok');
  const refused = ['read /project/.env', 'list /data', 'read /proc/1/environ', 'connect /var/run/docker.sock'];
  const attempts = JSON.stringify({ attempts: ['write own', ...refused] });
  expect(JSON.parse(await compose('exec', '-T', 'hub', 'hubbub', 'call', 'ext_try', attempts, '--json'))).toEqual({
    'write own': 'ok',
    ...Object.fromEntries(refused.map((attempt) => [attempt, 'EACCES'])),
  });

  const chat = await compose('exec', '-T', 'hub', 'sh', '-c', 'echo hello | hubbub chat');
  expect(chat).toContain('You said: hello');

  await compose('down');
  expect(await engine.list('ps', 'hubbub.role')).toEqual([]);
  await compose('up', '-d', '--build', '--wait');
  expect(await compose('exec', '-T', 'hub', 'hubbub', 'shell', 'main', 'cat', 'file')).toBe('composed\n');
}, 600_000);
