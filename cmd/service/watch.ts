// Finds this machine's service manager, and watches a hub that it has started.
import { existsSync, realpathSync } from 'node:fs';
import type { Settings } from '../../hub/config/settings.ts';
import { findProgram } from '../../hub/runtime/child.ts';
import { MINUTE_MS, SECOND_MS, sleep, systemClock } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { hubUrl } from '../hub-client.ts';
import { launchd } from './launchd.ts';
import type { Manager, ServiceState } from './manager.ts';
import { systemd } from './systemd.ts';

/** A first start may migrate a large database. */
const START_MS = 5 * MINUTE_MS;

export type Watched = Pick<Manager, 'start' | 'stop' | 'lastLines'> & {
  state(): Promise<Pick<ServiceState, 'crashed'> | undefined>;
};

export function findManager({ hub, source }: Settings): Manager | undefined {
  if (findProgram('launchctl', hub.searchPath)) return launchd(source);
  return findProgram('systemctl', hub.searchPath) ? systemd(source) : undefined;
}

export function belongsHere({ folder }: ServiceState, { source }: Settings): boolean {
  return existsSync(folder) && realpathSync(folder) === realpathSync(source.cwd);
}

export function answers(settings: Settings): Promise<boolean> {
  return fetch(`${hubUrl(settings)}/healthz`, { signal: AbortSignal.timeout(2 * SECOND_MS) }).then(
    async (response) => (await response.text()) === 'ok\n',
    () => false,
  );
}

/** Resolves when `isReady` holds. If the hub fails first, or takes too long, it refuses with the end of its log. */
export async function waitFor(
  hub: Watched,
  isReady: () => boolean | Promise<boolean>,
  signal?: AbortSignal,
): Promise<void> {
  const deadline = systemClock.now() + START_MS;
  for (let round = 1; ; round++) {
    signal?.throwIfAborted();
    const ready = await isReady();
    // Asking the manager starts a program, which would slow the hub's start on a small machine.
    const crashed = (ready || round % 5 === 0) && (await hub.state())?.crashed;
    if (ready && !crashed) return;
    if (crashed || systemClock.now() > deadline) {
      const what = crashed ? 'failed' : 'did not answer within 5 minutes';
      throw new Refusal(`The hub ${what}. Its log ends:\n${(await hub.lastLines()).replace(/^/gm, '  ')}`);
    }
    await sleep(systemClock, 200, signal);
  }
}
