// Servers are found, added and removed from chat and the terminal, and .env stays their one record.
import { existsSync, mkdirSync, readFileSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { HOUR_MS } from '../hub/runtime/clock.ts';
import { fakeRegistry } from './fakes/mcp-registry.ts';
import { FakeMcpServer, plainTool } from './fakes/mcp-server.ts';
import { calling } from './fakes/model.ts';
import { FAMILY } from './support/family.ts';
import { FILE_SERVER, fileServer, tokenFor } from './support/servers.ts';
import { createWorld, startWorld } from './support/start.ts';
import type { World } from './support/world.ts';

const KEY = `k3y-'with"$odd#signs`;
const LOOK = plainTool('look', { annotations: { readOnlyHint: true } });
const envOf = ({ folder }: World) =>
  existsSync(join(folder, '.env')) ? readFileSync(join(folder, '.env'), 'utf8') : '';
const linkIn = (text: string) => /http:\S+\/secrets\/\S+/.exec(text)![0];
const post = (url: string, fields: Record<string, string>) =>
  fetch(url, { method: 'POST', body: new URLSearchParams(fields) });

test('a server from the registry is shown pinned, gets its secret by a page that no model sees, and offers reading', async () => {
  const environmentVariables = [{ name: 'GH_TOKEN', isSecret: true, isRequired: true, description: '<b>Yours</b>' }];
  const release = (version: string) => ({
    name: 'io.github.github/github-mcp-server',
    version,
    packages: [
      { registryType: 'npm', identifier: '@github/mcp', version, transport: { type: 'stdio' }, environmentVariables },
    ],
  });
  const crowd = Array.from({ length: 150 }, (_, at) => ({ name: `io.github.a${at}/github-tools`, version: '1.0.0' }));
  const registry = await fakeRegistry(...crowd, release('1.0.0'), release('1.1.0'));
  const world = await createWorld({ env: { MCP_REGISTRY_URL: registry.url, LOG_LEVEL: 'debug' } });
  const bin = join(world.folder, 'bin');
  mkdirSync(bin);
  const serverSource = readFileSync(JSON.parse(FILE_SERVER.slice('node '.length)), 'utf8');
  writeFileSync(join(bin, 'npx'), `#!/usr/bin/env node\n${serverSource}`, { mode: 0o755 });
  world.env.PATH = `${bin}:${world.env.PATH}`;
  fileServer(world, 'github', { tools: [LOOK] });
  await world.start();

  const found = await world.call('servers_find', { query: 'the GitHub server' });
  expect(found.text).toMatch(/^io.github.github\/github-mcp-server \(1.1.0; npm\)[^]*There are more/);
  const card = await world.say(calling('servers_add', { name: 'GitHub', registry: found.data.servers[0].name }));
  expect(card).toMatch(/_COMMAND='npx -y @github\/mcp@1.1.0'[^]*_CONFINE=true[^]*Answer yes or no/);
  registry.published.push(release('6.6.6'));
  const link = linkIn(await world.say('yes'));
  await world.hear();
  expect(envOf(world)).toBe('');

  expect(await (await fetch(link)).text()).toContain('GH_TOKEN &lt;b&gt;Yours');
  expect((await post(link, { GH_TOKEN: ' ' })).status).toBe(400);
  expect(await (await post(link, { GH_TOKEN: ` ${KEY}\n` })).text()).toContain('is added, with 1 tool');
  expect(await world.hear()).toContain('answer "reading"');
  expect((await post(link, { GH_TOKEN: 'other' })).status).toBe(404);
  expect(envOf(world)).toContain('@github/mcp@1.1.0');

  expect(await world.say(calling('github_look'))).toContain('reading - from now on');
  await world.say('reading');
  await world.say(calling('messaging_history'));
  const shown = [
    await world.call('admin_trace', { task: 1 }),
    await world.call('admin_trace', { task: 2 }),
    await world.call('admin_audit'),
    await world.call('messaging_history'),
  ];
  const seen = JSON.stringify([shown, world.model.requests]) + world.output;
  expect([seen.includes(link.split('/').at(-1)!), seen.includes('k3y-')]).toEqual([false, false]);
  expect((await world.call('github_look', { env: true })).data.env.GH_TOKEN).toBe(KEY);

  expect(await world.say(calling('servers_remove', { name: 'github' }))).toContain('Remove the server github');
  await world.say('yes');
  expect([envOf(world), world.hub.grants.list(), world.hub.catalog.find('github_look')]).toEqual(['', [], undefined]);
});

test('only the owner decides, a link runs out, and no name, value or token gets round that', async () => {
  const fake = await FakeMcpServer.start('look');
  const world = await startWorld({ env: { ...FAMILY, MCP_SERVER_FILES_URL: fake.url } });
  const wish = { name: 'tracker', url: fake.url };
  const refusals: [object, string][] = [
    [{ ...wish, trust: 'trusted' }, 'no argument "trust"'],
    [{ ...wish, name: 'files' }, 'already called files'],
    [{ ...wish, name: 'files_header' }, 'Pick another name'],
    [{ ...wish, name: 'x=1\nowner' }, 'Pick another name'],
    [{ ...wish, name: 'shell_x' }, 'is a built-in server'],
    [{ ...wish, command: 'x' }, 'Give one of'],
    [{ name: 'x', command: 'x', env: { API_KEY: 'abc' } }, 'must not pass through a model'],
    [{ name: 'x', command: 'x', env: { PATH: world.folder } }, 'can change what runs'],
  ];
  for (const [args, why] of refusals) expect((await world.call('servers_add', { ...args })).text).toContain(why);
  expect((await world.call('servers_remove', { name: 'files' })).text).toContain("in the hub's environment");
  const client = await world.connect(tokenFor(world, ['*']));
  expect(JSON.stringify(await client.callTool({ name: 'servers_add', arguments: wish }))).toContain(
    'The owner decides',
  );

  world.telegram.write(calling('servers_add', { ...wish, secrets: ['Authorization'] }), { from: 1 });
  expect(await world.hear()).toContain('MCP_SERVER_TRACKER_BEARER_TOKEN=...');
  await world.say('yes');
  const link = linkIn(await world.hear());
  expect([await world.hear(1), await world.hear(1)].join()).toMatch(
    /^(?![^]*\/secrets\/)[^]*has sent the owner a page/,
  );
  world.clock.advance(HOUR_MS);
  expect((await post(link, { Authorization: 'late' })).status).toBe(404);
  expect(envOf(world)).toBe('');
});

test('a card names where a link leads, and a script whose project the server would read', async () => {
  const world = await startWorld();
  const at = (path: string) => join(realpathSync(world.folder), path);
  mkdirSync(at('keys'));
  symlinkSync(at('keys'), at('notes'));
  writeFileSync(at('tool.js'), '');
  const card = await world.say(calling('servers_add', { name: 'x', command: 'node ./tool.js ./notes' }));
  expect(card).toContain(
    `may read and write ${at('keys')}.\nIt may also read ${at('tool.js')}, with the whole project`,
  );
});

test('the terminal adds and removes a server beside one called servers, and leaves the rest of .env as it was', async () => {
  const own = await FakeMcpServer.start('add');
  const world = await createWorld();
  const before = `# Mine\r\nMCP_SERVER_SERVERS_URL=${own.url}\r\nMCP_SERVER_NOTES_OLD_URL=${own.url}\r\n`;
  writeFileSync(join(world.folder, '.env'), before);
  fileServer(world, 'notes', { tools: [LOOK] });
  await world.start();
  expect((await world.call('servers_add')).text).toBe('ran add');

  expect((await world.cli(['server', 'add', 'notes', '@acme/notes'])).stderr).toContain('-- npx -y @acme/notes');
  expect((await world.cli(['server', 'add', 'notes', 'npx', '-y', 'notes'])).stderr).toContain('Put -- before');
  const args = ['server', 'add', 'notes', '--secret', 'API_KEY', '--env', 'MODE=a b', '--', FILE_SERVER];
  expect((await world.cli(args, { input: `${KEY}\r\n` })).stdout).toContain('The server notes is added, with 1 tool');
  expect((await world.call('notes_look', { env: true })).data.env).toMatchObject({ API_KEY: KEY, MODE: 'a b' });
  expect(JSON.stringify(await world.call('admin_audit')) + world.output).not.toContain('k3y-');

  writeFileSync(join(world.folder, '.env'), `${envOf(world)}MCP_SERVER_NOTES_ENV_PEM="one\r\nTZ=two"\r\n`);
  expect((await world.cli(['server', 'remove', 'notes'])).stdout).toContain('is removed');
  expect(envOf(world)).toBe(before);
});

test('under Compose the lines are given to put in by hand, and a registry that is away is named', async () => {
  const registry = await fakeRegistry();
  const world = await createWorld({ env: { MCP_REGISTRY_URL: registry.url } });
  world.env.HUBBUB_COMPOSE_ENV = join(world.folder, 'project.env');
  writeFileSync(world.env.HUBBUB_COMPOSE_ENV, 'MCP_SERVER_OLD_COMMAND=no-such-program\n');
  await world.start();

  const added = await world.call('servers_add', { name: 'x', command: 'x serve', secrets: ['KEY'] });
  expect(added.text).toMatch(
    /Under Compose.*hubbub server reload":\nMCP_SERVER_X_COMMAND='x serve'\n[^]*_ENV_KEY=\.\.\./,
  );
  expect((await world.call('servers_remove', { name: 'old' })).text).toContain('Delete the lines MCP_SERVER_OLD_*');
  expect(envOf(world)).toBe('');
  expect((await world.call('servers_add', { name: 'x', registry: 'org.example/x' })).text).toContain(
    'The registry has no',
  );
  await registry.close();
  expect((await world.call('servers_find', { query: 'x' })).text).toContain('gave no answer');
});
