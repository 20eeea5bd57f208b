// Child processes that cannot outlive the hub, nor leave children of their own behind.
import { spawn, type ChildProcess } from 'node:child_process';
import { accessSync, constants, statSync } from 'node:fs';
import { Socket } from 'node:net';
import { delimiter, resolve } from 'node:path';
import type { Readable, Writable } from 'node:stream';
import { Refusal } from './errors.ts';

// The command leads a process group of its own. Beside it a shell waits on a pipe from the hub and kills the
// group when the pipe closes, which the kernel does even after SIGKILL. The arguments are never read as shell text.
const WATCHER = '(trap "" TERM; read _ <&3; kill -KILL 0) </dev/null >/dev/null 2>&1 & exec "$@" 3<&-';
const GRACE_MS = 2000;

export interface Child {
  pid: number | undefined;
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  /** Resolves with how it ended, as in "exit code 1". */
  exited: Promise<string>;
  /** Asks the whole group to end, then insists. */
  stop(): Promise<void>;
}

export interface ChildOptions {
  /** The whole environment: nothing is inherited. */
  env: Record<string, string>;
  cwd?: string;
  /** The hub's process may end without waiting for it. */
  unref?: boolean;
}

export function startChild(command: string, args: readonly string[], { unref, ...options }: ChildOptions): Child {
  const program = findProgram(command, options.env.PATH ?? '');
  if (!program) throw new Refusal(`command not found: ${command}`);
  const child = spawn('/bin/sh', ['-c', WATCHER, 'hubbub-child', program, ...args], {
    ...options,
    detached: true,
    stdio: ['pipe', 'pipe', 'pipe', 'pipe'],
  });
  const { stdin, stdout, stderr } = child;
  // A write to a child that has died is reported by `exited`.
  for (const stream of child.stdio) stream?.on('error', () => {});
  if (unref) for (const handle of [child, ...child.stdio.filter((stream) => stream instanceof Socket)]) handle.unref();
  const exited = new Promise<string>((ended) => {
    child.once('error', (error) => ended(error.message));
    child.once('exit', (code, signal) => ended(signal ? `signal ${signal}` : `exit code ${code}`));
  }).finally(() => {
    signalGroup(child, 'SIGKILL');
    child.stdio[3]?.destroy();
  });
  const stop = async (): Promise<void> => {
    if (child.exitCode === null && child.signalCode === null) signalGroup(child, 'SIGTERM');
    const insist = setTimeout(() => signalGroup(child, 'SIGKILL'), GRACE_MS);
    await exited;
    clearTimeout(insist);
  };
  return { pid: child.pid, stdin, stdout, stderr, exited, stop };
}

function signalGroup({ pid }: ChildProcess, signal: NodeJS.Signals): void {
  try {
    if (pid !== undefined) process.kill(-pid, signal);
  } catch {
    // The group has ended already.
  }
}

/** Where a command is, by its path or in the folders of `searchPath`. */
export function findProgram(command: string, searchPath: string): string | undefined {
  const folders = command.includes('/') ? ['.'] : searchPath.split(delimiter).filter(Boolean);
  return folders.map((folder) => resolve(folder, command)).find(isProgram);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
