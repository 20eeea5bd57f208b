// Gives the index's pieces their vectors, in the background. Until a piece has one, it is found by its words.
import { setImmediate as nextLoop } from 'node:timers/promises';
import { z } from 'zod';
import { DEFAULT_EMBEDDING_MODEL, type EmbeddingSettings } from '../../../hub/config/memory.ts';
import { MAIN_GROUP } from '../../../hub/directory/groups.ts';
import type { Usage } from '../../../hub/models/usage.ts';
import { Alarm, backoffMs, HOUR_MS, waitAtMost, type Clock } from '../../../hub/runtime/clock.ts';
import { describeError } from '../../../hub/runtime/errors.ts';
import type { Log } from '../../../hub/runtime/log.ts';
import type { Store } from '../../../hub/store/store.ts';
import { openEmbedder, type Embedder } from './embedder.ts';

/** Models differ in how alike they find unrelated texts: from 0 to 0.8. These show where a model's scale starts. */
const UNRELATED = [
  'Granite forms when magma cools slowly.',
  'Please sign the invoice before Friday.',
  'Why do owls hunt at night?',
  'She laughed at his terrible joke.',
];
const MOST_UNRELATED = 0.9;

const pieceRow = z.object({ id: z.number(), text: z.string() });
const modelRow = z.object({ unrelated: z.number() });

/** How near a stored vector is to a question: 0 for an unrelated text, 1 for the same. */
export type Similarity = (stored: Uint8Array) => number;

interface VectorDeps {
  dataDir: string;
  clock: Clock;
  log: Log;
  usage?: Usage;
  /** The index as it is now. It is replaced when it breaks, and gone when it is closed. */
  store(): Store | undefined;
}

export function withoutMeaning(settings: EmbeddingSettings, error: unknown): string {
  const mend = 'url' in settings ? 'EMBEDDING_URL and EMBEDDING_MODEL' : 'the network, HF_ENDPOINT and EMBEDDING_MODEL';
  return `Search is by words alone, since ${settings.model} cannot be used (${describeError(error)}). Check ${mend}.`;
}

export class Vectors {
  readonly #deps: VectorDeps;
  readonly #settings: EmbeddingSettings;
  readonly #embedder: Embedder;
  readonly #retry: Alarm;
  #filling?: Promise<void>;
  #failures = 0;
  #closed = false;
  /** Why the last use of the model failed, if it did. */
  problem?: string;

  constructor(deps: VectorDeps, settings: EmbeddingSettings) {
    this.#deps = deps;
    this.#settings = settings;
    this.#embedder = openEmbedder(settings, deps.dataDir, deps.clock);
    this.#retry = new Alarm(deps.clock, () => {
      this.#filling = undefined;
      void this.fill();
    });
  }

  /** Resolves when every piece has its vector, or the model has failed. Then nothing is tried until the next retry. */
  fill(): Promise<void> {
    return (this.#filling ??= this.#fill().catch((error: unknown) => {
      if (this.#closed) return;
      this.#failed(error);
      this.#retry.set(this.#deps.clock.now() + backoffMs(++this.#failures + 4, HOUR_MS));
    }));
  }

  /** Gives up after `waitMs`, and at once if the model has yet to be fetched. */
  async similarityTo(question: string, waitMs: number): Promise<Similarity | undefined> {
    const unrelated = this.#unrelated(this.#deps.store());
    if (unrelated === undefined || !this.#reads(question)) return undefined;
    let asked: Int8Array | undefined;
    const embedding = this.#embed([question]).then(
      ([vector]) => (asked = vector),
      (error: unknown) => this.#closed || this.#failed(error),
    );
    await waitAtMost(this.#deps.clock, this.#embedder.isAtHand() ? waitMs : 0, embedding);
    const vector = asked;
    return vector && ((stored) => (cosine(vector, signed(stored)) - unrelated) / (1 - unrelated));
  }

  async close(): Promise<void> {
    this.#closed = true;
    this.#retry.set(undefined);
    await this.#embedder.close();
  }

  async #fill(): Promise<void> {
    // So that `fill` has noted this run before it can end.
    await Promise.resolve();
    for (let store; (store = this.#deps.store());) {
      const calibrated = this.#unrelated(store) !== undefined;
      if (!calibrated && store.number('SELECT 1 FROM pieces')) {
        await this.#adopt(store);
        continue;
      }
      // Notes first, and the newest of them.
      const sql = 'SELECT id, text FROM pieces WHERE vector IS NULL ORDER BY said, id DESC LIMIT ?';
      const pieces = store.all(pieceRow, sql, this.#embedder.batchSize);
      if (pieces.length === 0) break;
      const read = pieces.filter(({ text }) => this.#reads(text));
      const vectors = await (read.length > 0 ? this.#embed(read.map(({ text }) => text)) : nextLoop([]));
      if (store !== this.#deps.store()) continue;
      const save = 'UPDATE pieces SET vector = ? WHERE id = ? AND text = ?';
      const bytesOf = (vector: Int8Array = new Int8Array()): Uint8Array => new Uint8Array(vector.buffer);
      store.unflushed(() =>
        pieces.forEach((piece) => store.run(save, bytesOf(vectors[read.indexOf(piece)]), piece.id, piece.text)),
      );
    }
    this.#filling = undefined;
  }

  /** Makes the index this model's. Another model's vectors mean nothing to it. */
  async #adopt(store: Store): Promise<void> {
    const vectors = await this.#embed(UNRELATED);
    if (store !== this.#deps.store()) return;
    const pairs = vectors.flatMap((one, at) => vectors.slice(at + 1).map((other) => cosine(one, other)));
    const mean = pairs.reduce((sum, each) => sum + each) / pairs.length;
    store.unflushed(() => {
      store.database.exec('UPDATE pieces SET vector = NULL WHERE vector NOT NULL; DELETE FROM model');
      store.insert('model', { name: this.#settings.model, unrelated: Math.max(0, Math.min(mean, MOST_UNRELATED)) });
    });
  }

  #unrelated(store: Store | undefined): number | undefined {
    return store?.get(modelRow, 'SELECT unrelated FROM model WHERE name = ?', this.#settings.model)?.unrelated;
  }

  /** To the default model, which is English, all texts in another script look alike. */
  #reads(text: string): boolean {
    if (this.#settings.model !== DEFAULT_EMBEDDING_MODEL) return true;
    const count = (letters: RegExp): number => text.match(letters)?.length ?? 0;
    return count(/\p{sc=Latin}/gu) > 0.8 * count(/\p{L}/gu);
  }

  async #embed(texts: string[]): Promise<Int8Array[]> {
    const vectors = await this.#embedder.embed(texts);
    // One batch may hold several groups' notes, so the owner's group is charged.
    if ('url' in this.#settings)
      this.#deps.usage?.recordUnpriced(`embeddings/${this.#settings.model}`, { groupId: MAIN_GROUP }, 'memory');
    [this.problem, this.#failures] = [undefined, 0];
    return vectors.map(quantized);
  }

  #failed(error: unknown): void {
    const problem = withoutMeaning(this.#settings, error);
    if (!this.problem) this.#deps.log.warn('system', problem);
    this.problem = problem;
  }
}

function quantized(vector: number[]): Int8Array {
  const largest = Math.max(...vector.map(Math.abs));
  return Int8Array.from(vector, (value) => Math.round((127 * value) / largest));
}

function signed({ buffer, byteOffset, length }: Uint8Array): Int8Array {
  return new Int8Array(buffer, byteOffset, length);
}

function cosine(one: Int8Array, other: Int8Array): number {
  if (one.length !== other.length) return 0;
  let product = 0;
  let oneSquared = 0;
  let otherSquared = 0;
  for (let at = 0; at < one.length; at++) {
    const a = one[at] ?? 0;
    const b = other[at] ?? 0;
    product += a * b;
    oneSquared += a * a;
    otherSquared += b * b;
  }
  return product / (Math.sqrt(oneSquared * otherSquared) || 1);
}
