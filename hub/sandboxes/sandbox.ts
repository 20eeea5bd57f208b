// A sandbox is where OpenCode runs. Every sandbox starts it by the same contract.
import type { Readable } from 'node:stream';
import type { AgentContract, AgentSecrets } from '../../agent/contract.ts';
import type { Health } from '../runtime/health.ts';
import type { Gate } from './proxy.ts';

export interface AgentStart {
  groupId: string;
  /** As in the contract. */
  shell: boolean;
  /** The contract, given the address at which this agent reaches the hub. */
  contract: (hubUrl: string) => AgentContract;
  secrets: AgentSecrets;
  /** Decides each connection that its shell asks the proxy for. Without it there is no proxy. */
  gate?: Gate;
  signal: AbortSignal;
}

export interface RunningAgent {
  /** Where the hub reaches OpenCode, which is listening. */
  url: string;
  /** Resolves with why it ended, in words for the sender. */
  exited: Promise<string>;
  /** Makes an empty folder that the agent can work in. One name always gives the same path. */
  folder(name: string): Promise<{ path: string; remove(): void }>;
  stop(): Promise<void>;
}

/** A group's workspace. Paths are relative to it, and no link is followed out of it. Failures are `Refusal`s. */
export interface WorkspaceFiles {
  read(groupId: string, path: string, maxBytes: number): Promise<Uint8Array>;
  write(groupId: string, path: string, bytes: Uint8Array): Promise<void>;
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

export interface Sandbox {
  /** Whether an agent in it can safely have a shell and files. */
  readonly hasShell: boolean;
  /** Unset where agents have no files. It works whether or not the group's agent is up. */
  readonly files?: WorkspaceFiles;
  /** Resolves with its output. Unset where agents have no files. */
  runInWorkspace?(groupId: string, command: WorkspaceCommand): Promise<Buffer>;
  /** Makes what agents start from, which may take minutes. Resolves with an id that changes when that does. */
  prepare?(signal: AbortSignal, onProgress: (text: string) => void): Promise<string>;
  start(start: AgentStart): Promise<RunningAgent>;
  health(): Health;
  close(): Promise<void>;
  /** After `close`, removes the workspaces of a hub that was only a trial. */
  discard?(): Promise<void>;
}
