import { homedir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { matchesGlobs } from '../runtime/text.ts';
import type { HarnessName } from './agents.ts';
import { imageVariable, shippedImage, type Runtime } from './images.ts';
import { readKubernetes, type KubernetesSettings } from './kubernetes.ts';
import type { Environment, Reader } from './reader.ts';
import { listOf, pathFrom, readAs, text } from './values.ts';

export type EngineAddress = { socketPath: string } | { host: string; port: number; tls: boolean; certFolder: string };

export interface ContainerSettings {
  /** Where an engine may be, in the order to try. */
  addresses: EngineAddress[];
  kubernetes: KubernetesSettings;
  /** That of AGENT_HARNESS. Its image also passes files, and runs the owner's shell. */
  runtime: Runtime;
  images: Record<Runtime, string | undefined>;
  memoryBytes: number;
  cpus: number;
  forwardEnv: Record<string, string>;
  /** The groups whose shells get `forwardEnv`, as globs. */
  forwardGroups: string[];
}

export function forwardedTo(groupId: string, { forwardEnv, forwardGroups }: ContainerSettings): Record<string, string> {
  return matchesGlobs(groupId, forwardGroups) ? forwardEnv : {};
}

const memoryBytes = readAs(
  (written) => {
    const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) ?([mg])i?b?$/i.exec(written) ?? [];
    const bytes = Math.round(Number(amount) * 2 ** (unit.toLowerCase() === 'g' ? 30 : 20));
    return bytes >= 2 ** 29 ? bytes : undefined;
  },
  (written) => `"${written}" does not fit. Write a size from 512m up, such as 2g.`,
);

const cpus = readAs(
  (written) => (Number(written) >= 0.1 ? Number(written) : undefined),
  (written) => `"${written}" does not fit. Write a number of cores from 0.1 up, such as 2.`,
);

const variable = z.string().regex(/^[A-Za-z_]\w*$/, 'Write the names of variables, apart by commas, without values.');

export function readContainers(read: Reader, environment: Environment, harness: HarnessName): ContainerSettings {
  const runtime = harness === 'lite' ? 'opencode' : harness;
  const usual = read.get('AGENT_IMAGE', text);
  const imageOf = (each: Runtime): string | undefined =>
    read.get(imageVariable(each), text) ??
    (each === runtime ? usual : undefined) ??
    (each === 'acp' ? undefined : shippedImage(each));
  if (!imageOf(runtime))
    read.problem('AGENT_IMAGE', `AGENT_HARNESS=${runtime} runs an image of your own. Name it here.`);
  return {
    addresses: readAddresses(read),
    kubernetes: readKubernetes(read, environment),
    runtime,
    images: {
      opencode: imageOf('opencode'),
      'claude-code': imageOf('claude-code'),
      codex: imageOf('codex'),
      adk: imageOf('adk'),
      acp: imageOf('acp'),
    },
    memoryBytes: read.get('AGENT_MEMORY', memoryBytes) ?? 2 * 2 ** 30,
    cpus: read.get('AGENT_CPUS', cpus) ?? 2,
    forwardEnv: readForwarded(read, environment),
    forwardGroups: ['main', ...(read.get('AGENT_FORWARD_GROUPS', listOf(text)) ?? [])],
  };
}

/** DOCKER_HOST belongs to other programs too, so one that the hub cannot use is reported only when Docker is wanted. */
function readAddresses(read: Reader): EngineAddress[] {
  const written = read.get('DOCKER_HOST', text);
  const certPath = read.get('DOCKER_CERT_PATH', pathFrom(read.cwd));
  const tls = (read.get('DOCKER_TLS_VERIFY', text) ?? certPath) !== undefined;
  const own = join(homedir(), '.docker');
  if (!written) return [{ socketPath: '/var/run/docker.sock' }, { socketPath: join(own, 'run', 'docker.sock') }];
  if (/^(unix:\/\/)?\//.test(written)) return [{ socketPath: written.replace('unix://', '') }];
  const [, scheme, host, port] = /^(?:(tcp|https?):\/\/)?([\w.-]+)(?::(\d+))?\/?$/.exec(written) ?? [];
  if (!host) return [];
  const secure = tls || scheme === 'https' || port === '2376';
  return [{ host, port: Number(port ?? (secure ? 2376 : 2375)), tls: secure, certFolder: certPath ?? own }];
}

/** It runs after the other areas, so that it knows which values are the hub's own secrets. */
function readForwarded(read: Reader, environment: Environment): Record<string, string> {
  const forwarded: Record<string, string> = {};
  for (const name of read.get('AGENT_FORWARD_ENV', listOf(variable)) ?? []) {
    const value = environment[name]?.trim();
    if (read.known.has(name) && value && read.secrets.includes(value)) {
      read.problem('AGENT_FORWARD_ENV', `${name} is a secret of the hub, and agents never hold one. Take it out.`);
    } else if (value) forwarded[name] = value;
    read.known.add(name);
  }
  return forwarded;
}
