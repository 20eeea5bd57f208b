// A group's working copy of a repository, wherever it lies. What it says is the agent's word, and is checked before use.
import { z } from 'zod';
import type { Repo } from '../../hub/config/repos.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { lines, type Mirror, type Target } from './mirror.ts';

/** It may be left out where a group has only one. */
export const repoInput = z.string().optional();

export interface Checkout {
  readonly mirror: Mirror;
  /** Its folder, as its agent writes it. */
  readonly where: string;
  /** How its agent makes a commit, starts a branch and takes in what the host has. */
  readonly how: Record<'commit' | 'branch' | 'pull', string>;
  /** What lies in its place. */
  find(signal: AbortSignal): Promise<'nothing' | 'repository' | 'other'>;
  /** It appears whole, or not at all. `options` are those of `git clone`. */
  clone(options: string[], target: Target, signal: AbortSignal): Promise<void>;
  /** Only for commands that read objects or the index, or read and write refs and settings: those run nothing that a repository names. */
  git(args: string[], input?: string): Promise<Buffer>;
}

export interface Branch {
  name: string;
  commit: string;
  current: boolean;
  hasUpstream: boolean;
}

/** Its own branches, and the commits at which it last saw the host's. */
export async function refsOf(checkout: Checkout): Promise<{ branches: Branch[]; fetched: string[] }> {
  const format = '--format=%(HEAD)%(objectname) %(refname) %(upstream)';
  const [branches, fetched]: [Branch[], string[]] = [[], []];
  for (const line of lines(await checkout.git(['for-each-ref', format, 'refs/heads', 'refs/remotes/origin']))) {
    const [, mark, commit, kind, name, upstream] = /^(.)([\da-f]{40,64}) refs\/(\w+)\/(\S+) (\S*)$/.exec(line) ?? [];
    if (!commit || !name) continue;
    if (kind === 'heads') branches.push({ name, commit, current: mark === '*', hasUpstream: Boolean(upstream) });
    else fetched.push(commit);
  }
  return { branches, fetched };
}

export function authorOf({ hub }: Settings, { author }: Repo): Record<string, string> {
  return { 'user.name': author?.name ?? hub.assistantName, 'user.email': author?.email ?? 'hubbub@hubbub.invalid' };
}
