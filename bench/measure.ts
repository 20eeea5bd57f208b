// Single rounds differ by a factor of two on a small machine, so contenders take turns and medians are compared.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { until } from '../test/support/until.ts';

export interface Row {
  measure: string;
  against: string;
  hub: number;
  other: number;
  unit: string;
  /** The ratio of `hub` to `other` that is aimed at. */
  target?: { atMost: number } | { atLeast: number };
}

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1]!;

export async function timed(work: () => unknown) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

/** The median of each contender's results. Who goes first changes every round, and `warmUp` rounds do not count. */
export async function interleaved<Name extends string>(
  rounds: number,
  contenders: Record<Name, () => Promise<number>>,
  warmUp = 1,
) {
  const entries = (Object.entries(contenders) as [Name, () => Promise<number>][]).map(([name, run]) => ({
    name,
    run,
    results: [] as number[],
  }));
  for (let round = 0; round < warmUp + rounds; round++) {
    for (const turn of entries.keys()) {
      const { run, results } = entries[(turn + round) % entries.length]!;
      results.push(await run());
    }
  }
  return Object.fromEntries(entries.map(({ name, results }) => [name, median(results.slice(warmUp))])) as Record<
    Name,
    number
  >;
}

export async function freePort() {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

/** Starts a Node program in a process group of its own, and resolves once `url` answers. */
export async function startServer(
  args: string[],
  url: string,
  { probe, env }: { probe?: RequestInit; env?: NodeJS.ProcessEnv } = {},
) {
  const child = spawn(process.execPath, args, {
    env: { ...process.env, ...env },
    detached: true,
    stdio: ['pipe', 'ignore', 'inherit'],
  });
  const exited = once(child, 'exit');
  await until(
    () =>
      fetch(url, probe).then(
        (response) => response.arrayBuffer(),
        () => undefined,
      ),
    `${args.join(' ')} to listen`,
  );
  return {
    pid: child.pid!,
    async [Symbol.asyncDispose]() {
      process.kill(-child.pid!, 'SIGKILL');
      await exited;
    },
  };
}
