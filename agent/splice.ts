import type { Duplex } from 'node:stream';

/** Joins two connections. When one closes, the other is given what is still on its way, and closes too. */
export function splice(one: Duplex, other: Duplex): void {
  for (const [from, to] of [
    [one, other],
    [other, one],
  ] as const) {
    const close = (): void => void to.end(() => to.destroy());
    from.on('error', () => {}).pipe(to);
    if (from.destroyed) close();
    else from.once('close', close);
  }
}
