// `hubbub doctor`: why the hub is quiet, or would be. It works beside a running hub and without one.
import { existsSync, mkdtempSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { readSettings, type Settings } from '../../hub/config/settings.ts';
import { describeError } from '../../hub/runtime/errors.ts';
import { createLog } from '../../hub/runtime/log.ts';
import { DATABASE_FILE } from '../../hub/store/open.ts';
import { printJson } from '../output.ts';
import { checkBackups } from './backups.ts';
import {
  checkChannels,
  checkMemory,
  checkModels,
  checkOptionalServers,
  checkSandbox,
  checkServers,
  checkSidecars,
} from './checks.ts';
import { fail, ok, report, warn, type Finding } from './finding.ts';
import { askHub } from './live.ts';
import { readRecords } from './records.ts';

const CHECKS = {
  model: checkModels,
  sandbox: checkSandbox,
  channels: checkChannels,
  servers: checkServers,
  'built-ins': checkOptionalServers,
  memory: checkMemory,
  sidecars: checkSidecars,
};

export async function doctor({ json }: { json?: boolean }): Promise<void> {
  const findings = await examine(readSettings());
  if (json) printJson({ findings });
  else process.stdout.write(`${report(findings)}\n`);
  if (findings.some(({ level }) => level === 'fail')) process.exitCode = 1;
}

export async function examine(settings: Settings): Promise<Finding[]> {
  const { finding: hub, ...state } = await askHub(settings);
  const { findings: records, ...known } = readRecords(settings);
  // Some checks leave files. A folder that no hub has used must stay empty, or a restore would refuse it.
  const used = existsSync(join(settings.hub.dataDir, DATABASE_FILE));
  const scratch = used ? undefined : mkdtempSync(join(tmpdir(), 'hubbub-doctor-'));
  const subject = {
    ...known,
    ...state,
    settings: { ...settings, hub: { ...settings.hub, dataDir: scratch ?? settings.hub.dataDir } },
    log: createLog({ ...settings.hub.log, level: 'silent' }, settings.secrets, process.stderr),
  };
  const checked = await Promise.all(
    Object.entries(CHECKS).map(([area, check]) =>
      check(subject).catch((error: unknown) => [fail(area, describeError(error))]),
    ),
  );
  if (scratch) rmSync(scratch, { recursive: true, force: true });
  return [...checkSettings(settings), hub, ...records, ...checkBackups(settings), ...checked.flat()].map((finding) => ({
    ...finding,
    text: settings.secrets.hide(finding.text),
  }));
}

function checkSettings({ problems, warnings, source }: Settings): Finding[] {
  const path = join(source.cwd, '.env');
  const file = statSync(path, { throwIfNoEntry: false });
  const findings = [
    ...problems.map((text) => fail('settings', text)),
    ...warnings.map((text) => warn('settings', text)),
    ...(file?.isFile() && file.mode & 0o004
      ? [warn('settings', `Other users can read ${path}. Run: chmod 600 .env`)]
      : []),
  ];
  return findings.length > 0
    ? findings
    : [ok('settings', file ? path : 'from the environment; this folder has no .env')];
}
