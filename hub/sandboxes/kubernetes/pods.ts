// A pod's life up to where it runs, and its removal. Its Secret comes and goes with it.
import { setTimeout as pause } from 'node:timers/promises';
import { z } from 'zod';
import { imageVariable } from '../../config/images.ts';
import { oneLine } from '../../runtime/text.ts';
import { formatDuration } from '../../runtime/time.ts';
import { NotStarted } from '../sandbox.ts';
import { unlessStatus, type Api } from './api.ts';
import type { Manifests, PodPlan } from './manifests.ts';
import { podSchema, progressOf, type Pod } from './pod-state.ts';

const eventsSchema = z.object({ items: z.array(z.object({ type: z.string(), message: z.string().default('') })) });

/** Its message is the way out that was found. */
export class OpenNetwork extends Error {}

export interface Patience {
  scheduleMs: number;
  /** For all of the start, which may include a pull. */
  startMs: number;
  signal: AbortSignal;
}

export class Pods {
  readonly #api: Api;
  readonly #manifests: Manifests;

  constructor(api: Api, manifests: Manifests) {
    this.#api = api;
    this.#manifests = manifests;
  }

  /** Resolves with the name of a pod that is running. Otherwise it leaves none. */
  async start(plan: PodPlan, patience: Patience): Promise<string> {
    const [api, manifests] = [this.#api, this.#manifests];
    const name = manifests.freshName(plan);
    const since = Date.now();
    patience.signal.throwIfAborted();
    try {
      if (plan.contract ?? plan.env) await api.request('POST', 'secrets', manifests.secret(name, plan));
      await api.request('POST', 'pods', manifests.pod(name, plan));
      await this.#untilRunning(name, plan, since, patience);
      return name;
    } catch (error) {
      await this.remove(name);
      throw error;
    }
  }

  async look(name: string): Promise<Pod> {
    return podSchema.optional().parse(await this.#api.request('GET', `pods/${name}`).catch(unlessStatus(404)));
  }

  /** What cannot be removed now is a leftover at the next start. */
  async remove(name: string): Promise<void> {
    await Promise.allSettled(['pods', 'secrets'].map((kind) => this.#api.request('DELETE', `${kind}/${name}`)));
  }

  async #untilRunning(name: string, { image, runtime }: PodPlan, since: number, patience: Patience): Promise<void> {
    const { scheduleMs, startMs, signal } = patience;
    for (;;) {
      const progress = progressOf(await this.look(name));
      const waitedMs = Date.now() - since;
      signal.throwIfAborted();
      switch (progress.kind) {
        case 'running':
          return;
        case 'lost':
          throw new Error(`its start ended with ${progress.cause}`);
        case 'open-network':
          throw new OpenNetwork(progress.cause);
        case 'failed':
          throw new NotStarted(`The agent's pod failed as it started (${progress.cause}). ${buildAgain(image)}`);
        case 'unpullable':
          throw new NotStarted(
            `The cluster cannot get the image ${image} (${progress.cause}). Build it, push it to a registry that the cluster can read, and name it in ${imageVariable(runtime)}: see docs/kubernetes.md.`,
          );
        // A volume or a node may be on its way.
        case 'unschedulable':
          if (waitedMs < scheduleMs) break;
          throw new NotStarted(
            `The cluster cannot schedule the agent's pod (${progress.cause}). ${mendFor(progress.cause)}`,
          );
        case 'starting':
          if (waitedMs < startMs) break;
          throw new NotStarted(
            `The agent's pod did not start within ${formatDuration(startMs)}. The cluster last said: ${await this.#lastEvent(name)}. If it only needs longer, raise AGENT_STARTUP_TIMEOUT.`,
          );
      }
      await pause(Math.min(Math.max(200, waitedMs / 20), 2000));
    }
  }

  /** A mount that fails and a pull that takes long show nowhere else. */
  async #lastEvent(pod: string): Promise<string> {
    const path = `events?fieldSelector=involvedObject.name%3D${pod}`;
    const events = eventsSchema.parse(await this.#api.request('GET', path)).items;
    const event = events.findLast(({ type }) => type === 'Warning') ?? events.at(-1);
    return oneLine(event?.message ?? "nothing. Look at the group's claim with kubectl describe", 300).replace(
      /\.$/,
      '',
    );
  }
}

function mendFor(unschedulable: string): string {
  return /volume/i.test(unschedulable)
    ? 'Check AGENT_STORAGE_CLASS and AGENT_DISK.'
    : 'Make room for it, or raise AGENT_STARTUP_TIMEOUT if nodes are added on demand.';
}

function buildAgain(image: string): string {
  return `Build ${image} again for this version and for the nodes' processors: see docs/kubernetes.md.`;
}
