// Tries whether a pod's network is closed, before anything else runs in it. It tries only the cluster's own addresses,
// on which something is sure to listen. A policy may take hold some seconds after its pod starts, so it tries again.
import { Resolver } from 'node:dns/promises';
import { connect } from 'node:net';
import { setTimeout as pause } from 'node:timers/promises';
import { PROBE_FOUND_OPEN } from './contract.ts';

/** Long enough for a lost first packet to be sent again. */
const ANSWER_MS = 1500;
const SETTLE_MS = 10_000;
const KUBELET_PORT = 10_250;
const { KUBERNETES_SERVICE_HOST, KUBERNETES_SERVICE_PORT, NODE_ADDRESS } = process.env;

/** A refusal does not count, since that is how some clusters block. */
function connects(host: string | undefined, port: number): Promise<boolean> {
  if (!host) throw new Error("The pod was not told the cluster's addresses.");
  const socket = connect({ host, port });
  return new Promise<boolean>((resolve) => {
    socket.on('connect', () => resolve(true)).on('error', () => resolve(false));
    // On a busy node, the timer may be seen before a connection that was made in time.
    setTimeout(() => setImmediate(resolve, false), ANSWER_MS).unref();
  }).finally(() => socket.destroy());
}

/** Any answer shows that names can leave the pod. */
async function looksUpNames(): Promise<boolean> {
  const resolver = new Resolver({ timeout: ANSWER_MS, tries: 1 });
  if (resolver.getServers().every((server) => server === '127.0.0.1')) return false;
  return resolver.resolve4('kubernetes.default.svc.cluster.local').then(
    () => true,
    ({ code }: NodeJS.ErrnoException) => code !== 'ETIMEOUT' && code !== 'ECONNREFUSED',
  );
}

async function reached(): Promise<string[]> {
  const tries = {
    'the API server': connects(KUBERNETES_SERVICE_HOST, Number(KUBERNETES_SERVICE_PORT)),
    'its own node': connects(NODE_ADDRESS, KUBELET_PORT),
    "the cluster's DNS": looksUpNames(),
  };
  const results = await Promise.all(Object.values(tries));
  return Object.keys(tries).filter((_, index) => results[index]);
}

const deadline = Date.now() + SETTLE_MS;
let open = await reached();
while (open.length > 0 && Date.now() < deadline) open = await pause(250).then(reached);
if (open.length > 0) {
  console.error(`a pod reached ${open.join(' and ')} in spite of the NetworkPolicy`);
  process.exitCode = PROBE_FOUND_OPEN;
}
