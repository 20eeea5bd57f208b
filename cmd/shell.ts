// `hubbub shell GROUP`: the owner at a prompt in a container with a group's files.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { finished } from 'node:stream/promises';
import type Docker from 'dockerode';
import { siteNamed } from '../hub/access/shell.ts';
import { Grants } from '../hub/approvals/grants.ts';
import { loadSettings } from '../hub/config/settings.ts';
import { Groups } from '../hub/directory/groups.ts';
import { systemClock } from '../hub/runtime/clock.ts';
import { Refusal } from '../hub/runtime/errors.ts';
import { createLog } from '../hub/runtime/log.ts';
import { execIn } from '../hub/sandboxes/docker/container.ts';
import { admitForShell } from '../hub/sandboxes/gate.ts';
import { ShellMarks } from '../hub/sandboxes/marks.ts';
import type { Gate } from '../hub/sandboxes/proxy.ts';
import { DATABASE_FILE, openStore } from '../hub/store/open.ts';
import { openStandaloneDocker } from './wiring/sandbox.ts';
import { MIGRATIONS } from './wiring/schema.ts';

export async function shell(
  group: string,
  command: string[],
  options: { allow?: string; trust?: boolean },
): Promise<void> {
  const settings = loadSettings();
  const { dataDir } = settings.hub;
  const named = (options.allow?.match(/[^\s,]+/g) ?? []).map(siteNamed);
  if (!existsSync(join(dataDir, DATABASE_FILE)))
    throw new Refusal(`No hub has run on ${dataDir}. Start it once, or set DATA_DIR to its folder.`);
  const store = openStore(dataDir, MIGRATIONS);
  try {
    const groups = new Groups(store);
    const groupId = groups.named(group).id;
    const repos = settings.repos.length > 0 ? await import('../servers/repos/fetching.ts') : undefined;
    const ownSites = repos ? [repos.fetchingSite(repos.mirrorsOf(settings), groups)] : [];
    const deps = { settings, ownSites, grants: new Grants(store, systemClock), shellMarks: new ShellMarks(store) };
    // The agent may have written what this shell runs, such as its .bashrc, so it is no more open than the agent's.
    const gate: Gate = (url) => admitForShell(deps, { groupId, named }, url);
    const sandbox = await openStandaloneDocker(settings, createLog(settings.hub.log, settings.secrets, process.stderr));
    process.exitCode = await sandbox.inContainer(groupId, gate, (container) => converse(container, command));
    if (options.trust) deps.shellMarks.clear(groupId);
  } finally {
    store.database.close();
  }
}

async function converse(container: Docker.Container, command: string[]): Promise<number> {
  const { stdin, stdout, stderr } = process;
  const terminal = Boolean(stdin.isTTY && stdout.isTTY);
  const { exec, connection } = await execIn(container, { Cmd: command.length > 0 ? command : ['bash'], Tty: terminal });
  // A command that has ended has no size.
  const resize = (): void => void exec.resize({ h: stdout.rows, w: stdout.columns }).catch(() => {});
  if (terminal) {
    stdin.setRawMode(true);
    connection.pipe(stdout.on('resize', resize));
    resize();
  } else container.modem.demuxStream(connection, stdout, stderr);
  stdin.pipe(connection);
  await finished(connection, { writable: false }).catch(() => {});
  if (terminal) stdin.setRawMode(false);
  stdin.destroy();
  return (await exec.inspect().catch(() => undefined))?.ExitCode ?? 1;
}
