import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { START_PROGRAM } from '../../../agent/contract.ts';
import type { Runtime } from '../../config/images.ts';
import { PACKAGE_ROOT } from '../../runtime/package.ts';

/** The cluster's own report of a missing program names no mend. */
const OWN_START = `[ -x "$0" ] && exec "$0"
echo "On a cluster, the image must start its agent from the program $0. See docs/own-agent.md." >&2; exit 127`;

/** A cluster does not tell what an image's entry point is. That of a shipped runtime is in its Dockerfile. */
export function entrypointOf(runtime: Runtime): string[] {
  if (runtime === 'acp') return ['sh', '-c', OWN_START, START_PROGRAM];
  const dockerfile = readFileSync(join(PACKAGE_ROOT, 'agent', runtime, 'Dockerfile'), 'utf8');
  return z.array(z.string()).parse(JSON.parse(/^ENTRYPOINT (.*)/m.exec(dockerfile)?.[1] ?? ''));
}
