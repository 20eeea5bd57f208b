import { constants } from 'node:os';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Runs `work`, and then whatever it has deferred, also when a signal ends the command half way. */
export async function withCleanUp<T>(
  work: (cleanUp: DisposableStack) => Promise<T>,
  signals: readonly (typeof SIGNALS)[number][] = SIGNALS,
): Promise<T> {
  using cleanUp = new DisposableStack();
  for (const signal of signals) {
    const leave = (): void => {
      cleanUp.dispose();
      process.exit(128 + constants.signals[signal]);
    };
    process.on(signal, leave);
    cleanUp.defer(() => process.off(signal, leave));
  }
  return await work(cleanUp);
}
