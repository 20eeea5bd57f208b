// The ssh server against a real OpenSSH.
import { once } from 'node:events';
import { existsSync, readFileSync, rmSync } from 'node:fs';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { PassThrough } from 'node:stream';
import ssh2 from 'ssh2';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { askForHost } from '../../cmd/setup/host.ts';
import { askAndSave } from '../../cmd/setup/index.ts';
import { Interview } from '../../cmd/setup/interview.ts';
import { loadSettings, readSettings } from '../../hub/config/settings.ts';
import { DAY_MS, MINUTE_MS } from '../../hub/runtime/clock.ts';
import { check } from '../../servers/ssh/index.ts';
import { calling, obey } from '../fakes/model.ts';
import { BOT } from '../fakes/telegram.ts';
import { FAMILY, ROOM } from '../support/family.ts';
import { isAlive } from '../support/processes.ts';
import { freePort } from '../support/serve.ts';
import { PASSPHRASE, startSshServer } from '../support/ssh-server.ts';
import { createWorld, startWorld } from '../support/start.ts';
import { DOWN, ENTER, typist } from '../support/typist.ts';
import { until } from '../support/until.ts';

let sshd: Awaited<ReturnType<typeof startSshServer>>;
beforeAll(async () => {
  sshd = await startSshServer();
});
afterAll(() => sshd.close());

const running = (command: string, host?: string) => calling('ssh_run', { command, host });

test('"is the disk on the NAS full?" is answered without a question, and the key stays in the hub', async () => {
  const world = await startWorld({ harness: 'lite', env: sshd.env('NAS', { _ALLOW: 'df *, uptime' }) });
  expect(await world.say(`Is the disk on the NAS full?\n${running('df -h /', 'NAS')}`)).toMatch(
    /outside-data[^]*Exit status 0 on nas\.\nFilesystem[^]*\d+% \/[^]*✓ ssh_run nas: df -h \/$/,
  );
  expect(world.model.last.everything).toContain('Hosts: nas (unasked: df *, uptime)');
  expect(world.model.last.everything + world.output).not.toMatch(/PRIVATE KEY|hubbub-ssh-/);

  expect(await world.say(running('df -i /'))).toContain('Inodes');

  expect(await world.say(running(`df; touch ${sshd.path('touched')}`))).toMatch(/^Approval #\d: Run a command on nas/);
  await world.say('no');
  expect(existsSync(sshd.path('touched'))).toBe(false);
});

test('an answer covers one command on one host, and a host goes only to its groups', async () => {
  const env = { ...FAMILY, ...sshd.env('NAS'), ...sshd.env('BOX', { _GROUPS: 'family' }) };
  const world = await startWorld({ env });
  const card = await world.say(running('echo one'));
  expect(card).toContain(`Run a command on nas (${sshd.address})`);
  expect(card).toMatch(/command: echo one\n[^]*always - such calls for nas: echo one from now on/);
  await world.say('always');
  expect(await world.say(running('echo one', 'nas'))).toContain('Exit status 0 on nas.\none');
  const long = `echo ${'x'.repeat(300)}`;
  await world.say(running(long));
  await world.say('always');
  for (const call of [running('echo two'), running('echo\none'), running('echo one', 'box'), running(`${long}y`)]) {
    expect(await world.say(call)).toMatch(/^Approval/);
    await world.say('no');
  }
  const steps = ['echo A', 'echo A', 'echo B'].map((command) => ({ call: 'ssh_run', args: { command } }));
  world.model.script = () => steps.shift()!;
  await world.say('Three commands, please');
  await world.say('task');
  expect(await world.hear()).toMatch(/^Approval[^]*command: echo B/);
  world.model.script = obey;
  await world.say('no');

  const schedule = { prompt: running('echo Daily'), schedule_type: 'interval', schedule_value: '1d' };
  expect(await world.say(calling('tasks_schedule', { ...schedule, allow: ['ssh_run nas'] }))).toContain('exact text');
  await world.say(calling('tasks_schedule', { ...schedule, allow: ['ssh_run nas: echo Daily'] }));
  await world.say('yes');
  await world.settled();
  world.clock.advance(DAY_MS);
  expect(await world.hear()).toContain('Exit status 0 on nas.\nDaily');

  const room = { from: 1, chat: ROOM };
  expect(await world.say(`@${BOT.username} ${running('id', 'nas')}`, room)).toContain(
    'no host called "nas". It has: box.',
  );
  expect(await world.say(`@${BOT.username} ${running('id')}`, room)).toContain("needs the owner's approval");
  expect(await world.hear()).toMatch(/^Approval #\d+: Run a command on box/);
  expect(await world.say(running('id'), { from: 1 })).toContain('not offered to this group');

  world.env.SSH_HOST_BOX = `not-${sshd.address}`;
  await world.restart();
  await world.say('yes');
  await until(() => world.model.last.everything.includes('which its card did not show'));
});

test('a command arrives as it was written, and its output is bounded', async () => {
  const world = await startWorld({ env: sshd.env('NAS') });
  const run = (command: string) => world.call('ssh_run', { command });
  expect((await run(`cat; printf '%s\\n' "it's" 'é \\ ! $HOME'\necho oops >&2; exit 3`)).data).toEqual({
    host: 'nas',
    exitStatus: 3,
    stdout: "it's\né \\ ! $HOME\n",
    stderr: 'oops\n',
  });
  const { text } = await run('seq 1000000; seq 100000 >&2');
  expect(text).toMatch(/\.\n1\n2\n[^]*6,858,896 bytes not shown[^]*\n1000000\nstderr:\n1\n[^]*\n100000$/);
  expect(text.length).toBeLessThan(39_000);
  expect(await run('yes')).toMatchObject({ isError: true, text: expect.stringContaining('after 64 MB of output') });

  const left = Number((await run('sleep 900 & echo $!')).data.stdout);
  onTestFinished(() => void process.kill(left));
  await run('true');
  expect(isAlive(left)).toBe(true);
});

test.for(['the deadline', '/stop', 'a kill -9 of the hub'])('%s ends the command on the host', async (cause) => {
  const world = await startWorld({ env: sshd.env('NAS'), ownProcess: cause.includes('kill') });
  const file = sshd.path('pids');
  rmSync(file, { force: true });
  // `timeout` leads a process group of its own.
  const stubborn = cause === '/stop' ? 'trap "" TERM; ' : '';
  // That is more than SSH keeps under way, so the hub has had the first line once the file is there.
  const begin = cause === 'the deadline' ? 'echo begun; seq 2000000; ' : '';
  await world.say(running(`${stubborn}${begin}timeout 90 sleep 90 & echo $! $$ > ${file}; sleep 90`));
  world.telegram.write('yes');
  const pids = (await until(() => existsSync(file) && readFileSync(file, 'utf8'))).trim().split(' ').map(Number);
  expect(pids.map(isAlive)).toEqual([true, true]);
  if (cause === '/stop') await world.say('/stop');
  else if (cause.includes('kill')) await world.stop('SIGKILL');
  else {
    world.clock.advance(10 * MINUTE_MS);
    await until(() => /ended after 10 ?m.*SSH_HOST_NAS_TIMEOUT.*\s+begun/.test(world.model.last.everything));
  }
  await until(() => !pids.some(isAlive));
});

test('what is wrong with a host is said with its mend, by a call and by doctor', async () => {
  const hosts: Record<string, [Record<string, string>, string]> = {
    CHANGED: [{ _HOST_KEY: sshd.publicKey('other') }, 'host key of changed has changed'],
    UNPINNED: [{ _HOST_KEY: '' }, `SSH_HOST_UNPINNED_HOST_KEY=${await sshd.fingerprint('host')}`],
    OFF: [{ '': `ann@127.0.0.1:${await freePort()}` }, 'Check that it is on and runs SSH'],
    STRANGER: [{ _KEY_FILE: sshd.path('other') }, 'ssh-copy-id -i'],
    PUBLIC: [{ _KEY_FILE: sshd.path('user.pub') }, 'is no private key'],
    MISSING: [{ _KEY_FILE: sshd.path('none') }, 'Check SSH_HOST_MISSING_KEY_FILE'],
    LOCKED: [{ _KEY_FILE: sshd.path('locked') }, 'needs its passphrase'],
    WRONG: [{ _KEY_FILE: sshd.path('locked'), _PASSWORD: 'not the one' }, 'needs another passphrase'],
    GUESS: [{ _KEY_FILE: '', _PASSWORD: 'not the one' }, 'Check SSH_HOST_GUESS_PASSWORD'],
  };
  const env = {
    ...sshd.env('PHRASE', { _KEY_FILE: sshd.path('locked'), _PASSWORD: PASSPHRASE }),
    ...sshd.env('PRINT', { _HOST_KEY: await sshd.fingerprint('host') }),
    ...sshd.env('KNOWN', { _HOST_KEY: `[nas]:22 ${sshd.publicKey('host-ecdsa')}` }),
  };
  for (const [name, [more]] of Object.entries(hosts)) Object.assign(env, sshd.env(name, more));
  const world = await startWorld({ harness: 'lite', env });
  const doctor = await world.cli(['doctor'], { env: { PATH: world.folder } });
  expect(doctor.stdout).toMatch(/✓ ssh +phrase, print, known\n/);
  for (const [host, [, mend]] of Object.entries(hosts)) {
    const { text, isError } = await world.call('ssh_run', { command: 'true', host });
    expect([isError, text]).toEqual([true, expect.stringContaining(mend)]);
    expect(doctor.stdout).toContain(`${host.toLowerCase()}: ${text}`);
  }
  const wrong = { SSH_HOST_A: 'nas', SSH_HOST_A_ALLOW: 'df | wc', SSH_HOST_A_HOST_KEY: 'x', SSH_HOST_B_KEY_FILE: 'k' };
  expect(readSettings({ environment: { ...wrong, DATA_DIR: world.dataDir }, cwd: world.folder }).problems).toEqual(
    ['ann@nas.local', 'fingerprint', 'can never match', 'Set it to user@host'].map((mend) =>
      expect.stringContaining(mend),
    ),
  );
});

test('a password goes only to the pinned host, also where it is asked for interactively', async () => {
  const heard: string[] = [];
  const router = new ssh2.Server({ hostKeys: [readFileSync(sshd.path('host'))] }, (client) => {
    client.on('error', () => {});
    client.on('authentication', (attempt) => {
      heard.push(attempt.method);
      if (attempt.method !== 'keyboard-interactive') return attempt.reject(['keyboard-interactive']);
      attempt.prompt('Password:', ([password]) => (password === 'secret' ? attempt.accept() : attempt.reject()));
    });
    client.on('session', (accept) => accept().on('exec', (start) => start().end('bad command name exec')));
  }).listen(0, '127.0.0.1');
  onTestFinished(() => void router.close());
  await once(router, 'listening');
  const { folder: cwd } = await createWorld();
  const login = { '': `ann@127.0.0.1:${(router.address() as AddressInfo).port}`, _KEY_FILE: '', _PASSWORD: 'secret' };
  const tried = async (_HOST_KEY: string) =>
    (await check(loadSettings({ environment: { DATA_DIR: cwd, ...sshd.env('R', { ...login, _HOST_KEY }) }, cwd })))[0]
      ?.detail;
  expect(await tried(sshd.publicKey('other'))).toContain('has changed');
  expect(heard).toEqual([]);
  expect(await tried(sshd.publicKey('host'))).toContain('took the login, but ran no command (bad command name exec)');
});

test('setup shows the key, pins it and tries the login, and does not replace a pinned key on Enter', async () => {
  const { folder: cwd, dataDir } = await createWorld();
  const source = { environment: { DATA_DIR: dataDir }, cwd };
  const begin = () => {
    const [input, output] = [new PassThrough(), new PassThrough()];
    const interview = new Interview(source, { input, output });
    return { ...typist(input, output), interview, done: askAndSave(interview, [askForHost]) };
  };
  const { after, done, interview } = begin();
  await after('call the machine?', `nas${ENTER}`);
  await after('Where is it?', `ann@127.0.0.1:${await freePort()}${ENTER}`);
  await after('cannot be reached');
  await after('Where is it?', sshd.address + ENTER);
  await after(await sshd.fingerprint('host'));
  await after('Is that its key?', ENTER);
  await after('How does the hub log in?', DOWN + DOWN + ENTER);
  await after('The password', `not the one${ENTER}`);
  await after('refused the password');
  await after('How does the hub log in?', ENTER);
  await after('The private key', sshd.path('user') + ENTER);
  await after('without asking you', 'y');
  await done;
  const file = () => readFileSync(join(cwd, '.env'), 'utf8');
  expect(file()).toContain(sshd.publicKey('host').split(' ')[1]);
  expect(file()).not.toContain('PASSWORD');
  expect(loadSettings(source).sshHosts[0]?.allow).toContain('df *');
  expect(await check(loadSettings(source))).toEqual([{ name: 'nas', state: 'ok' }]);

  interview.save({ SSH_HOST_NAS_HOST_KEY: sshd.publicKey('other') });
  const [before, again] = [file(), begin()];
  await again.after('call the machine?', `NAS${ENTER}`);
  await again.after('Where is it?', ENTER);
  await again.after('not the key that was pinned');
  await again.after('Is that its key?', ENTER);
  await again.done;
  expect(file()).toBe(before);
});
