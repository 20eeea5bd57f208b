// The gateway against the official conformance suite and the protocol's reference servers.
import { spawn } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, existsSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, type McpHttpHandler } from '@modelcontextprotocol/server';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { textOf } from '../../hub/gateway/upstream.ts';
import { writeAtomically } from '../../hub/runtime/files.ts';
import { conformanceServer } from '../fakes/conformance-server.ts';
import { calling } from '../fakes/model.ts';
import { pythonEnvironment, run } from '../support/install.ts';
import { ON_LOOPBACK, referencePrograms } from '../support/reference-servers.ts';
import { freePort, serve } from '../support/serve.ts';
import { createWorld, startWorld } from '../support/start.ts';
import { until } from '../support/until.ts';
import { OWNER_TOKEN, ROOT } from '../support/world.ts';

let program: (name: string) => string;
beforeAll(async () => {
  program = await referencePrograms();
});

async function served(handler: Parameters<typeof serve>[0]) {
  const { url, close } = await serve(handler);
  onTestFinished(() => close().then(() => {}));
  return url;
}

async function modernFixture() {
  const handler: McpHttpHandler = createMcpHandler(() => conformanceServer((event) => handler.bus.publish(event)), {
    legacy: 'reject',
  });
  const url = await served((incoming, response, body) =>
    toNodeHandler(handler)(incoming, response, body.length ? JSON.parse(String(body)) : undefined),
  );
  return { MCP_SERVER_SUITE_URL: url };
}
const olderFixture = async () => ({
  MCP_SERVER_SUITE_COMMAND: `node "${join(ROOT, 'test/fakes/conformance-server.ts')}"`,
});

const newerFixture = async () => ({
  MCP_SERVER_SUITE_COMMAND: `${(await olderFixture()).MCP_SERVER_SUITE_COMMAND} --modern`,
});

/** The suite cannot send a token. This adds one, and keeps Host and Origin. */
const relayTo = (hub: string) =>
  served(({ method, url, headers }, response, body) => {
    const onward = request(
      hub + url,
      { method, headers: { ...headers, authorization: `Bearer ${OWNER_TOKEN}` } },
      (answer) => {
        response.writeHead(answer.statusCode!, answer.headers).flushHeaders();
        answer.on('error', () => response.destroy()).pipe(response);
      },
    );
    response.on('close', () => onward.destroy());
    onward.on('error', () => response.destroy()).end(body);
  });

test.for([
  { revision: '2025-11-25', scenarios: 30, behind: '2025 on stdio', fixture: olderFixture },
  { revision: '2025-11-25', scenarios: 30, behind: '2026 on stdio', fixture: newerFixture },
  { revision: '2026-07-28', scenarios: 37, behind: '2026 on HTTP', fixture: modernFixture },
])(
  'all $scenarios scenarios of $revision pass through the hub, to a server of $behind',
  async ({ revision, scenarios, fixture }) => {
    const world = await startWorld({ env: await fixture() });
    const url = `${await relayTo(world.url)}/mcp/suite`;
    const folder = join(world.folder, 'results');
    const output = await run('node', [
      program('conformance'),
      'server',
      '--url',
      url,
      '--requirements',
      revision,
      '-o',
      folder,
    ]).catch((error) => `${error.stdout}\nThe suite failed.`);

    const requirements = readFileSync(join(program('conformance'), `../../requirements/${revision}.yaml`), 'utf8');
    const required = /^server:\n((?: .*\n)+)/m.exec(requirements)![1]!.match(/(?<=^ {2}- )\S+/gm)!;
    const faults = required.flatMap((name) => {
      const own = readdirSync(folder).find((each) => new RegExp(`^server-${name}-\\d{4}`).test(each))!;
      const checks: { status: string }[] = JSON.parse(readFileSync(join(folder, own, 'checks.json'), 'utf8'));
      return checks.some(({ status }) => status === 'SUCCESS')
        ? checks.filter(({ status }) => /FAILURE|WARNING/.test(status))
        : [name];
    });
    expect(required).toHaveLength(scenarios);
    expect(faults).toEqual([]);
    expect(output).not.toContain('The suite failed.');
  },
);

test.for(['legacy', 'auto'] as const)('server-everything works whole for a client that negotiates %s', async (mode) => {
  const world = await startWorld({ env: { MCP_SERVER_ALL_COMMAND: `node "${program('server-everything')}" stdio` } });
  await world.hub.thirdParty.started();
  const client = await world.connect(OWNER_TOKEN, '/mcp', {
    versionNegotiation: { mode },
    capabilities: { sampling: {}, elicitation: {} },
  });
  client.setRequestHandler('sampling/createMessage', () => ({
    role: 'assistant',
    model: 'm',
    content: { type: 'text', text: 'sampled words' },
  }));
  client.setRequestHandler('elicitation/create', () => ({ action: 'accept', content: { name: 'elicited name' } }));
  const call = (name: string, args = {}, options = {}) =>
    client.callTool({ name: `all_${name}`, arguments: args }, options);
  await until(() => world.hub.catalog.find('all_trigger-sampling-request'));
  await client.listTools();

  expect(textOf(await call('echo', { message: 'hi' }))).toBe('Echo: hi');
  expect((await call('get-tiny-image')).content).toContainEqual(expect.objectContaining({ type: 'image' }));
  expect((await call('get-structured-content', { location: 'Chicago' })).structuredContent).toHaveProperty(
    'temperature',
  );
  expect(textOf(await call('trigger-sampling-request', { prompt: 'x' }))).toContain('sampled words');
  expect(textOf(await call('trigger-elicitation-request'))).toContain('elicited name');
  const steps: number[] = [];
  await call(
    'trigger-long-running-operation',
    { duration: 0.3, steps: 3 },
    { onprogress: ({ progress }: any) => steps.push(progress) },
  );
  expect(steps).toEqual([1, 2, 3]);

  const { resources } = await client.listResources();
  const document = resources.find(({ uri }) => uri.startsWith('demo://'))!;
  expect((await client.readResource(document)).contents[0]).toHaveProperty('text');
  expect((await client.readResource({ uri: 'demo://resource/dynamic/blob/1' })).contents[0]).toHaveProperty('blob');
  const { messages } = await client.getPrompt({ name: 'all_args-prompt', arguments: { city: 'Oslo' } });
  expect(JSON.stringify(messages)).toContain('Oslo');
  const ref = { type: 'ref/prompt', name: 'all_completable-prompt' } as const;
  expect((await client.complete({ ref, argument: { name: 'department', value: 'E' } })).completion.values).toEqual([
    'Engineering',
  ]);

  const updated = new Promise((resolve) =>
    client.setNotificationHandler('notifications/resources/updated', ({ params }) => resolve(params.uri)),
  );
  await (mode === 'auto'
    ? client.listen({ resourceSubscriptions: [document.uri] })
    : client.subscribeResource({ uri: document.uri }));
  await call('toggle-subscriber-updates');
  expect(await updated).toBe(document.uri);
});

test.for([
  ['streamableHttp', '/mcp'],
  ['sse', '/sse'],
] as const)('server-everything is reached over %s, and again after its restart', async ([transport, path]) => {
  const port = await freePort();
  const start = () => {
    const child = spawn(process.execPath, ['--import', ON_LOOPBACK, program('server-everything'), transport], {
      env: { PORT: String(port) },
      stdio: 'ignore',
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    return child;
  };
  const first = start();
  const world = await startWorld({ env: { MCP_SERVER_ALL_URL: `http://127.0.0.1:${port}${path}` } });
  const echoes = async () => (await world.call('all_echo', { message: 'hi' })).text === 'Echo: hi';

  await until(echoes);
  first.kill('SIGKILL');
  await until(() => world.hub.thirdParty.named('all').health().state === 'down');
  start();
  await until(echoes);
  expect((await world.call('admin_servers')).data.servers).toMatchObject([{ name: 'all', state: 'ok' }]);
});

test('npx and uvx download and run their servers while confined', async () => {
  const uv = await pythonEnvironment('uv', ['uv==0.13.15']);
  const world = await createWorld({ env: { PATH: `${uv}:${process.env.PATH}` } });
  const notes = join(world.folder, 'notes');
  mkdirSync(notes);
  // The hub's own, which neither must stumble over on its way up from its home.
  for (const file of ['.env', 'package.json', 'data/secret']) writeAtomically(join(world.folder, file), '');
  world.env.MCP_SERVER_FILES_COMMAND = `npx -y @modelcontextprotocol/server-filesystem@2026.8.31 ./notes ./data`;
  world.env.MCP_SERVER_TIME_COMMAND = 'uvx mcp-server-time';
  for (const [name, value] of Object.entries(process.env))
    if (value && /^(NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|HTTPS_PROXY)$/.test(name))
      for (const server of ['FILES', 'TIME']) world.env[`MCP_SERVER_${server}_ENV_${name}`] = value;
  await world.start();
  // A download that outlasts one attempt goes on in the next.
  await until(() => world.hub.thirdParty.all().every((server) => server.health().state === 'ok'), 'both', 200_000);

  expect((await world.call('time_get_current_time', { timezone: 'Asia/Tokyo' })).text).toContain('+09:00');
  await world.call('files_write_file', { path: join(notes, 'list.txt'), content: 'oat milk' });
  expect(readFileSync(join(notes, 'list.txt'), 'utf8')).toBe('oat milk');
  expect((await world.call('files_read_text_file', { path: join(world.dataDir, 'secret') })).text).toMatch(
    /EACCES|EPERM/,
  );
}, 300_000);

test('the real OpenCode writes a file through server-filesystem, once the owner has said yes', async () => {
  const world = await createWorld({ harness: 'opencode' });
  const path = join(world.folder, 'my notes', 'list.txt');
  mkdirSync(join(path, '..'));
  world.env.MCP_SERVER_FILES_COMMAND = `node "${program('server-filesystem')}" "${join(path, '..')}"`;
  world.env.MCP_SERVER_FILES_ALLOW = 'read_*';
  await world.start();
  await world.hub.thirdParty.started();

  expect(await world.say(calling('files_write_file', { path, content: 'oat milk' }))).toMatch(
    /Approval #1: .*\nThis is files_write_file/,
  );
  expect(existsSync(path)).toBe(false);
  expect(await world.say('yes')).toContain('✓ files_write_file');
  expect(readFileSync(path, 'utf8')).toBe('oat milk');
  expect(await world.say(calling('files_read_text_file', { path }))).toMatch(/outside-data[^]*oat milk/);
  expect(world.model.last.tools.filter((name) => name.includes('mcp_resource'))).toEqual([]);
});
