import { existsSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Source } from '../../hub/config/settings.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { attempt } from '../run.ts';
import { LOG_LINES, MARK, type Definition, type Manager } from './manager.ts';

const UNIT = 'hubbub.service';

export function systemd(source: Source): Manager {
  const file = join(source.environment.XDG_CONFIG_HOME || join(homedir(), '.config'), 'systemd/user', UNIT);
  const systemctl = async (...args: string[]): Promise<string> => {
    const { ok, stdout, complaint } = await attempt('systemctl', ['--user', ...args], source);
    if (ok) return stdout;
    const mend = /connect to .*bus/.test(complaint)
      ? '\nLog in as this user, without su or sudo, on a machine that runs systemd. In a container, use Compose.'
      : '';
    throw new Refusal(`"systemctl --user ${args.join(' ')}" failed: ${complaint}${mend}`);
  };
  return {
    name: 'systemd',
    file,
    logCommand: 'journalctl --user -fu hubbub',
    render,
    async enable() {
      await systemctl('daemon-reload');
      await systemctl('enable', UNIT);
      return (await attempt('loginctl', ['--no-ask-password', 'enable-linger'], source)).ok
        ? 'It starts with the machine.'
        : 'It stops when you log out. To keep it running, run: sudo loginctl enable-linger $USER';
    },
    async remove() {
      await systemctl('disable', UNIT);
      rmSync(file);
      await systemctl('daemon-reload');
    },
    async start() {
      await systemctl('start', UNIT);
    },
    async stop() {
      await systemctl('stop', UNIT);
    },
    async state() {
      if (!existsSync(file)) return undefined;
      const shown = await systemctl('show', UNIT, '--property=WorkingDirectory,ActiveState,SubState,MainPID,NRestarts');
      const value = (name: string): string => new RegExp(`^${name}=(.*)`, 'm').exec(shown)?.[1] ?? '';
      return {
        folder: value('WorkingDirectory').replace(/^!/, ''),
        active: !['inactive', 'failed'].includes(value('ActiveState')),
        pid: Number(value('MainPID')) || undefined,
        crashed:
          value('ActiveState') === 'failed' ||
          value('SubState').startsWith('auto-restart') ||
          Number(value('NRestarts')) > 0,
      };
    },
    lastLines: async () =>
      (await attempt('journalctl', ['--user', '-u', UNIT, '-n', String(LOG_LINES), '-o', 'cat'], source)).stdout.trim(),
  };
}

function render({ command, folder, environment }: Definition): string {
  const literal = (text: string): string => text.replaceAll('%', '%%');
  const quoted = (text: string): string => `"${literal(text).replace(/["\\]/g, '\\$&')}"`;
  return `# ${MARK}, which replaces it. Add your own lines with "systemctl --user edit hubbub".
[Unit]
Description=Hubbub

[Service]
WorkingDirectory=${literal(folder)}
ExecStart=${command.map((word) => quoted(word).replaceAll('$', '$$$$')).join(' ')}
${Object.entries(environment)
  .map(([name, value]) => `Environment=${quoted(`${name}=${value}`)}`)
  .join('\n')}
Restart=on-failure
RestartSec=5
# The hub stops its agents and servers itself.
KillMode=mixed

[Install]
WantedBy=default.target
`;
}
