import { GIT_TOKEN, startGitHost } from './git-host.ts';
import { createWorld } from './start.ts';
import type { WorldOptions } from './world.ts';

/** A running hub whose repository `site` is on a git server of the test's. `prepare` comes before the hub's start. */
export async function withRepo(
  env: Record<string, string> = {},
  harness?: WorldOptions['harness'],
  prepare?: (host: Awaited<ReturnType<typeof startGitHost>>) => unknown,
) {
  const host = await startGitHost();
  prepare?.(host);
  const world = await createWorld({ harness, env: { REPO_SITE_URL: host.url, REPO_SITE_TOKEN: GIT_TOKEN, ...env } });
  await world.start();
  const call = async (name: string, args = {}) => (await world.call(name, args)).text;
  const commit = async (message: string, file: string, content = `${message}\n`) => {
    await call('workspace_write', { path: `site/${file}`, content });
    return call('repos_commit', { message });
  };
  return { world, host, call, commit };
}
