import { existsSync, readFileSync, rmSync, writeFileSync, mkdirSync } from 'node:fs';
import { homedir, userInfo } from 'node:os';
import { dirname, join } from 'node:path';
import { XMLParser } from 'fast-xml-parser';
import type { Source } from '../../hub/config/settings.ts';
import { sleep, systemClock } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { attempt, run, type Outcome } from '../run.ts';
import { LOG_LINES, MARK, type Definition, type Manager } from './manager.ts';

const LABEL = 'local.hubbub';
/** launchd kills a job 20 seconds after it has asked it to end. */
const STOP_MS = 30_000;

export function launchd(source: Source): Manager {
  const file = join(homedir(), 'Library/LaunchAgents', `${LABEL}.plist`);
  const log = join(homedir(), 'Library/Logs/hubbub.log');
  const domain = `gui/${userInfo().uid}`;
  const job = `${domain}/${LABEL}`;
  const describe = (): Promise<Outcome> => attempt('launchctl', ['print', job], source);
  return {
    name: 'launchd',
    file,
    logCommand: 'tail -f ~/Library/Logs/hubbub.log',
    render: (definition) => render(definition, log),
    async enable() {
      if (!(await attempt('launchctl', ['print', domain], source)).ok)
        throw new Refusal("launchd runs a user's services in their desktop session. Log in at the Mac's screen first.");
      // The log holds parts of messages, and launchd would make it readable by all.
      mkdirSync(dirname(log), { recursive: true });
      writeFileSync(log, '', { flag: 'a', mode: 0o600 });
      await run('launchctl', ['enable', job], source);
      return 'It starts when you log in.';
    },
    remove: async () => rmSync(file),
    async start() {
      await run('launchctl', (await describe()).ok ? ['kickstart', job] : ['bootstrap', domain, file], source);
    },
    async stop() {
      // It returns, at times with an error, before the job has gone.
      const { complaint } = await attempt('launchctl', ['bootout', job], source);
      const deadline = systemClock.now() + STOP_MS;
      while ((await describe()).ok) {
        if (systemClock.now() > deadline) throw new Refusal(`launchd did not stop ${job}. ${complaint}`);
        await sleep(systemClock, 100);
      }
    },
    async state() {
      if (!existsSync(file)) return undefined;
      const [, folder = ''] =
        /WorkingDirectory<\/key>\s*(<string>.*?<\/string>)/.exec(readFileSync(file, 'utf8')) ?? [];
      const { stdout } = await describe();
      const pid = Number(/^\tpid = (\d+)/m.exec(stdout)?.[1]) || undefined;
      const crashed = /^\tlast (exit code = [1-9]|terminating signal)/m.test(stdout);
      return { folder: String(new XMLParser().parse(folder).string), active: Boolean(pid) || crashed, pid, crashed };
    },
    lastLines: async () => (await attempt('tail', ['-n', String(LOG_LINES), log], source)).stdout.trim(),
  };
}

function render({ command, folder, environment }: Definition, log: string): string {
  const string = (text: string): string =>
    `<string>${text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;')}</string>`;
  return `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<!-- ${MARK}, which replaces it. -->
<plist version="1.0">
<dict>
  <key>Label</key>${string(LABEL)}
  <key>ProgramArguments</key>
  <array>${command.map(string).join('')}</array>
  <key>WorkingDirectory</key>${string(folder)}
  <key>EnvironmentVariables</key>
  <dict>
${Object.entries(environment)
  .map(([name, value]) => `    <key>${name}</key>${string(value)}`)
  .join('\n')}
  </dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>StandardOutPath</key>${string(log)}
  <key>StandardErrorPath</key>${string(log)}
</dict>
</plist>
`;
}
