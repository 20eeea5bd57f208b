import { delimiter } from 'node:path';
import { z } from 'zod';
import type { Environment, Reader } from './reader.ts';
import { pathFrom, readAs, text } from './values.ts';

export interface KubernetesSettings {
  namespace: string;
  /** The files that KUBECONFIG names. */
  kubeconfigs: string[];
  /** The API server of the cluster that the hub runs in, unless KUBECONFIG names another. */
  ownCluster?: { host: string; port: number };
  /** A kubeconfig may call a cloud's login program, which may read any variable. The hub's own secrets are left out. */
  kubectlEnv: Record<string, string>;
  diskBytes: number;
  storageClass?: string;
  runtimeClass?: string;
}

const namespace = z
  .string()
  .regex(/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/, 'Write the name of a namespace: small letters, digits and hyphens.');

const diskBytes = readAs(
  (written) => Number(/^(\d+) ?gi?b?$/i.exec(written)?.[1]) * 2 ** 30 || undefined,
  (written) => `"${written}" does not fit. Write a size in whole gigabytes, such as 10g.`,
);

/** It runs after the other areas, so that it knows which values are the hub's own secrets. */
export function readKubernetes(read: Reader, environment: Environment): KubernetesSettings {
  const written = read.get('KUBECONFIG', text)?.split(delimiter).filter(Boolean) ?? [];
  const kubeconfigs = (written.length > 0 ? written : ['~/.kube/config']).map((path) => pathFrom(read.cwd).parse(path));
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = 443 } = environment;
  const passed = Object.entries(environment).flatMap(([name, value]) =>
    value && !read.secrets.includes(value.trim()) ? [[name, value]] : [],
  );
  return {
    namespace: read.get('AGENT_NAMESPACE', namespace) ?? 'hubbub-agents',
    kubeconfigs,
    ownCluster: host && written.length === 0 ? { host, port: Number(port) } : undefined,
    kubectlEnv: { ...Object.fromEntries(passed), KUBECONFIG: kubeconfigs.join(delimiter) },
    diskBytes: read.get('AGENT_DISK', diskBytes) ?? 10 * 2 ** 30,
    storageClass: read.get('AGENT_STORAGE_CLASS', text),
    runtimeClass: read.get('AGENT_RUNTIME_CLASS', text),
  };
}
