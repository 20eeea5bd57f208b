// A client that is told of changes: a 2025-era session, or a 2026-era `subscriptions/listen` stream.
import type { ServerEvent } from '@modelcontextprotocol/server';
import type { Reader, Resources } from '../resources.ts';
import { REFUSED, RpcError } from '../upstream.ts';
import { LIMITS } from './client.ts';

export class Subscriber {
  readonly #resources: Resources;
  readonly #only: string | undefined;
  readonly #reader: () => Reader;
  readonly #tell: (event: ServerEvent) => void;
  readonly #watched = new Map<string, ReturnType<Resources['watch']>>();

  constructor(
    resources: Resources,
    only: string | undefined,
    reader: () => Reader,
    tell: (event: ServerEvent) => void,
  ) {
    this.#resources = resources;
    this.#only = only;
    this.#reader = reader;
    this.#tell = tell;
  }

  async subscribe(uri: string): Promise<void> {
    if (this.#watched.size >= LIMITS.subscriptions)
      throw new RpcError(REFUSED, `There are ${LIMITS.subscriptions} subscriptions already. End some.`);
    const watch = this.#watched.get(uri) ?? this.#resources.watch(uri, this.#reader());
    this.#watched.set(uri, watch);
    await watch.catch((error: unknown) => {
      if (this.#watched.get(uri) === watch) this.#watched.delete(uri);
      throw error;
    });
  }

  unsubscribe(uri: string): void {
    this.#watched
      .get(uri)
      ?.then(({ release }) => release())
      .catch(() => {});
    this.#watched.delete(uri);
  }

  /** `server` is unset for a change that may touch any. */
  listChanged(list: 'tools' | 'resources' | 'prompts', server?: string): void {
    if (!this.#only || !server || server === this.#only) this.#tell({ kind: `${list}_list_changed` });
  }

  updated(from: string, uri: string): void {
    const tell = ({ server }: { server: string }): void => {
      if (server === from && this.#resources.mayRead(this.#reader(), server))
        this.#tell({ kind: 'resource_updated', uri });
    };
    this.#watched
      .get(uri)
      ?.then(tell)
      .catch(() => {});
  }

  close(): void {
    for (const uri of this.#watched.keys()) this.unsubscribe(uri);
  }
}
