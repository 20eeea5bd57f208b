// A hub beside the cluster, with the rights of deploy/'s Role and no others, and what tests look at there.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { HarnessName } from '../../../hub/config/agents.ts';
import { NEVER, obey } from '../../fakes/model.ts';
import { bash } from '../../services/docker/hub.ts';
import { createWorld } from '../../support/start.ts';
import { until } from '../../support/until.ts';
import type { World } from '../../support/world.ts';
import type { Cluster } from './cluster.ts';

export const NAMESPACE = 'hubbub-agents';

export async function worldBeside(
  cluster: Cluster,
  env: Record<string, string> = {},
  harness: HarnessName = 'opencode',
) {
  const { machine } = cluster;
  const world = await createWorld({ harness, ownProcess: true, prefix: machine.inside });
  const model = await machine.bringIn(world.model.url);
  for (const [name, value] of Object.entries(world.env)) if (value === world.model.url) world.env[name] = model;
  Object.assign(world.env, {
    PATH: cluster.env.PATH,
    AGENT_SANDBOX: 'kubernetes',
    KUBECONFIG: await cluster.kubeconfigOf('hubbub', 'hubbub'),
    AGENT_STARTUP_TIMEOUT: '3m',
    TELEGRAM_API_ROOT: await machine.bringIn(world.telegram.url),
    ...env,
  });
  return world;
}

/** This hub's objects of some kinds, without those that are being deleted. */
export async function objectsOf(cluster: Cluster, world: World, kinds: string, ...labels: string[]): Promise<any[]> {
  const own = `hubbub.hub=${readFileSync(join(world.dataDir, 'hub-id'), 'utf8').trim()}`;
  const { items } = JSON.parse(
    await cluster.kubectl(`get ${kinds} -n ${NAMESPACE} -o json -l`, [own, ...labels].join()),
  );
  return items.filter(({ metadata }: any) => !metadata.deletionTimestamp);
}

/** The reply to a turn that runs `command`, after `interrupt` came while its first attempt waited for the model. */
export async function interrupted(world: World, command: string, interrupt: () => Promise<unknown>) {
  const before = world.model.requests.length;
  world.model.script = (request) => (world.model.requests.length === before + 1 ? NEVER : obey(request));
  world.telegram.write(bash(command));
  await until(() => world.model.requests.length > before);
  await interrupt();
  return world.hear();
}

/** Runs `work` while there is a second node, which has no kubelet and which the scheduler prefers for a pod like `pod`. */
export async function withEmptyNode<T>(cluster: Cluster, pod: any, work: () => Promise<T>) {
  const room = { cpu: '64', memory: '256Gi', pods: '100' };
  const labels = { 'kubernetes.io/hostname': 'second', 'kubernetes.io/os': 'linux' };
  // A node that has the image scores higher.
  const images = JSON.parse(await cluster.kubectl('get node node -o jsonpath={.status.images}'));
  const node = { metadata: { name: 'second', labels }, status: { capacity: room, allocatable: room, images } };
  await cluster.kubectl('create -f', cluster.file({ apiVersion: 'v1', kind: 'Node', ...node }));
  try {
    await cluster.kubectl('patch node second -p {"spec":{"taints":null}}');
    const spec = { ...pod.spec, affinity: undefined, nodeName: undefined };
    const free = { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'free', namespace: NAMESPACE }, spec };
    await cluster.kubectl('create -f', cluster.file(free));
    await cluster.kubectl(`-n ${NAMESPACE} wait --for=jsonpath={.spec.nodeName}=second pod/free`);
    return await work();
  } finally {
    await cluster.kubectl(`-n ${NAMESPACE} delete pod free --force --ignore-not-found`);
    await cluster.kubectl('delete node second');
  }
}
