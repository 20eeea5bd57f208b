// What the container sandbox needs of Docker or of a cluster. A driver touches only what carries its hub's id.
import type { Readable } from 'node:stream';
import type { Runtime } from '../../config/images.ts';
import type { Child } from '../../runtime/child.ts';
import type { Health } from '../../runtime/health.ts';
import type { Exec } from '../sandbox.ts';

/** A group has one of each kind, made at its first use, which outlives every container. */
export interface Volume {
  kind: 'workspace' | 'home' | 'plain';
  path: string;
  readOnly?: boolean;
}

/** Every container runs as user 1000 without capabilities, on a read-only root with a /tmp, and with no network. */
export interface Plan {
  role: 'agent' | 'files' | 'shell';
  groupId: string;
  /** It may run what an agent chose or wrote. So it must not start where its network cannot be closed. */
  shell: boolean;
  runtime: Runtime;
  /** As `Driver.image` gave it. */
  image: string;
  /** In place of the image's own. */
  entrypoint?: string[];
  env?: Record<string, string>;
  volumes: Volume[];
  /** The files of the contract's folder, by name. The container can read them, and not change them. */
  contract?: Record<string, string>;
  /** Its output may be kept in a log. That of any other is data. */
  logged?: boolean;
}

export interface ExecOptions {
  terminal?: boolean;
  /** Its output is data: if any of it is lost on the way, it must not seem to have succeeded. */
  whole?: boolean;
}

/** Its input ends when the hub does. Once it has ended it is removed. */
export interface Container extends Child {
  exec(command: string[], options?: ExecOptions): Promise<Exec>;
}

export interface Driver {
  /** True once `probe` has found that a container's network cannot be closed. */
  readonly hasOpenNetwork?: boolean;
  /** Finds that out, where it is in doubt. After it has resolved once, `hasOpenNetwork` stays as it is. */
  probe?(onProgress?: (text: string) => void): Promise<void>;
  /** The runtime's image as it is now, made first if need be, which may take minutes. */
  image(runtime: Runtime, onProgress?: (text: string) => void): Promise<string>;
  run(plan: Plan, signal?: AbortSignal): Promise<Container>;
  /** As `Workspaces.export`. `plan` gives a container with the workspace. */
  exportWorkspace(groupId: string, plan: () => Promise<Plan>): Promise<Readable | undefined>;
  removeWorkspace(groupId: string): Promise<void>;
  /** Removes the containers of an earlier run. Only a hub that holds its data folder may call it. */
  removeLeftovers(): Promise<void>;
  /** Removes all of the hub's volumes. */
  removeVolumes(): Promise<void>;
  health(): Health;
  /** Whether agents could run here, asked without a hub. It builds nothing. */
  check(): Promise<Health>;
  close(): Promise<void>;
}
