import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { START_PROGRAM } from '../../../agent/contract.ts';
import type { Runtime } from '../../config/images.ts';
import { PACKAGE_ROOT } from '../../runtime/package.ts';

/** A cluster does not tell what an image's entry point is. That of a shipped runtime is in its Dockerfile. */
export function entrypointOf(runtime: Runtime): string[] {
  if (runtime === 'acp') return [START_PROGRAM];
  const dockerfile = readFileSync(join(PACKAGE_ROOT, 'agent', runtime, 'Dockerfile'), 'utf8');
  return z.array(z.string()).parse(JSON.parse(/^ENTRYPOINT (.*)/m.exec(dockerfile)?.[1] ?? ''));
}
