// What a `_COMMAND` server can reach. Every file, socket and process that it tries is the test's own.
import { once } from 'node:events';
import { cpSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { readSettings } from '../hub/config/settings.ts';
import { landlockVersion } from '../hub/gateway/third-party/confine/landlock.ts';
import { connect } from '../hub/gateway/third-party/connect.ts';
import { launch } from '../hub/gateway/third-party/launch.ts';
import { startChild } from '../hub/runtime/child.ts';
import { healthOf } from './support/servers.ts';
import { createWorld } from './support/start.ts';
import { ROOT, type World } from './support/world.ts';

const kernel = await landlockVersion();
const PROBE = join(ROOT, 'test/fakes/probing-server.js');
const onLinux = process.platform === 'linux';

async function worldWithFiles() {
  const world = await createWorld();
  const at = (path: string) => join(world.folder, path);
  for (const file of ['.env', 'data/secret', 'my notes/a', 'extra/b', 'private/key']) {
    mkdirSync(dirname(at(file)), { recursive: true });
    writeFileSync(at(file), '# text\n');
  }
  return { world, at };
}

async function start(world: World, variables: Record<string, string>) {
  for (const [name, value] of Object.entries(variables)) world.env[`MCP_SERVER_${name}`] = value;
  await world.start();
  await world.hub.thirdParty.started();
}

/** Both lists as they turn out. An attempt that fails for another cause than a refusal is in neither. */
async function outcomes(
  world: World,
  { allowed, refused }: { allowed: string[]; refused: string[] },
  version = kernel,
) {
  const attempts = [...allowed, ...refused];
  const { settings, clock, log } = world.hub;
  const server = settings.servers.find(({ name }) => name === 'ext')!;
  const { client } = await connect(
    server,
    { settings, clock, log, landlockVersion: version },
    () => {},
    new AbortController().signal,
  );
  onTestFinished(() => client.close());
  const data: any = (await client.callTool({ name: 'try', arguments: { attempts } })).structuredContent;
  return {
    allowed: attempts.filter((attempt) => data[attempt] === 'ok'),
    refused: attempts.filter((attempt) => /EACCES|EPERM|EXDEV/.test(data[attempt])),
  };
}

test.for([...new Set([kernel, Math.min(kernel, 1)])])(
  'a server reaches what it names and the network, and nothing of the hub or the owner (Landlock %i)',
  async (version) => {
    const { world, at } = await worldWithFiles();
    const socket = createServer().listen(at('extra/docker.sock'));
    await once(socket, 'listening');
    const neighbour = startChild('/bin/sleep', ['60'], { env: { KEY: 'secret' } });
    onTestFinished(() => (socket.close(), neighbour.stop()));
    symlinkSync(at('private'), at('extra/planted'));
    symlinkSync(at('private'), at('data/planted'));
    const named = '"./my notes" ./.env ./extra/planted ./data/planted';
    await start(world, { EXT_COMMAND: `node "${PROBE}" ${named}`, EXT_FOLDERS: 'extra' });

    const expected = {
      allowed: [
        `read ${at('my notes/a')}`,
        `write ${at('my notes/new')}`,
        `write ${at('extra/b')}`,
        'write tmp/own',
        `connect ${new URL(world.model.url).port}`,
      ],
      refused: [
        ...['.env', 'data/secret', 'private/key', 'extra/planted/key'].map((path) => `read ${at(path)}`),
        ...['.', 'data', 'private'].map((path) => `list ${at(path)}`),
        ...[at('new'), at('.env'), join(ROOT, 'cmd/hubbub.js'), join(ROOT, 'package.json')].map(
          (path) => `write ${path}`,
        ),
        `link ${at('data/secret')}`,
        `connect ${at('extra/docker.sock')}`,
        `debug ${neighbour.pid}`,
        ...(onLinux ? [process.pid, neighbour.pid] : []).flatMap((pid) => [
          `read /proc/${pid}/environ`,
          `read /proc/${pid}/root${at('.env')}`,
        ]),
      ],
    };
    expect(await outcomes(world, expected, version)).toEqual(expected);
  },
);

test("a named folder that holds the hub's own opens the rest of it alone, and a project is only read", async () => {
  const { world, at } = await worldWithFiles();
  const { folder: project } = await createWorld();
  writeFileSync(join(project, 'package.json'), '{"type": "module"}');
  cpSync(PROBE, join(project, 'dist/server.js'));
  await start(world, { EXT_COMMAND: `node "${join(project, 'dist/server.js')}" .` });
  const expected = {
    allowed: [`read ${at('private/key')}`, `write ${at('extra/new')}`, `read ${project}/package.json`],
    refused: [
      ...['read', 'write', 'move'].flatMap((verb) => [`${verb} ${at('.env')}`, `${verb} ${at('data/secret')}`]),
      `move ${at('data')}`,
      `list ${at('data')}`,
      `empty ${project}/package.json`,
    ],
  };
  expect(await outcomes(world, expected, Math.min(kernel, 2))).toEqual(expected);
});

test('_CONFINE=false lifts it, and what confinement stops is named with its mend', async () => {
  const { world, at } = await worldWithFiles();
  await start(world, {
    EXT_COMMAND: `node "${PROBE}"`,
    EXT_CONFINE: 'false',
    DENIED_COMMAND: `sh -c 'cat $FILE'`,
    DENIED_ENV_FILE: at('private/key'),
    INSIDE_COMMAND: 'true',
    INSIDE_FOLDERS: 'data',
    TYPO_COMMAND: 'true',
    TYPO_FOLDERS: 'my ntoes',
    BROKEN_COMMAND: `node -e "require('left-pad')"`,
  });
  const expected = { allowed: [`read ${at('.env')}`], refused: [] };
  expect(await outcomes(world, expected)).toEqual(expected);
  expect(['denied', 'inside', 'typo', 'broken'].map((name) => healthOf(world, name).detail)).toEqual([
    expect.stringMatching(/It is confined: .*MCP_SERVER_DENIED_FOLDERS.*MCP_SERVER_DENIED_CONFINE=false/),
    expect.stringContaining("is the hub's own"),
    expect.stringContaining('my ntoes does not exist'),
    "it ended with exit code 1: Error: Cannot find module 'left-pad'",
  ]);
});

test('a command that cannot be confined is refused with the mends, unless it is trusted', async () => {
  const { world, at } = await worldWithFiles();
  writeFileSync(at('docker'), `#!/bin/sh\nexec node "${PROBE}"`, { mode: 0o755 });
  await start(world, { EXT_COMMAND: './docker run', OURS_COMMAND: './docker run', OURS_TRUST: 'trusted' });
  expect(healthOf(world).detail).toMatch(/_IMAGE.*MCP_SERVER_EXT_CONFINE=false or MCP_SERVER_EXT_TRUST=trusted/);
  expect(healthOf(world, 'ours').state).toBe('ok');
});

test('without Landlock, npx runs in a container unless it names a folder', async () => {
  const { world, at } = await worldWithFiles();
  writeFileSync(at('npx'), '#!/bin/sh\necho as a child', { mode: 0o755 });
  const started = async (line: string) => {
    const settings = readSettings({ environment: { ...world.env, MCP_SERVER_EXT_COMMAND: line }, cwd: world.folder });
    const [server] = settings.servers;
    const startInContainer = (container: object) => Promise.reject(new Error(JSON.stringify(container)));
    const child = await launch(server!, server!.reach as never, { settings, startInContainer, landlockVersion: 0 });
    return text(child.stdout);
  };
  const results = await Promise.all(
    ['./npx -y tool', './npx -y tool ./extra'].map((line) => started(line).catch(String)),
  );
  // macOS needs no Landlock.
  const expected = [
    /"image":"node:24.*"command":\["npx","-y","tool"\].*_CONFINE=false/,
    /switched on\. To run it.*_TRUST=trusted/,
  ];
  expect(results).toEqual(expected.map((words) => expect.stringMatching(onLinux ? words : 'as a child')));
});
