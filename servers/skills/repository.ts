// The files of a git repository's newest commit. Git connects only through a proxy that applies the address rule.
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { siteOf } from '../../hub/access/addresses.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { git, GitFailure, startGit, type GitOptions } from '../../hub/runtime/git.ts';
import { proxyServer } from '../../hub/sandboxes/proxy.ts';
import type { RequestOptions } from '../web-request.ts';
import { tarEntries, type Entry } from './archive.ts';

const MAX_FETCHED_MB = 100;
const WEIGH_EVERY_MS = 100;

export interface Repository {
  url: URL;
  /** A branch, a tag or a commit. */
  ref?: string;
  /** Only this folder is read. */
  path?: string;
}

type Options = RequestOptions & Pick<GitOptions, 'environment'>;

export async function repositoryEntries({ url, ref = 'HEAD', path }: Repository, options: Options): Promise<Entry[]> {
  if (!/^\w[\w./+-]*$/.test(ref))
    throw new Refusal('That is no name of a branch, a tag or a commit. Check the address.');
  const cwd = await mkdtemp(join(tmpdir(), 'hubbub-skill-'));
  // A small pack can hold a file of any size, which git would otherwise take the memory for.
  const local = { environment: options.environment, cwd, signal: options.signal, env: { GIT_ALLOC_LIMIT: '256m' } };
  try {
    await git(['init', '--bare'], local);
    await throughProxy(options, async (proxy, signal) => {
      const config = { 'http.proxy': proxy, 'http.followRedirects': 'initial', 'fetch.unpackLimit': '1' };
      const fetch = (...flags: string[]): Promise<Buffer> =>
        git(['fetch', '--no-tags', ...flags, '--', url.href, ref], {
          ...local,
          signal,
          config,
          protocols: ['https', 'http'],
        });
      await fetch('--depth=1').catch((error: unknown) => {
        // A plain web server gives only the whole history.
        if (error instanceof GitFailure && error.message.includes('does not support shallow')) return fetch();
        throw error;
      });
    });
    const { output, done, stop } = startGit(
      ['archive', 'FETCH_HEAD', '--', ...(path ? [`:(literal)${path}`] : [])],
      local,
    );
    try {
      return (await Promise.all([tarEntries(output), done]))[0];
    } finally {
      await stop();
    }
  } catch (error) {
    if (!(error instanceof GitFailure)) throw error;
    throw new Refusal(
      `No skill could be fetched from ${url.href} (${error.message}). Give a public repository, an archive or a SKILL.md.`,
    );
  } finally {
    await rm(cwd, { recursive: true, force: true });
  }
}

/** `work` gets the proxy's address, and a signal that aborts when a connection is refused or too much has come. */
async function throughProxy(
  { rule, guest, stayOn, signal }: RequestOptions,
  work: (proxy: string, signal: AbortSignal) => Promise<void>,
): Promise<void> {
  const refused = new AbortController();
  const proxy = proxyServer(async (url) => {
    try {
      if (stayOn && siteOf(url) !== stayOn)
        throw new Refusal('The repository leads to another site. Give its address there.');
      return { lookup: await rule.admit(url, { guest }) };
    } catch (error) {
      refused.abort(error);
      throw error;
    }
  });
  const sockets: Socket[] = [];
  await once(proxy.on('connection', (socket) => sockets.push(socket)).listen(0, '127.0.0.1'), 'listening');
  const weighing = setInterval(() => {
    if (sockets.reduce((sum, { bytesWritten }) => sum + bytesWritten, 0) > MAX_FETCHED_MB * 2 ** 20)
      refused.abort(new Refusal(`The repository is over ${MAX_FETCHED_MB} MB. Give an archive of the skill's folder.`));
  }, WEIGH_EVERY_MS);
  try {
    const { port } = z.object({ port: z.number() }).parse(proxy.address());
    await work(`http://127.0.0.1:${port}`, AbortSignal.any([signal, refused.signal]));
  } finally {
    clearInterval(weighing);
    proxy.close();
    for (const socket of sockets) socket.destroy();
  }
}
