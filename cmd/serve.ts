// A hub in this process, until a signal stops it.
import { once } from 'node:events';
import type { Settings } from '../hub/config/settings.ts';
import { describeError } from '../hub/runtime/errors.ts';
import { startHub, type Hub, type HubOptions } from './hub.ts';
import { giveBackMemory } from './settle.ts';
import { waitWhileHeld } from './upgrade/hold.ts';

/** After this long a shutdown stops waiting. Everything that matters is stored already. */
const SHUTDOWN_MS = 8000;
/** By then the channels have connected. */
const SETTLED_MS = 3000;

export function inTerminal(): boolean {
  return process.stdin.isTTY && process.stdout.isTTY;
}

export async function serve(
  settings: Settings,
  options: HubOptions,
  meanwhile?: (hub: Hub) => Promise<void>,
): Promise<never> {
  const stopping = new AbortController();
  const stopped = once(stopping.signal, 'abort');
  // A terminal's Ctrl-C arrives twice when a launcher passes it on, so a second signal changes nothing.
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => stopping.abort());
  const hub = await startHub(settings, {
    ...options,
    beforeWork: ({ log }) => waitWhileHeld(settings.hub.dataDir, log, stopping.signal),
  });
  process.on('unhandledRejection', (error) => hub.log.error('system', `Unhandled failure: ${describeError(error)}`));
  const settling = setTimeout(giveBackMemory, SETTLED_MS).unref();
  // A turn is not held up for it, and allocates enough for V8 to tidy up by itself afterwards.
  hub.tasks.once('waiting', () => clearTimeout(settling));
  void meanwhile?.(hub);
  await stopped;
  hub.log.info('system', 'Stopping');
  setTimeout(() => process.exit(0), SHUTDOWN_MS).unref();
  await hub.stop();
  process.exit(0);
}
