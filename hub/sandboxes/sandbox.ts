// A sandbox is where an agent runs. It starts one by the contract, hands back its stdio, and knows nothing of what it speaks.
import type { Readable, Writable } from 'node:stream';
import type { AgentContract, AgentSecrets } from '../../agent/contract.ts';
import type { Runtime } from '../config/images.ts';
import { Refusal } from '../runtime/errors.ts';
import type { Health } from '../runtime/health.ts';
import type { Gate } from './proxy.ts';

/** A container could not be started, so nothing is known of what it was to do. */
export class NotStarted extends Refusal {}

export interface Stdio {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
}

export interface AgentStart {
  /** Whose image to start. */
  runtime: Runtime;
  /** What to start where there are no images. An agent without one runs only in a container. */
  command?: (contractFolder: string, port: number) => Promise<string[]>;
  groupId: string;
  /** As in the contract. */
  shell: boolean;
  /** The contract, given the address at which this agent reaches the hub. */
  contract: (hubUrl: string) => AgentContract;
  secrets: AgentSecrets;
  /** What it prints is the conversation, of which the sandbox must keep no log. */
  talksOnStdio?: boolean;
  /** Decides each connection that its shell asks the proxy for. Without it there is no proxy. */
  gate?: Gate;
  signal: AbortSignal;
}

/** It can reach the hub, and may still be starting. Both of its outputs must be read. */
export interface RunningAgent extends Stdio {
  /** Resolves with why it ended, in words for the sender. */
  exited: Promise<string>;
  /** An address that leads to the agent's port, for one that serves HTTP. */
  reach(): Promise<string>;
  /** Makes an empty folder that the agent can work in. One name always gives the same path. */
  folder(name: string): Promise<{ path: string; remove(): void }>;
  stop(): Promise<void>;
}

/** A program that runs by itself, with no token and nothing but a group's workspace. */
export interface WorkspaceCommand {
  command: string[];
  /** How the refusal starts if it fails. */
  failure: string;
  input?: Readable;
  /** Gives it a proxy, which is there by the time that its input starts. */
  gate?: Gate;
  limitMs?: number;
  /** The most that it may print. */
  maxBytes?: number;
  signal?: AbortSignal;
}

/** A further program in a container that is running. On a terminal, all of its output is in `stdout`. */
export interface Exec extends Stdio {
  /** Resolves once its output has ended. */
  exitCode: Promise<number>;
  resize(size: { rows: number; columns: number }): void;
}

export interface ShellCommand {
  command: string[];
  terminal: boolean;
  gate: Gate;
}

/**
 * The groups' workspaces, whether or not their agents are up. Paths are relative to a workspace, and no link is followed
 * out of it. Failures are `Refusal`s.
 */
export interface Workspaces {
  read(groupId: string, path: string, maxBytes: number): Promise<Uint8Array>;
  write(groupId: string, path: string, bytes: Uint8Array): Promise<void>;
  /** Resolves with its output. */
  run(groupId: string, command: WorkspaceCommand): Promise<Buffer>;
  /** Runs the owner's command with the group's workspace and home, and ends it when `work` is done. */
  shell<T>(groupId: string, command: ShellCommand, work: (exec: Exec) => Promise<T>): Promise<T>;
  /** Deletes the histories in the group's home. None of its agents may be up. */
  deleteHistories(groupId: string): Promise<void>;
  /** A tar stream with links as links, which must be read to its end. `undefined` for a group that has never had a workspace. */
  export(groupId: string): Promise<Readable | undefined>;
  /** Unpacks over what is there. */
  import(groupId: string, tar: Readable): Promise<void>;
  /** Undoes an import. */
  remove(groupId: string): Promise<void>;
}

export interface Sandbox {
  /** Whether an agent in it can safely have a shell and files. It may turn false until `prepare` has first resolved. */
  readonly hasShell: boolean;
  /** A shell can connect without the proxy, so the hub does not see what it meets. */
  readonly hasOpenNetwork?: boolean;
  /** Unset where agents have no files. */
  readonly workspaces?: Workspaces;
  /** Makes the runtime's image, which may take minutes. Resolves with an id that changes when the image does. Unset where there are no images. */
  prepare?(runtime: Runtime, signal: AbortSignal, onProgress: (text: string) => void): Promise<string>;
  start(start: AgentStart): Promise<RunningAgent>;
  health(): Health;
  close(): Promise<void>;
  /** After `close`, removes the workspaces of a hub that was only a trial. */
  discard?(): Promise<void>;
}
