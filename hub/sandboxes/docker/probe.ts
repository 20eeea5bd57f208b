// Whether an engine answers. It costs one request, and loads nothing.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { EngineAddress } from '../../config/containers.ts';
import { describeError, errorCode, Refusal } from '../../runtime/errors.ts';

const PROBE_MS = 3000;

export function describeAddress(address: EngineAddress): string {
  return 'socketPath' in address ? address.socketPath : `${address.host}:${address.port}`;
}

export function certificates(address: EngineAddress): { ca?: Buffer; cert?: Buffer; key?: Buffer } {
  if ('socketPath' in address || !address.tls) return {};
  const [ca, cert, key] = ['ca', 'cert', 'key']
    .map((name) => join(address.certFolder, `${name}.pem`))
    .map((path) => (existsSync(path) ? readFileSync(path) : undefined));
  return { ca, cert, key };
}

/** The first address at which an engine answers. Refuses with why none does. */
export async function findEngine(addresses: EngineAddress[]): Promise<EngineAddress> {
  let first: string | undefined;
  for (const address of addresses) {
    try {
      await ping(address);
      return address;
    } catch (error) {
      first ??= `No Docker engine answers at ${describeAddress(address)} (${describeError(error)}). ${mend(error)}`;
    }
  }
  throw new Refusal(
    first ?? 'DOCKER_HOST must be unix://PATH or tcp://HOST:PORT. For SSH, forward the socket with "ssh -L".',
  );
}

function mend(error: unknown): string {
  return errorCode(error) === 'EACCES'
    ? 'Add this user to the "docker" group, and log in again.'
    : 'Start Docker, or set DOCKER_HOST.';
}

async function ping(address: EngineAddress): Promise<void> {
  const { get } = await ('tls' in address && address.tls ? import('node:https') : import('node:http'));
  const options = { ...address, ...certificates(address), path: '/_ping', agent: false };
  const status = await new Promise((resolve, reject) => {
    get({ ...options, signal: AbortSignal.timeout(PROBE_MS) }, (response) => resolve(response.resume().statusCode)).on(
      'error',
      reject,
    );
  });
  if (status !== 200) throw new Error(`status ${String(status)}`);
}
