// What the test cluster is made of.
import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { cached, condaEnvironment, run } from '../../support/install.ts';

const KUBERNETES = ['server', 'node', 'client'].map((part) => `kubernetes-${part}=1.34.3`);
const DEBIAN = ['containernetworking-plugins', 'busybox-static', 'ipset', 'libipset13'];
/** It is what enforces network policies in k3s. */
const KUBE_ROUTER = 'github.com/cloudnativelabs/kube-router/v2/cmd/kube-router';
const KUBE_ROUTER_VERSION = 'v2.1.0';

export function kubernetesPrograms() {
  return condaEnvironment('kubernetes', [...KUBERNETES, 'etcd']);
}

/** Unpacked and not installed, like the engine's files, which have containerd and iptables. */
export function nodeFiles() {
  return cached('kubernetes-node', DEBIAN, async (cwd) => {
    await run('apt-get', ['download', '-q', ...DEBIAN], { cwd });
    for (const name of readdirSync(cwd)) {
      await run('dpkg', ['-x', name, '.'], { cwd });
      rmSync(join(cwd, name));
    }
  });
}

/** Compiled without optimisation, which still takes three minutes of CPU time, once. */
export async function kubeRouter() {
  const folder = await cached('kube-router', KUBE_ROUTER_VERSION, async (cwd) => {
    const go = (...args: string[]) => run('go', args, { cwd, env: { ...process.env, CGO_ENABLED: '0' } });
    await go('mod', 'init', 'build');
    await go('get', `${KUBE_ROUTER}@${KUBE_ROUTER_VERSION}`);
    await go('build', '-gcflags=all=-N -l', '-ldflags=-s -w', KUBE_ROUTER);
  });
  return join(folder, 'kube-router');
}
