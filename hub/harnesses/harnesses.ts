// The harnesses of this hub. Each is loaded when a turn first needs it.
import type { HarnessName } from '../config/agents.ts';
import { Refusal } from '../runtime/errors.ts';
import type { Health } from '../runtime/health.ts';
import type { Harness } from './harness.ts';

export type HarnessLoaders = Partial<Record<HarnessName, () => Promise<Harness>>>;

export class Harnesses {
  readonly #loaders: HarnessLoaders;
  readonly #loading = new Map<HarnessName, Promise<Harness>>();
  readonly #loaded = new Set<Harness>();

  constructor(loaders: HarnessLoaders) {
    this.#loaders = loaders;
  }

  async load(name: HarnessName): Promise<Harness> {
    const loading = this.#loading.get(name) ?? this.#loaders[name]?.();
    if (!loading) throw new Refusal(`This hub has no ${name} harness. Set AGENT_HARNESS=opencode.`);
    this.#loading.set(name, loading);
    const harness = await loading;
    this.#loaded.add(harness);
    return harness;
  }

  health(): Health[] {
    return [...this.#loaded].flatMap((harness) => harness.health());
  }

  prune(groupId: string): void {
    for (const harness of this.#loaded) harness.prune?.(groupId);
  }

  async release(groupId: string): Promise<void> {
    await Promise.all([...this.#loaded].map((harness) => harness.release(groupId)));
  }

  async close(): Promise<void> {
    await Promise.all([...this.#loaded].map((harness) => harness.close()));
  }
}
