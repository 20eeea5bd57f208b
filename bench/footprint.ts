// Start-up time, memory and idle CPU, against a bare node:http server.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, symlinkSync } from 'node:fs';
import { get } from 'node:http';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { setTimeout as pause } from 'node:timers/promises';
import { descendants } from '../test/support/processes.ts';
import { referencePrograms } from '../test/support/reference-servers.ts';
import { until } from '../test/support/until.ts';
import { ROOT, World } from '../test/support/world.ts';
import { freePort, interleaved, median, startServer, timed, type Row } from './measure.ts';
import { startInstant, turnMs } from './turns.ts';

const BARE = join(ROOT, 'bench/bare-server.js');
const IDLE_MS = 30_000;

const ps = (field: string, pid: number) =>
  execFileSync('ps', ['-o', `${field}=`, '-p', `${pid}`], { encoding: 'utf8' });
const memoryMb = (pid: number) => Number(ps('rss', pid)) / 1024;

export async function startUp(): Promise<Row[]> {
  const port = await freePort();
  const world = await World.create({ env: { HUB_PORT: `${port}` } });
  const answers = () =>
    new Promise((resolve) =>
      get(`http://127.0.0.1:${port}/healthz`, { agent: false }, resolve).on('error', () => resolve(false)),
    );
  const startMs = async (...args: string[]) => {
    const child = spawn(process.execPath, args, { env: world.env, cwd: world.folder, stdio: 'ignore' });
    const ms = await timed(async () => {
      while (!(await answers()) && child.exitCode === null) await pause(2);
    });
    if (!child.kill()) throw new Error(`${args.join(' ')} did not start.`);
    await once(child, 'exit');
    return ms;
  };
  const ms = await interleaved(11, {
    hub: () => startMs(join(ROOT, 'cmd/hubbub.js'), 'start'),
    bare: () => startMs(BARE, `${port}`),
  });
  await world.close();
  return [
    {
      measure: 'start to `/healthz`',
      against: 'a bare server',
      hub: ms.hub,
      other: ms.bare,
      unit: 'ms',
      target: { atMost: 8 },
    },
  ];
}

/** `npm start` in a new copy of the sources, which has no .env and nothing compiled, on a new data folder. */
async function npmStart(opened: AsyncDisposableStack) {
  const world = opened.adopt(await World.create({ env: { TZ: '' } }), (each) => each.close());
  const cwd = join(world.folder, 'clone');
  for (const name of ['agent', 'cmd', 'hub', 'prompts', 'servers', 'skills', 'package.json'])
    cpSync(join(ROOT, name), join(cwd, name), { recursive: true });
  symlinkSync(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
  const env = { ...world.env, npm_config_update_notifier: 'false' };
  const npm = spawn('npm', ['start'], { cwd, env, stdio: ['ignore', 'pipe', 'inherit'] });
  const exited = once(npm, 'exit');
  opened.defer(async () => {
    npm.kill();
    await exited;
  });
  npm.stdout.on('data', (chunk) => (world.output += String(chunk)));
  await until(() => world.output.includes('Telegram is connected'), 'the hub to start');
  const [hub, ...more] = descendants(npm.pid!);
  if (more.length > 0) throw new Error('`npm start` left more than one process below npm.');
  return { npm: npm.pid!, hub: hub!.pid };
}

export async function idleMemory(): Promise<Row[]> {
  await using opened = new AsyncDisposableStack();
  const copies: Record<'bare' | 'npm' | 'hub' | 'used', number>[] = [];
  for (let copy = 0; copy < 3; copy++) {
    const port = await freePort();
    const script = `require('node:http').createServer((_, response) => response.end('ok')).listen(${port}, '127.0.0.1')`;
    const bare = opened.use(await startServer(['-e', script], `http://127.0.0.1:${port}`));
    const used = await startInstant('opencode', opened);
    await turnMs(used);
    copies.push({ bare: bare.pid, used: used.process!.pid!, ...(await npmStart(opened)) });
  }
  const scheduled = await startInstant('opencode', opened);
  await scheduled.stop();
  addSchedules(scheduled);
  await scheduled.start();
  await pause(IDLE_MS);
  const mb = (name: keyof (typeof copies)[number]) => median(copies.map((pids) => memoryMb(pids[name])));
  const cpuMs = () =>
    Number(execFileSync('cut', ['-d ', '-f1', `/proc/${scheduled.process!.pid}/schedstat`], { encoding: 'utf8' })) /
    1e6;
  const row = { against: '`node -e` with a bare server', other: mb('bare'), unit: 'MB' };
  const rows: Row[] = [
    { ...row, measure: 'idle memory after `npm start`', hub: mb('hub'), target: { atMost: 2.2 } },
    { ...row, measure: 'npm itself, which stays as its parent', hub: mb('npm') },
    { ...row, measure: 'idle memory after a turn, without its agent', hub: mb('used') },
  ];
  if (process.platform !== 'linux') return rows;
  const before = cpuMs();
  await pause(IDLE_MS);
  return [
    ...rows,
    {
      measure: 'idle CPU time with 10,000 schedules',
      against: 'the time that passed',
      hub: cpuMs() - before,
      other: IDLE_MS,
      unit: 'ms',
    },
  ];
}

/** The hub with all its processes, when twenty copies of `server-everything` are configured. */
export async function idleServers(): Promise<Row[]> {
  await using opened = new AsyncDisposableStack();
  const command = `"${process.execPath}" "${(await referencePrograms())('server-everything')}"`;
  const env = Object.fromEntries(Array.from({ length: 20 }, (_, at) => [`MCP_SERVER_S${at}_COMMAND`, command]));
  const real = { harness: 'opencode', ownProcess: true } as const;
  const [none, twenty] = [await World.create(real), await World.create({ ...real, env })];
  const allMb = ({ process: hub }: World) =>
    [hub!, ...descendants(hub!.pid!)].reduce((sum, { pid }) => sum + memoryMb(pid!), 0);
  for (const world of [none, twenty]) opened.defer(() => world.close());
  await twenty.start();
  await until(() => twenty.output.match(/The server \S+ is connected/g)?.length === 20, 'twenty servers', 200_000);
  const running = allMb(twenty);
  await Promise.all([twenty.restart(), none.start()]);
  await pause(IDLE_MS);
  const row = { measure: 'idle memory with 20 stdio servers', hub: allMb(twenty), unit: 'MB' };
  return [
    { ...row, against: 'no servers', other: allMb(none), target: { atMost: 1.1 } },
    { ...row, against: 'all of them running', other: running },
  ];
}

function addSchedules({ dataDir }: World) {
  using database = new DatabaseSync(join(dataDir, 'hubbub.db'));
  database.exec(`WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 10000)
    INSERT INTO schedules (group_id, chat, principal, prompt, type, value, time_zone, next_run_at)
    SELECT 'main', 'tg:42', 'person:owner', 'p', 'interval', '1d', 'UTC', (unixepoch() + 3600 + i) * 1000 FROM n`);
}
