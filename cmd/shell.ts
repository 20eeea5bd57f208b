// `hubbub shell GROUP`: the owner at a prompt in a container with a group's files.
import { existsSync } from 'node:fs';
import { join } from 'node:path';

import { siteNamed } from '../hub/access/shell.ts';
import { Grants } from '../hub/approvals/grants.ts';
import { loadSettings } from '../hub/config/settings.ts';
import { Groups } from '../hub/directory/groups.ts';
import { systemClock } from '../hub/runtime/clock.ts';
import { Refusal } from '../hub/runtime/errors.ts';

import { admitForShell } from '../hub/sandboxes/gate.ts';
import { ShellMarks } from '../hub/sandboxes/marks.ts';
import type { Gate } from '../hub/sandboxes/proxy.ts';
import type { Exec } from '../hub/sandboxes/sandbox.ts';
import { DATABASE_FILE, openStore } from '../hub/store/open.ts';
import { openWorkspaces } from './wiring/sandbox.ts';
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
    const workspaces = await openWorkspaces(settings);
    const terminal = Boolean(process.stdin.isTTY && process.stdout.isTTY);
    const wanted = { command: command.length > 0 ? command : ['bash'], terminal, gate };
    process.exitCode = await workspaces.shell(groupId, wanted, (exec) => converse(exec, terminal));
    if (options.trust) deps.shellMarks.clear(groupId);
  } finally {
    store.database.close();
  }
}

async function converse(exec: Exec, terminal: boolean): Promise<number> {
  const { stdin, stdout, stderr } = process;
  if (terminal) {
    stdin.setRawMode(true);
    stdout.on('resize', () => exec.resize(stdout));
    exec.resize(stdout);
  }
  exec.stdout.pipe(stdout);
  exec.stderr.pipe(stderr);
  stdin.pipe(exec.stdin);
  const exitCode = await exec.exitCode;
  if (terminal) stdin.setRawMode(false);
  stdin.destroy();
  return exitCode;
}
