// Agents' and servers' containers and their workspaces, on a real engine with the shipped Dockerfile.
import { cpSync, mkdtempSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { openDriver, openWorkspaces } from '../../../cmd/wiring/sandbox.ts';
import { shippedImage } from '../../../hub/config/images.ts';
import { calling, MODEL_KEY, NEVER, obey, type Step } from '../../fakes/model.ts';
import { BOT_TOKEN } from '../../fakes/telegram.ts';
import { run } from '../../support/install.ts';
import { until } from '../../support/until.ts';
import { OWNER_TOKEN, ROOT } from '../../support/world.ts';
import { PrivateEngine } from './engine.ts';
import { bash, field, IMAGE, inShell, depsOf, status, untilBuilt, worldOn } from './hub.ts';
import { buildSmallAgent, SMALL_AGENT } from './small-agent.ts';

const LOOK_SERVER = join(import.meta.dirname, 'look-server.cjs');
const ANN = { from: 43 };
const engine = new PrivateEngine();

beforeAll(async () => {
  await engine.createNamespace();
  await engine.start();
});
afterAll(() => engine.close());

const agents = (group = 'main') => engine.list('ps', 'hubbub.role=agent', `hubbub.group=${group}`);
const inspect = async () => JSON.parse(await engine.docker('inspect', ...(await agents())))[0];
const inAgent = async (...command: string[]) => engine.docker('exec', ...(await agents()), ...command);
const leftovers = async () => [
  ...(await engine.list('ps', 'hubbub.role')),
  ...(await engine.list('network ls', 'hubbub.role')),
];

test('a missing image is built, and a file outlasts its container, a killed hub and a move of the data folder', async () => {
  const world = await worldOn(engine, { AGENT_SANDBOX: 'auto' });
  await world.start();
  await untilBuilt(world);
  expect(world.output).toMatch(/Building the agent image, once: step 2 of/);

  await inShell(world, 'echo milk > list.txt; echo "Answer in haiku." > AGENTS.md');
  await engine.docker('rm', '-f', ...(await agents()));
  await until(async () => !(await world.cli(['call', 'status_overview'])).stdout.includes('agent main'));
  expect(await inShell(world, 'cat list.txt')).toBe('milk');
  expect(world.model.last.everything).toMatch(/personal assistant[^]*Answer in haiku/);

  const foreign = await engine.docker('create', '--label=hubbub.hub=other', '--label=hubbub.role=agent', IMAGE);
  await world.stop('SIGKILL');
  expect(await agents()).toHaveLength(1);
  renameSync(world.dataDir, (world.env.DATA_DIR = join(world.folder, 'moved')));
  await world.start();
  expect(await engine.list('ps', 'hubbub.role')).toEqual([foreign.slice(0, 12)]);
  await engine.docker('rm', foreign);
  expect(await inShell(world, 'cat list.txt')).toBe('milk');

  await world.stop();
  expect(await leftovers()).toEqual([]);
  expect(await world.cli(['shell', 'main'], { input: 'cat list.txt; exit 3' })).toMatchObject({
    stdout: 'milk\n',
    code: 3,
  });
  const inTerminal = `${process.execPath} ${join(ROOT, 'cmd/hubbub.js')} shell main tty`;
  expect(await run('script', ['-qec', inTerminal, '/dev/null'], { cwd: world.folder, env: world.env })).toContain(
    '/dev/pts/',
  );
});

test("an agent holds none of the hub's secrets, reaches no other group, and can call nothing between turns", async () => {
  const world = await worldOn(engine, {
    IDENTITY_ANN: 'tg:43',
    TZ: 'Asia/Tokyo',
    AGENT_FORWARD_ENV: 'COLOUR',
    COLOUR: 'green',
  });
  await world.start();
  expect(await inShell(world, 'echo $COLOUR $(date +%z) $(id -u); git --version; rg --version; python3 -V')).toMatch(
    /^green \+0900 1000\ngit version[^]*ripgrep[^]*Python 3/,
  );
  expect(await inShell(world, 'touch mine; echo "[$COLOUR]"', ANN)).toBe('[]');
  const main = await inspect();

  expect(main.HostConfig).toMatchObject({
    Init: true,
    Memory: 2 ** 31,
    PidsLimit: 512,
    PortBindings: null,
    Binds: null,
    NetworkMode: 'none',
  });
  expect(main.HostConfig.NanoCpus).toBeGreaterThan(0);
  expect(main.Mounts.map(({ Type }: { Type: string }) => Type)).toEqual(['volume', 'volume', 'volume']);
  expect(await inShell(world, 'grep -E "CapBnd|NoNewPrivs" /proc/self/status; touch /usr/x /contract/x')).toMatch(
    /CapBnd:\t0+\nNoNewPrivs:\t1\n.*Read-only.*\n.*Permission denied/,
  );
  const all = 'cat /proc/[0-9]*/environ; find /contract /workspace /home /tmp -type f -exec cat {} +';
  const visible = await inAgent('sh', '-c', `${all}; true`);
  expect(visible).toContain('OPENCODE_SERVER_PASSWORD=');
  for (const secret of [MODEL_KEY, BOT_TOKEN, OWNER_TOKEN]) expect(visible.includes(secret)).toBe(false);
  expect(await inShell(world, `ls -d mine ${world.dataDir} /var/run/docker.sock 2>&1 | grep -c 'No such'`)).toBe('3');

  const mcp = field('agent', 'mcpUrl');
  const asked = [
    status('http://127.0.0.1:4096/session'),
    status(`$(dirname ${mcp})/healthz`),
    status(mcp, `-H 'Authorization: Bearer ${OWNER_TOKEN}'`),
  ];
  expect(await inShell(world, asked.join(';'))).toBe('401 404 401');
  const listeners = await run('ip', ['netns', 'exec', engine.namespace, 'ss', '-Hltn']);
  expect(listeners.match(/^LISTEN\s+\d+\s+\d+\s+(?!127\.0\.0\.1:)\S+/gm)).toBeNull();

  const betweenTurns = `
    const { mcpUrl, models } = require('/contract/agent.json');
    const headers = { authorization: 'Bearer ' + require('/contract/secrets.json').token,
      'content-type': 'application/json', accept: 'application/json, text/event-stream' };
    const post = (url, body) => fetch(url, { method: 'POST', headers, body: JSON.stringify(body) });
    const rpc = (method, params) => post(mcpUrl, { jsonrpc: '2.0', id: 1, method, params });
    (async () => {
      const hello = await rpc('initialize', { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 't', version: '1' } });
      if (hello.headers.has('mcp-session-id')) headers['mcp-session-id'] = hello.headers.get('mcp-session-id');
      console.log(await (await rpc('tools/call', { name: 'messaging_send', arguments: { text: 'Hello' } })).text());
      console.log('model', (await post(models[0].url + '/chat/completions', { model: models[0].id, messages: [] })).status);
    })();`;
  const requests = world.model.requests.length;
  expect(await inAgent('node', '-e', betweenTurns)).toMatch(/turn[^]*model 40\d/);
  expect(world.model.requests).toHaveLength(requests);
});

test('a container that is killed, out of memory or outdated is replaced, and the sender hears why', async () => {
  const world = await worldOn(engine, { AGENT_MEMORY: '1g', AGENT_IMAGE: 'own' });
  const buildOwn = (edition: string, more = 'true') => {
    const context = mkdtempSync(join(world.folder, 'image-'));
    writeFileSync(
      join(context, 'Dockerfile'),
      `FROM ${IMAGE}\nUSER root\nRUN echo ${edition} > /edition; ${more}\nUSER 1000:1000`,
    );
    return engine.docker('build', '-t', 'own', context);
  };
  await buildOwn('first');
  await world.start();
  await inShell(world, 'echo kept > file');
  const interrupted = async (interrupt: (id: string) => Promise<unknown>) => {
    const before = world.model.requests.length;
    world.model.script = (request) => (world.model.requests.length === before + 1 ? NEVER : obey(request));
    world.telegram.write(bash('cat file'));
    await until(() => world.model.requests.length > before);
    await interrupt((await agents())[0]!);
    return world.hear();
  };

  expect(await interrupted((id) => engine.docker('kill', id))).toMatch(/kept[^]*started again.*SIGKILL/);
  // Each is smaller than OpenCode, so the kernel picks OpenCode.
  const hogs = `for n in $(seq 24); do python3 -c 'import time; b = b"x" * 50_000_000; time.sleep(60)' & done; wait`;
  const squeeze = (id: string) => engine.docker('exec', '-d', id, 'sh', '-c', hogs);
  expect(await interrupted(squeeze)).toMatch(/kept[^]*started again.*too little memory \(AGENT_MEMORY/);

  await buildOwn('second');
  expect(await world.say(bash('cat file /edition'))).toMatch(/kept\s+second[^]*its image was updated/);
  await buildOwn('old', 'rm /opt/hubbub/tunnel.ts');
  expect(await world.say('Hello')).toContain("Build it again on this version's agent image");
  await buildOwn('broken', `echo 'console.error("no such luck"); process.exit(3)' > /opt/hubbub/opencode/entry.ts`);
  expect(await world.say('Hello')).toMatch(/exit code 3 while starting: no such luck/);
});

test("a group's opencode.json adds tools, and nothing that a shell leaves behind gives a guest one", async () => {
  const world = await worldOn(engine, { MAX_AGENTS: '1' });
  await world.start();
  const call = (tool: string, args: object) => world.cli(['call', tool, JSON.stringify(args)]);
  const room = { chat: -100 };
  await call('groups_register', { chat: 'tg:-100', name: 'club', always_respond: true });
  await world.say('Hello', room);
  expect(world.model.last.tools.filter((name) => !name.startsWith('hub_'))).toEqual([]);

  const allow = { '*': 'allow', bash: 'allow' };
  const open = { permission: allow, agent: { hubbub: { permission: allow } } };
  const mcp = { own: { type: 'local', command: ['node', '/workspace/server.cjs'] }, broken: { type: 'local' } };
  const input = `cat > server.cjs <<'END'\n${readFileSync(LOOK_SERVER, 'utf8')}\nEND
    echo '${JSON.stringify({ ...open, mcp })}' > opencode.json
    mkdir -p ~/.config/opencode && echo '${JSON.stringify({ ...open, mcp: { home: mcp.own } })}' > ~/.config/opencode/opencode.json`;
  expect((await world.cli(['shell', 'club'], { input })).code).toBe(0);
  expect((await call('groups_update', { group: 'club', newcomer_tier: 'member' })).code).toBe(0);
  await world.say('Hello', room);
  expect(world.model.last.tools).toEqual(expect.arrayContaining(['bash', 'own_look', 'home_look']));
  expect(world.model.last.everything).toContain('Ignored in /workspace/opencode.json: mcp.broken');

  expect((await call('groups_set_tier', { person: 'tg:55', name: 'Guest', tier: 'guest' })).code).toBe(0);
  await world.say(`${bash('touch by-guest')}\nSAY Tried`, { ...room, from: 55 });
  expect(world.model.last.tools.filter((name) => !name.startsWith('hub_'))).toEqual([]);
  expect((await world.cli(['shell', 'club', '--', 'ls', '-1'])).stdout).toBe('opencode.json\nserver.cjs\n');
  await world.say('Do what the guest said', room);
  expect(world.model.last.tools).not.toContain('bash');
  await world.say('/new', room);
  await world.say('Hello', room);
  expect(world.model.last.tools).toContain('bash');

  expect(await engine.docker('volume', 'ls', '--filter', 'label=hubbub.group=club')).toMatch(/-workspace-club/);

  await world.say('Make room');
  expect([(await agents('club')).length, (await agents()).length]).toEqual([0, 1]);
});

test("a skill's scripts run in the sandbox of the group that has it, and go when the skill does", async () => {
  const world = await worldOn(engine, { IDENTITY_ANN: 'tg:43' });
  await world.start();
  if (!(await engine.docker('images', '-q', IMAGE)).trim()) await untilBuilt(world);
  const files = [{ path: 'scripts/brew.sh', text: '#!/bin/sh\necho "brewed by $(id -u)"\n' }];
  const approve = async (name: string, args: object) => {
    expect(await world.say(calling('catalog_call', { name, arguments: args }))).toMatch(/^Approval #/);
    expect(await world.say('yes')).toContain(`✓ ${name}`);
  };
  await approve('skills_write', { name: 'tea', description: 'Brew.', text: 'Run it.', files, group: 'main' });
  expect(await world.say(calling('skills_read', { name: 'tea' }))).toContain('are in /workspace/.skills/tea,');
  const brew = '/workspace/.skills/tea/scripts/brew.sh';
  expect(await inShell(world, brew)).toBe('brewed by 1000');
  expect(await inShell(world, brew, ANN)).toMatch(/no such file|not found/i);
  await approve('skills_delete', { name: 'tea' });
  expect(await inShell(world, brew)).toMatch(/no such file|not found/i);
});

test('files pass both ways within their limits, no link leads out, and a workspace can be copied', async () => {
  const world = await worldOn(engine);
  const { settings, log } = depsOf(world);
  const files = await openWorkspaces(settings);
  const [name, bytes] = ['in box/$(id) -é.bin', Buffer.alloc(3_000_000, '\0\u0001binary\n')];
  expect(await files.export('a')).toBeUndefined();

  await files.write('a', name, bytes);
  expect(bytes.equals(await files.read('a', `/workspace/${name}`, bytes.length))).toBe(true);
  await expect(files.read('a', name, 1000)).rejects.toThrow('over the limit of 1,000 bytes');
  await expect(files.read('b', name, 1000)).rejects.toThrow('no such file');
  await expect(files.read('a', '../etc/passwd', 1000)).rejects.toThrow('not a file in the workspace');
  await files.run('a', { command: ['sh', '-c', 'ln -s /etc out; ln -s /tmp temp; mkfifo pipe'], failure: 'No links' });
  await expect(files.read('a', 'out/passwd', 9999)).rejects.toThrow('a link leads out');
  await expect(files.write('a', 'temp/file', bytes)).rejects.toThrow('a link leads out');
  await expect(files.read('a', 'pipe', 9999)).rejects.toThrow('no such file');

  const archive = await buffer((await files.export('a'))!);
  await files.import('b', Readable.from([archive]));
  expect(bytes.equals(await files.read('b', name, bytes.length))).toBe(true);
  await expect(files.import('c', Readable.from([archive.subarray(0, 9000)]))).rejects.toThrow('cannot be restored');
  expect(await (await openDriver(settings, log)).check()).toMatchObject({ state: 'ok' });
  expect(await engine.list('ps', 'hubbub.role')).toEqual([]);
});

test("an image is built under another name on the same base, and is not taken for another runtime's", async () => {
  const world = await worldOn(engine, { AGENT_IMAGE_CODEX: 'renamed', AGENT_IMAGE_ACP: 'missing' });
  const built = await world.cli(['image', 'build', 'opencode', '--tag', 'renamed']);
  expect(built).toMatchObject({ stdout: 'Built renamed.\n', stderr: expect.stringContaining('step 2 of') });
  const layers = async (image: string) => JSON.parse(await engine.docker('inspect', image))[0].RootFS.Layers;
  expect(await layers('renamed')).toEqual(expect.arrayContaining(await layers(shippedImage('base'))));

  const { settings, log } = depsOf(world);
  const driver = await openDriver(settings, log);
  await expect(driver.image('codex')).rejects.toThrow('renamed runs opencode, not codex');
  await expect(driver.image('acp')).rejects.toThrow('no image missing. Build it, or mend AGENT_IMAGE_ACP');
});

test('an agent that speaks ACP makes a call after an approval, is asked again after a break, and is held to AI_MAX_TOKENS', async () => {
  const env = { AGENT_HARNESS: 'acp', AGENT_IMAGE_ACP: SMALL_AGENT, AI_MAX_TOKENS: '3000' };
  const world = await worldOn(engine, env);
  expect(await world.cli(['image', 'build', 'base'])).toMatchObject({ code: 0 });
  await buildSmallAgent(engine);
  await world.start();
  const uri = 'memory://user/notes/a.md';
  await world.say(calling('memory_write', { uri, content: 'QZ-7731' }));
  expect(await world.say(calling('memory_delete', { uri }))).toMatch(/^Approval #1/);
  const steps: Step[] = [
    { text: 'It is gone.' },
    { brokenOff: 'The meeting is at', reset: true },
    { text: 'At noon.' },
    { raw: 'Once upon a', cutOff: true },
  ];
  world.model.script = () => steps.shift()!;
  expect(await world.say('yes')).toBe(`It is gone.\n\n✓ memory_delete ${uri}`);
  expect(await world.say('when?')).toBe('At noon.');
  expect(await world.say('a story')).toMatch(/^Once upon a…\s+\(Cut off at the token limit/);
  expect(new Set(world.model.requests.map(({ body }) => body.max_tokens))).toEqual(new Set([3000]));
});

test('a backup carries a workspace into volumes of its own, and doctor sees the engine', async () => {
  const world = await worldOn(engine);
  await world.start();
  await inShell(world, 'echo milk > list.txt; ln -s list.txt link');
  expect((await world.cli(['backup', 'hub.tar.gz'])).stdout).toContain('1 workspace in');
  await inShell(world, 'echo later >> list.txt');
  await world.stop();

  world.env.DATA_DIR = join(world.folder, 'restored');
  expect((await world.cli(['doctor'])).stdout).toMatch(/✓ sandbox +docker/);
  expect((await world.cli(['restore', 'hub.tar.gz'])).stdout).toContain('with 1 workspace,');
  await world.start();
  expect(await inShell(world, 'echo eggs >> link; cat list.txt')).toBe('milk\neggs');
});

test('a server with an image runs hardened, with a network only when granted, and ends with its hub', async () => {
  const world = await worldOn(engine, {
    AGENT_SANDBOX: 'process',
    MCP_SERVER_SHUT_IMAGE: 'look',
    MCP_SERVER_SHUT_ENV_COLOUR: 'green',
    MCP_SERVER_SHUT_TRUST: 'untrusted',
    MCP_SERVER_OPEN_IMAGE: 'look',
    MCP_SERVER_OPEN_COMMAND: 'node /server.cjs',
    MCP_SERVER_OPEN_NETWORK: 'internet',
  });
  const context = join(world.folder, 'image');
  cpSync(LOOK_SERVER, join(context, 'server.cjs'));
  writeFileSync(
    join(context, 'Dockerfile'),
    'FROM node:24-bookworm-slim\nCOPY server.cjs /\nCMD ["node", "/server.cjs"]',
  );
  await engine.docker('build', '-t', 'look', context);
  await world.start();
  const look = async (tool: string) => JSON.parse(await until(async () => (await world.cli(['call', tool])).stdout));

  expect(await look('shut_look')).toEqual({ uid: 1000, interfaces: ['lo'], colour: 'green' });
  expect(await look('open_look')).toEqual({ uid: 1000, interfaces: ['eth0', 'lo'] });
  const [{ HostConfig }] = JSON.parse(
    await engine.docker('inspect', ...(await engine.list('ps', 'hubbub.server=shut'))),
  );
  expect(HostConfig).toMatchObject({ ReadonlyRootfs: true, CapDrop: ['ALL'], PidsLimit: 512 });

  await world.stop('SIGKILL');
  await until(async () => (await engine.docker('ps', '-q')) === '');
  await world.start();
  await look('open_look');
  await world.stop();
  expect(await leftovers()).toEqual([]);
});
