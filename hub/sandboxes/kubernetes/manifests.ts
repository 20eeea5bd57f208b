// Every pod that the hub starts is described here, so all pass the `restricted` level alike.
import { hash, randomBytes } from 'node:crypto';
import { CONTRACT_FOLDER, PROBE_PROGRAM } from '../../../agent/contract.ts';
import type { ContainerSettings } from '../../config/containers.ts';
import type { Plan } from '../containers/driver.ts';

export const CONTAINER = 'main';
/** The annotation that says which class and size a claim was made for. The cluster fills a default class in. */
export const ASKED_FOR = 'hubbub.asked-for';
/**
 * The container's first process only holds it open, for as long as the hub stays attached. The work is done by exec, which
 * keeps what an agent prints out of the cluster's logs. As process 1 it also reaps orphans, and no agent can kill it.
 */
const KEEPER = 'read -t 900 && while read; do :; done; kill -TERM -1; sleep 1';
const HARDENED = { allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } };

export interface PodPlan extends Pick<Plan, 'groupId' | 'runtime' | 'image' | 'env' | 'volumes' | 'contract'> {
  role: Plan['role'] | 'probe';
  /** The pod starts only once it has found its network closed. */
  probe: boolean;
}

export class Manifests {
  /** Selects all that belongs to this hub. */
  readonly selector: string;
  readonly askedFor: string;
  readonly #hubId: string;
  readonly #settings: ContainerSettings;

  constructor(hubId: string, settings: ContainerSettings) {
    this.selector = `labelSelector=${encodeURIComponent(`hubbub.hub=${hubId}`)}`;
    this.askedFor = `${settings.kubernetes.storageClass ?? ''} ${settings.kubernetes.diskBytes}`;
    this.#hubId = hubId;
    this.#settings = settings;
  }

  claimName(groupId: string): string {
    return `hubbub-${this.#hubId}-${slug(groupId)}`;
  }

  /** A name that no leftover can be holding, for a pod and its Secret. */
  freshName({ role, groupId }: PodPlan): string {
    return `${this.claimName(groupId)}-${role}-${randomBytes(3).toString('hex')}`;
  }

  claim(groupId: string): object {
    const { diskBytes, storageClass } = this.#settings.kubernetes;
    return {
      metadata: {
        ...this.#metadata(this.claimName(groupId), 'volume', groupId),
        annotations: { [ASKED_FOR]: this.askedFor },
      },
      spec: {
        accessModes: ['ReadWriteOnce'],
        storageClassName: storageClass,
        resources: { requests: { storage: String(diskBytes) } },
      },
    };
  }

  /** The environment is here too, since it may hold the owner's secrets, and more people can read a pod. */
  secret(name: string, { role, groupId, contract, env = {} }: PodPlan): object {
    const variables = Object.entries(env).map(([variable, value]) => [`env.${variable}`, value]);
    const stringData = { ...contract, ...Object.fromEntries(variables) };
    return { metadata: this.#metadata(name, role, groupId), immutable: true, stringData };
  }

  pod(name: string, plan: PodPlan): object {
    const { role, groupId, volumes, contract } = plan;
    const items = Object.keys(contract ?? {}).map((key) => ({ key, path: key }));
    const claimed = volumes.length > 0;
    // A ReadWriteOnce claim serves any number of pods, but on one node.
    const together = {
      labelSelector: { matchLabels: { 'hubbub.hub': this.#hubId, 'hubbub.group': slug(groupId) } },
      topologyKey: 'kubernetes.io/hostname',
    };
    return {
      metadata: this.#metadata(name, role, groupId),
      spec: {
        restartPolicy: 'Never',
        terminationGracePeriodSeconds: 1,
        automountServiceAccountToken: false,
        enableServiceLinks: false,
        runtimeClassName: this.#settings.kubernetes.runtimeClass,
        // The hub's proxy looks names up. Only the probe is told of the cluster's DNS, in order to try it.
        ...(role !== 'probe' && { dnsPolicy: 'None', dnsConfig: { nameservers: ['127.0.0.1'] } }),
        affinity: claimed ? { podAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [together] } } : undefined,
        securityContext: {
          runAsNonRoot: true,
          runAsUser: 1000,
          runAsGroup: 1000,
          fsGroup: 1000,
          fsGroupChangePolicy: 'OnRootMismatch',
          seccompProfile: { type: 'RuntimeDefault' },
        },
        initContainers: [this.#preparing(plan)],
        containers: [this.#main(name, plan)],
        volumes: [
          { name: 'tmp', emptyDir: { medium: 'Memory', sizeLimit: '512Mi' } },
          ...(claimed ? [{ name: 'group', persistentVolumeClaim: { claimName: this.claimName(groupId) } }] : []),
          ...(contract ? [{ name: 'contract', secret: { secretName: name, items, defaultMode: 0o440 } }] : []),
        ],
      },
    };
  }

  /** It makes the claim's folders, which would belong to root if the kubelet did. */
  #preparing(plan: PodPlan): object {
    const { volumes, probe } = plan;
    const steps = volumes.map(({ kind }) => `mkdir -p /group/${kind}`);
    if (probe) steps.push(`node --no-warnings ${PROBE_PROGRAM}`);
    return {
      ...this.#container('prepare', steps.join(' && '), plan),
      workingDir: '/',
      env: [{ name: 'NODE_ADDRESS', valueFrom: { fieldRef: { fieldPath: 'status.hostIP' } } }],
      volumeMounts: volumes.length > 0 ? [{ name: 'group', mountPath: '/group' }] : [],
    };
  }

  #main(secret: string, plan: PodPlan): object {
    const { volumes, contract, env = {} } = plan;
    return {
      ...this.#container(CONTAINER, KEEPER, plan),
      stdin: true,
      stdinOnce: true,
      env: Object.keys(env).map((name) => ({
        name,
        valueFrom: { secretKeyRef: { name: secret, key: `env.${name}` } },
      })),
      volumeMounts: [
        { name: 'tmp', mountPath: '/tmp' },
        ...volumes.map(({ kind, path, readOnly }) => ({ name: 'group', subPath: kind, mountPath: path, readOnly })),
        ...(contract ? [{ name: 'contract', mountPath: CONTRACT_FOLDER, readOnly: true }] : []),
      ],
    };
  }

  #container(name: string, script: string, { image, role }: PodPlan): object {
    const { memoryBytes, cpus } = this.#settings;
    return {
      name,
      image,
      // A name without a registry or an account is of an image that was loaded into the nodes.
      imagePullPolicy: image.includes('/') ? undefined : 'Never',
      command: ['bash', '--norc', '-c', script],
      terminationMessagePolicy: 'FallbackToLogsOnError',
      securityContext: HARDENED,
      resources: {
        requests: role === 'agent' ? { memory: '512Mi', cpu: '100m' } : { memory: '64Mi', cpu: '10m' },
        limits: { memory: String(memoryBytes), cpu: `${Math.round(cpus * 1000)}m` },
      },
    };
  }

  #metadata(name: string, role: string, groupId: string): object {
    return { name, labels: { 'hubbub.hub': this.#hubId, 'hubbub.role': role, 'hubbub.group': slug(groupId) } };
  }
}

/** An id that fits a name and a label is kept. No other comes out like one of those, since only it has two hyphens in a row. */
export function slug(groupId: string): string {
  if (groupId.length <= 32 && /^[a-z\d]+(-[a-z\d]+)*$/.test(groupId)) return groupId;
  const readable = groupId.toLowerCase().replace(/[^a-z\d]/g, '');
  return `${readable.slice(0, 18) || 'group'}--${hash('sha256', groupId).slice(0, 12)}`;
}
