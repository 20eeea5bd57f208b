// A group's claim. It is made at its first use, and the hub never deletes one that has had a volume unless it is told to.
import { setTimeout as pause } from 'node:timers/promises';
import { z } from 'zod';
import { unlessStatus, type Api } from './api.ts';
import { ASKED_FOR, type Manifests } from './manifests.ts';

const KIND = 'persistentvolumeclaims';
const claimSchema = z.object({
  metadata: z.object({ resourceVersion: z.string(), annotations: z.record(z.string(), z.string()).default({}) }),
  status: z.object({ phase: z.string() }),
});

export class Claims {
  readonly #api: Api;
  readonly #manifests: Manifests;

  constructor(api: Api, manifests: Manifests) {
    this.#api = api;
    this.#manifests = manifests;
  }

  async hasVolume(groupId: string): Promise<boolean> {
    return ((await this.#look(groupId))?.status.phase ?? 'Pending') !== 'Pending';
  }

  /** A claim cannot be changed. So one that never got a volume gives way once the owner has mended its class or size. */
  async ensure(groupId: string, signal: AbortSignal): Promise<void> {
    const claim = await this.#look(groupId);
    if (claim) {
      const { resourceVersion, annotations } = claim.metadata;
      const asked = annotations[ASKED_FOR] ?? this.#manifests.askedFor;
      if (claim.status.phase !== 'Pending' || asked === this.#manifests.askedFor) return;
      // The condition spares one that has got a volume meanwhile, or that another pod's start has replaced.
      const deleting = this.#api.request('DELETE', this.#path(groupId), { preconditions: { resourceVersion } });
      await deleting.catch(unlessStatus(404, 409));
      await pause(500, undefined, { signal });
      return this.ensure(groupId, signal);
    }
    await this.#api.request('POST', KIND, this.#manifests.claim(groupId)).catch(unlessStatus(409));
  }

  async remove(groupId: string): Promise<void> {
    await this.#api.request('DELETE', this.#path(groupId)).catch(unlessStatus(404));
  }

  async removeAll(): Promise<void> {
    await this.#api.request('DELETE', `${KIND}?${this.#manifests.selector}`);
  }

  async #look(groupId: string): Promise<z.infer<typeof claimSchema> | undefined> {
    return claimSchema.optional().parse(await this.#api.request('GET', this.#path(groupId)).catch(unlessStatus(404)));
  }

  #path(groupId: string): string {
    return `${KIND}/${this.#manifests.claimName(groupId)}`;
  }
}
