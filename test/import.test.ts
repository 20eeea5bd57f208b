// The homes in fixtures/homes were written by OpenClaw 2026.9.6 (onboard, config set, cron add, pairing approve) and by
// Hermes Agent 0.19.0 (its config, cron, pairing, memory and skill code), with made-up content. Their stock prose, the
// tables that the import does not read and the machine's paths were taken out. The persona files and OpenClaw's notes and
// skill are plain files, which people and agents write themselves.
import { hash } from 'node:crypto';
import {
  cpSync,
  existsSync,
  globSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { PassThrough } from 'node:stream';
import { expect, test } from 'vitest';
import { planMove, type MoveOptions } from '../cmd/import/move.ts';
import { PROGRAMS } from '../cmd/import/programs.ts';
import { offerImport } from '../cmd/setup/import.ts';
import { askForFirstChannel } from '../cmd/setup/index.ts';
import { Interview } from '../cmd/setup/interview.ts';
import { loadSettings } from '../hub/config/settings.ts';
import { calling } from './fakes/model.ts';
import { BOT_TOKEN } from './fakes/telegram.ts';
import { createWorld } from './support/start.ts';
import { ENTER, typist } from './support/typist.ts';
import { ROOT, type World } from './support/world.ts';

const NEW_USER = Object.fromEntries(
  ['TZ', 'OWNER', 'TELEGRAM_BOT_TOKEN', 'TELEGRAM_API_ROOT', 'AI_PROVIDER_URL', 'AI_MODEL', 'AI_API_KEY'].map(
    (name) => [name, ''],
  ),
);

function put(folder: string, files: Record<string, string | object>) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), typeof content === 'string' ? content : JSON.stringify(content));
  }
  return folder;
}

/** Puts a fixture where its program keeps it, with this world's fakes in the place of the mock that it knew. */
function settle(world: World, fixture: string) {
  const folder = join(world.folder, `.${fixture.split('-')[0]}`);
  cpSync(join(ROOT, 'test/fixtures/homes', fixture), folder, { recursive: true });
  for (const file of ['openclaw.json', 'config.yaml', '.env'].filter((each) => existsSync(join(folder, each)))) {
    const text = readFileSync(join(folder, file), 'utf8')
      .replace('http://127.0.0.1:18555/v1', world.model.url)
      .replaceAll('http://127.0.0.1:18555', world.telegram.url)
      .replace('777:made-up-bot-token', BOT_TOKEN)
      .replace('server-ran', join(world.folder, 'server-ran'));
    put(folder, { [file]: text });
  }
  return folder;
}

function snapshot(folder: string) {
  return readdirSync(folder, { recursive: true, encoding: 'utf8' }).map((path) => {
    const stats = statSync(join(folder, path));
    return [path, stats.mtimeMs, stats.isFile() && hash('sha256', readFileSync(join(folder, path)))];
  });
}

const settingsOf = (world: World) => loadSettings({ environment: world.env, cwd: world.folder });
const envFile = (world: World) => readFileSync(join(world.folder, '.env'), 'utf8');
const schedulesOf = async (world: World) =>
  (await world.call('tasks_list')).data.tasks.toSorted((a: { id: number }, b: { id: number }) => a.id - b.id);

async function move(world: World, name: string, options: Partial<MoveOptions> = {}) {
  const program = PROGRAMS.find((each) => each.name === name)!;
  const planned = await planMove(program, join(world.folder, `.${name}`), settingsOf(world), {
    secrets: false,
    owner: [],
    ...options,
  });
  planned.apply();
  return { carried: planned.carried.join('\n'), left: planned.left.join('\n') };
}

test('an OpenClaw home becomes a hub with its manner, notes, jobs and people, and is itself untouched', async () => {
  const world = await createWorld({ env: NEW_USER, harness: 'lite' });
  const home = settle(world, 'openclaw');
  // As in a running OpenClaw, the newest change is only in the log.
  using running = new DatabaseSync(join(home, 'state/openclaw.sqlite'));
  running.exec(`UPDATE cron_job_scratch SET content = content || ' Count the tomatoes.'`);
  const before = snapshot(home);

  const { code, stdout } = await world.cli(['import', 'openclaw', '--secrets', '--yes']);
  expect(code).toBe(0);
  expect(stdout).toMatch(
    /The plan.*Imported.*hubbub import resume.*Left behind.*upkeep.*"Disk probe": It runs a command.*retired: it is disabled/s,
  );
  expect(stdout).not.toMatch(/secret-key|secret-token|made-up/);
  expect(snapshot(home)).toEqual(before);
  expect(readdirSync(world.folder).toSorted()).toEqual(['.env', '.openclaw', 'data']);
  expect(settingsOf(world)).toMatchObject({
    hub: { timeZone: 'Europe/Lisbon' },
    servers: [
      { name: 'tides', trust: 'limited', reach: { env: { TIDES_KEY: 'made-up-tides-key' } } },
      {
        name: 'tracker',
        tools: ['*', '!delete_*'],
        reach: { headers: { authorization: 'Bearer made-up-tracker-token' } },
      },
    ],
  });

  await world.start();
  await world.say('Where is the spare key?');
  for (const known of [
    'You are Pilot',
    'Fair winds',
    'nautical miles',
    'wind first',
    'without milk',
    'berth 14',
    'blue flowerpot',
    'Choose a knot',
  ])
    expect(world.model.last.everything).toContain(known);
  expect(world.model.last.everything).not.toContain('Read the daily files');
  expect(await world.say(calling('skills_read', { name: 'knots' }))).toContain('Run ./scripts/list.sh');
  await world.say('Where is the spare key?', { from: 43 });
  expect(world.model.last.said).toContain('spare key');
  expect(world.model.last.everything).not.toMatch(/flowerpot|berth|milk|Choose a knot/);
  expect(await schedulesOf(world)).toMatchObject(
    [
      {
        prompt: expect.stringMatching(/^Morning briefing: .*NOTHING_TO_SAY/),
        schedule_value: '30 7 * * 1-5',
        timezone: 'America/New_York',
        to: 'tg:42',
      },
      { prompt: 'Passport: Renew the passport.', schedule_value: '2036-03-01T09:00:00.000Z', context_mode: 'group' },
      { to: 'tg:-100500/7', group: 'room' },
      { schedule_type: 'interval', schedule_value: '360m' },
      { prompt: expect.stringMatching(/greenhouse.*tomatoes/), schedule_value: '30m' },
    ].map((each) => ({ ...each, state: 'paused' })),
  );

  expect((await world.cli(['import', 'resume'])).stdout.match(/is active/g)).toHaveLength(4);
  expect((await schedulesOf(world))[3].state).toBe('paused');
  for (const id of [1, 3]) await world.call('tasks_pause', { id });
  world.clock.advance(31 * 60_000);
  expect(await world.hear()).toContain('greenhouse');
});

test('a Hermes home comes into a running hub, which keeps what it has, and a second run doubles nothing', async () => {
  const world = await createWorld({ env: { TZ: '' } });
  const home = settle(world, 'hermes');
  // The digest is what Hermes's own code gives for these files.
  put(join(home, 'skills'), {
    '.bundled_manifest': 'stock:f00c005d86dbef1fa32f4d1d26148970\nsourdough:00000000000000000000000000000000\n',
    'stock/SKILL.md': '---\nname: stock\ndescription: Stock.\n---\n',
    'stock/a/f': '1',
    'stock/a-b/f': '2',
  });
  put(world.folder, { '.env': 'TZ=Europe/Oslo\n' });
  await world.start();
  await world.call('memory_write', { uri: 'memory://group/persona.md', content: 'Be brief.' });

  const { carried, left } = await move(world, 'hermes');
  expect(carried).toContain('memory://user/hermes/SOUL.md, found by search');
  expect(left).toMatch(
    /TZ is set already.*only --secrets copies MCP_SERVER_TIDES_ENV_TIDES_KEY.*1 skill that came with Hermes.*slack.*Disk probe/s,
  );
  expect(envFile(world)).toMatch(/^TZ=Europe\/Oslo\nMCP_SERVER_TIDES_COMMAND=.*\nMCP_SERVER_TIDES_TOOLS='high_\*'\n$/);
  await world.say('Hello');
  expect(world.model.last.everything).toMatch(/without milk.*Be brief.*flowerpot.*October/s);
  expect((await world.call('skills_read', { name: 'sourdough', file: 'references/ratios.md' })).text).toContain(
    'five of flour',
  );
  expect(world.hub.schedules.list({ limit: 9 }).toReversed()).toMatchObject([
    { value: '30 7 * * 1-5', timeZone: 'Asia/Tokyo', chat: 'tg:42', prompt: expect.stringContaining('NOTHING_TO_SAY') },
    {
      value: '720m',
      chat: 'tg:43',
      groupId: 'second',
      principal: 'person:second',
      prompt: expect.stringContaining('sourdough'),
    },
    { value: '2036-03-01T00:00:00.000Z' },
    { prompt: 'Ferry watch: Check the ferry page.' },
  ]);

  await world.call('tasks_cancel', { id: 1 });
  await world.call('memory_delete', { uri: 'memory://user/profile.md' });
  expect((await move(world, 'hermes', { secrets: true })).carried).toBe(
    'The MCP server tides: MCP_SERVER_TIDES_ENV_TIDES_KEY=...',
  );
  expect((await move(world, 'hermes', { secrets: true })).carried).toBe('');
  expect(existsSync(join(world.folder, 'server-ran'))).toBe(false);

  await world.stop();
  expect((await world.cli(['import', 'resume'])).stdout).toMatch(
    /^Schedule 2 .* is active.*\nSchedule 3 .* is active.*\n$/,
  );
});

test('a hosted model waits for its key, so that the hub still starts, and setup offers the import', async () => {
  const world = await createWorld({ env: NEW_USER });
  put(settle(world, 'openclaw-anthropic'), { 'workspace/SOUL.md': 'Be dry.' });
  expect((await move(world, 'openclaw')).left).toMatch(/only --secrets copies ANTHROPIC_API_KEY.*needs a key/s);
  expect(settingsOf(world).models.model).toBeUndefined();

  const [input, output] = [new PassThrough(), new PassThrough()];
  const { after } = typist(input, output);
  const done = offerImport(new Interview({ environment: world.env, cwd: world.folder }, { input, output }));
  await after('OpenClaw has a home', 'y');
  await after('keys and bot tokens', 'y');
  await after('Import this?', 'y');
  await done;
  expect(envFile(world)).toBe('ANTHROPIC_API_KEY=sk-ant-api03-made-up\nMODEL=anthropic/claude-opus-5\n');

  const environment = { ...world.env, TELEGRAM_BOT_TOKEN: BOT_TOKEN, TELEGRAM_API_ROOT: world.telegram.url };
  const kept = askForFirstChannel(new Interview({ environment, cwd: world.folder }, { input, output }));
  await after('A channel is set up', ENTER);
  expect(await kept).toEqual({});
});

test("an older home's files, includes and secret references are read, and nothing in it is run or leaked", async () => {
  const world = await createWorld({ env: NEW_USER });
  const job = (id: string, schedule: object, payload = {}) => ({
    id,
    schedule,
    payload: { kind: 'agentTurn', message: 'Go.', ...payload },
  });
  const home = put(join(world.folder, '.openclaw'), {
    'openclaw.json': `\ufeff{ // mine\r\n $include: './more.json5', agents: { defaults: { model: 'groq/big' }, list: [{ id: 'main' }, { id: 'work' }] },
      secrets: { providers: { f: { source: 'file', path: '~/.openclaw/keys.json' }, x: { source: 'exec', command: 'touch', args: ['ran'] } } },
      channels: { telegram: { accounts: { a: { botToken: { source: 'file', provider: 'f', id: '/bot/token' } } }, allowFrom: [7, '@ann'] },
        discord: { token: { source: 'exec', provider: 'x', id: 'y' } }, whatsapp: {} }, }`,
    'more.json5': {
      mcp: {
        servers: {
          db: { command: 'db', args: ['postgres://me:hunter2@127.0.0.1/db'] },
          ro: { command: 'ro', env: { READ_ONLY: true, LATER: '${NOT_SET}' } },
        },
      },
    },
    'keys.json': { bot: { token: '1:from-file' } },
    'credentials/telegram-a-allowFrom.json': { allowFrom: ['8'] },
    'agents/main/agent/auth-profiles.json': { profiles: { p: { type: 'api_key', provider: 'groq', key: 'groq-key' } } },
    'cron/jobs.json': {
      jobs: [
        job('past', { kind: 'at', atMs: 1e12 }),
        job('bare', { kind: 'at', at: '2036-01-01T10:00:00' }, { model: 'groq/small' }),
        job('stream', { kind: 'stream' }),
        { id: 'broken', schedule: 5 },
      ],
    },
    'workspace/HEARTBEAT.md': '# Nothing here\n- [ ]\n',
    'workspace/skills/bad/SKILL.md': 'No front matter.',
  });
  symlinkSync(join(home, 'keys.json'), join(home, 'workspace/MEMORY.md'));

  const [dry, unasked] = await Promise.all([
    world.cli(['import', 'openclaw', home, '--dry-run', '--yes']),
    world.cli(['import', 'openclaw']),
  ]);
  expect(unasked).toMatchObject({ code: 1, stderr: expect.stringContaining('Add --yes') });
  expect(dry.stdout).not.toMatch(/hunter2|from-file|groq-key|Heartbeat/);
  for (const reason of [
    'only --secrets copies MCP_SERVER_DB_COMMAND',
    'MCP_SERVER_RO_ENV_READ_ONLY=true',
    'discord: Its secret comes from a command',
    'tg:7: it may be you or somebody else',
    '@ann on telegram',
    '${NOT_SET} has no value',
    'whatsapp',
    'The agent work',
    'MEMORY.md: It is a link',
    'The skill bad: Start SKILL.md',
    'is in the past',
    'started by "stream"',
    '"broken": "schedule" cannot be read',
  ])
    expect(dry.stdout).toContain(reason);
  expect(readdirSync(world.folder)).toEqual(['.openclaw']);

  const { carried } = await move(world, 'openclaw', { secrets: true, owner: ['tg:8'] });
  expect(carried).toMatch(/tg:8: you, the owner\ntg:7: the member/);
  expect(settingsOf(world)).toMatchObject({ telegram: { token: '1:from-file' }, models: { model: 'groq/big' } });
  expect(envFile(world)).not.toContain('LATER');
  using stored = new DatabaseSync(join(world.dataDir, 'hubbub.db'));
  expect(stored.prepare('SELECT value, model FROM schedules').all()).toEqual([
    { value: '2036-01-01T10:00:00.000Z', model: 'groq/small' },
  ]);
});

test('no secret comes by a link, in a skill or in an address, and what was removed here stays away', async () => {
  const world = await createWorld();
  const skill = (name: string) => `---\nname: ${name}\ndescription: One.\n---\n`;
  const servers = {
    plain: { command: 'npx', args: ['-y', '@modelcontextprotocol/server-filesystem', '/Users/Ann/Documents'] },
    uuid: { url: `${world.model.url}/123e4567-e89b-42d3-a456-426614174000/mcp` },
    mixed: { url: `${world.model.url}/Zk-qRw_tYb-NcVx-LmPoAs/mcp` },
    short: { command: 'db', args: ['-phunter2'] },
    login: { command: 'db', args: ['me:hunter2@tcp(db)/x'] },
  };
  const home = put(join(world.folder, '.hermes'), {
    'config.yaml': { mcp_servers: servers },
    '.env': 'SOME_KEY=hunter2',
    'skills/mail/SKILL.md': skill('mail'),
    'skills/mail/scripts/tokenize.py': '',
    'skills/mail/scripts/token.json': 'hunter2',
  });
  put(world.folder, { 'project/SKILL.md': skill('project'), 'project/private.txt': 'hunter2' });
  symlinkSync(join(home, '.env'), join(home, 'SOUL.md'));
  symlinkSync(join(world.folder, 'project'), join(home, 'skills/project'));
  symlinkSync(join(home, 'skills/mail'), join(home, 'skills/post'));
  const holders = () =>
    globSync('**/*.*', { cwd: world.dataDir }).filter((path) =>
      readFileSync(join(world.dataDir, path)).includes('hunter2'),
    );

  const { carried, left } = await move(world, 'hermes');
  expect(carried).toMatch(/^The skill mail, with 2 files\nThe MCP server plain: .*$/);
  expect(left).toMatch(/only --secrets copies scripts\/token.json.*SOUL.md: It is a link.*project: It is a link/s);
  expect(holders()).toEqual([]);

  put(world.folder, { '.env': '' });
  expect((await move(world, 'hermes', { secrets: true })).left).toContain('PLAIN_COMMAND was imported before');
  expect(
    settingsOf(world)
      .servers.map(({ name }) => name)
      .toSorted(),
  ).toEqual(['login', 'mixed', 'short', 'uuid']);
  expect(holders()).toEqual([expect.stringMatching(/mail\/scripts\/token.json$/)]);
  expect((await move(world, 'hermes', { secrets: true })).carried).toBe('');

  const inOldHome = loadSettings({ environment: world.env, cwd: home });
  await expect(planMove(PROGRAMS[1]!, home, inOldHome, { secrets: true, owner: [] })).rejects.toThrow('never changes');
});

test('a second run adds what the old agent has written since, but not to a note that was changed here', async () => {
  const world = await createWorld();
  const workspace = join(world.folder, '.openclaw/workspace');
  const memory = join(world.dataDir, 'memory');
  put(workspace, { 'MEMORY.md': 'Plums.\nFigs.', 'memory/day.md': 'Rain.', 'memory/mine.md': 'One.\nTwo.' });
  await move(world, 'openclaw');
  const notes = () => globSync('**/*.md', { cwd: memory }).toSorted();
  put(memory, { [notes().find((path) => path.endsWith('mine.md'))!]: 'One.\n' });
  put(workspace, {
    'MEMORY.md': 'Plums.\nFigs.\nPears.',
    'memory/day.md': 'Rain.\nSun.',
    'memory/mine.md': 'One.\nTwo.\nSix.',
  });
  expect((await move(world, 'openclaw')).left).toContain('mine.md is there already');
  expect(notes().map((path) => readFileSync(join(memory, path), 'utf8'))).toEqual([
    'Plums.\nFigs.\nPears.\n',
    'Rain.\nSun.\n',
    'One.\n',
  ]);
});

test.each([
  { commands: { ownerAllowFrom: ['whatsapp:+15550100'] }, channels: { telegram: { allowFrom: [7] } } },
  { commands: { ownerAllowFrom: ['+15550100'] }, channels: { telegram: { allowFrom: [7] } } },
  { channels: { telegram: { allowFrom: ['@ann', 7] } } },
])('the one account that is carried does not become the owner when there were others: %j', async (config) => {
  const world = await createWorld({ env: NEW_USER });
  put(world.folder, { '.openclaw/openclaw.json': config });
  expect((await move(world, 'openclaw')).left).toContain('tg:7: it may be you or somebody else');
});

test.each([
  '- **Name:** Mr. Pilot 🦞',
  '- **Name: Mr. Pilot**',
  '- **Name**: Mr. Pilot (or Pi)',
  'Name: Mr. Pilot - a butler',
])('the name that calls the agent in a room is read from %j', async (line) => {
  const world = await createWorld({ env: NEW_USER });
  put(world.folder, { '.openclaw/workspace/IDENTITY.md': `# IDENTITY.md\n\n${line}\n` });
  expect((await move(world, 'openclaw')).carried).toContain("ASSISTANT_NAME='Mr. Pilot'");
});

test('a damaged home is refused with the file and the cause, before anything is written', async () => {
  const world = await createWorld();
  const home = settle(world, 'openclaw');
  put(home, { 'state/openclaw.sqlite': 'not a database, but long enough to be taken for one'.repeat(9) });
  await expect(move(world, 'openclaw')).rejects.toThrow(/openclaw\.sqlite cannot be read/);
  rmSync(join(home, 'state'), { recursive: true });
  put(home, { 'openclaw.json': '{\n a: oops }' });
  await expect(move(world, 'openclaw')).rejects.toThrow(/openclaw\.json is damaged.* 2:5/);
  put(home, { 'openclaw.json': { $include: 'openclaw.json' } });
  await expect(move(world, 'openclaw')).rejects.toThrow('includes itself');
  put(settle(world, 'hermes'), { 'config.yaml': 'model:\n  api_key: "sk-hidden\n' });
  await expect(move(world, 'hermes')).rejects.toThrow(/^(?!.*sk-hidden).*config\.yaml is damaged.*line \d/s);
  expect(existsSync(world.dataDir)).toBe(false);
});
