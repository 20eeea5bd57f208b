// systemctl, loginctl, journalctl and launchctl for one service in $HOME. They really run what its file says, with
// that file's environment alone, and refuse any call that they do not know. A failed service is not started again.
import { execFileSync, spawn } from 'node:child_process';
import { existsSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir, userInfo } from 'node:os';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';

const [python = '', ...words] = process.argv.slice(2);
const home = (/** @type {string} */ name) => join(homedir(), name);
const [UNIT, PLIST] = [home('.config/systemd/user/hubbub.service'), home('Library/LaunchAgents/local.hubbub.plist')];
const [LOADED, PID, JOURNAL] = [home('loaded.service'), home('service.pid'), home('journal')];
const DOMAIN = `gui/${userInfo().uid}`;
const JOB = `${DOMAIN}/local.hubbub`;

const read = (/** @type {string} */ path) => (existsSync(path) ? readFileSync(path, 'utf8') : '');
const started = Number(read(PID));
const isAlive = () => started > 0 && /\) [^Z]/.test(read(`/proc/${started}/stat`));

/** @type {(status: number, text: string) => never} */
function refuse(status, text) {
  console.error(text);
  process.exit(status);
}

/** @type {(command: string[], cwd: string, env: object, log: string) => void} */
function start([program = '', ...args], cwd, env, log) {
  if (isAlive()) return;
  const output = openSync(log, 'a');
  const child = spawn(program, args, {
    cwd,
    env: { HOME: homedir(), ...env },
    detached: true,
    stdio: ['ignore', output, output],
  });
  child.unref();
  writeFileSync(PID, String(child.pid));
}

async function stop() {
  if (isAlive()) process.kill(started);
  while (isAlive()) await pause(20);
  rmSync(PID, { force: true });
}

/** The values of a key, in the unit as it was last loaded. */
function values(/** @type {string} */ key) {
  return [...read(LOADED).matchAll(new RegExp(`^${key}=(.*)`, 'gm'))].map(([, value = '']) =>
    value.replace(/%(.)/g, (_, letter) =>
      letter === '%' ? '%' : letter === 'h' ? homedir() : refuse(1, 'Invalid slot'),
    ),
  );
}

function split(line = '') {
  return [...line.matchAll(/"((?:\\.|[^"\\])*)"|(\S+)/g)].map(([, quoted, bare]) =>
    (quoted ?? bare ?? '').replace(/\\(.)/g, '$1'),
  );
}

const demandUnit = () => existsSync(LOADED) || refuse(5, 'Unit hubbub.service not found.');

/** @type {Record<string, () => unknown>} */
const CALLS = {
  'systemctl --user daemon-reload': () =>
    existsSync(UNIT) ? writeFileSync(LOADED, read(UNIT)) : rmSync(LOADED, { force: true }),
  'systemctl --user enable hubbub.service': () => demandUnit() && writeFileSync(home('enabled'), ''),
  'systemctl --user disable hubbub.service': () => demandUnit() && rmSync(home('enabled'), { force: true }),
  'systemctl --user stop hubbub.service': () => demandUnit() && stop(),
  'systemctl --user start hubbub.service'() {
    demandUnit();
    const command = split(values('ExecStart')[0]).map((word) =>
      word.replace(/\$(\$|\{\w+\})/g, (_, name) => (name === '$' ? '$' : '')),
    );
    const env = Object.fromEntries(
      values('Environment')
        .flatMap(split)
        .map((pair) => pair.split(/=(.*)/)),
    );
    start(command, values('WorkingDirectory')[0] ?? '', env, JOURNAL);
  },
  'systemctl --user show hubbub.service --property=WorkingDirectory,ActiveState,SubState,MainPID,NRestarts'() {
    const [active, sub] = isAlive()
      ? ['active', 'running']
      : started
        ? ['activating', 'auto-restart']
        : ['inactive', 'dead'];
    console.log(
      `MainPID=${isAlive() ? started : 0}\nNRestarts=0\nWorkingDirectory=${values('WorkingDirectory')[0] ?? ''}`,
    );
    console.log(`ActiveState=${active}\nSubState=${sub}`);
  },
  'loginctl --no-ask-password enable-linger': () => writeFileSync(home('lingers'), ''),
  'journalctl --user -u hubbub.service -n 15 -o cat': () =>
    console.log(read(JOURNAL).split('\n').slice(-16).join('\n')),

  [`launchctl print ${DOMAIN}`]: () => console.log(`${DOMAIN} = {\n}`),
  [`launchctl enable ${JOB}`]: () => writeFileSync(home('enabled'), ''),
  [`launchctl bootout ${JOB}`]: () => (started ? stop() : refuse(3, 'Boot-out failed: 3: No such process')),
  [`launchctl bootstrap ${DOMAIN} ${PLIST}`]() {
    if (started) refuse(5, 'Bootstrap failed: 5: Input/output error');
    const program = 'import json, plistlib, sys; print(json.dumps(plistlib.load(open(sys.argv[1], "rb"))))';
    const job = JSON.parse(execFileSync(python, ['-c', program, PLIST], { encoding: 'utf8' }));
    if (job.Label !== 'local.hubbub' || job.RunAtLoad !== true) refuse(5, 'The job would not run.');
    start(job.ProgramArguments, job.WorkingDirectory, job.EnvironmentVariables, job.StandardOutPath);
  },
  [`launchctl print ${JOB}`]() {
    if (!started) refuse(113, 'Could not find service "local.hubbub" in domain for user gui');
    const state = isAlive()
      ? ['state = running', `pid = ${started}`, 'last exit code = (never exited)']
      : ['state = spawn scheduled', 'last exit code = 1'];
    console.log(`${JOB} = {\n\t${state.join('\n\t')}\n}`);
  },
};

if (existsSync(home('no-bus'))) refuse(1, 'Failed to connect to bus: No medium found');
await (CALLS[words.join(' ')] ?? refuse(64, `Unknown call: ${words.join(' ')}`))();
