// Turns texts into vectors: with a local model in a process that ends when it is idle, or through an endpoint.
import { join } from 'node:path';
import { finished } from 'node:stream/promises';
import { z } from 'zod';
import type { EmbeddingEndpoint, EmbeddingSettings, LocalModel } from '../../../hub/config/memory.ts';
import { startChild, type Child } from '../../../hub/runtime/child.ts';
import { Alarm, MINUTE_MS, type Clock } from '../../../hub/runtime/clock.ts';
import { readAnswer } from '../../../hub/runtime/fetched.ts';
import { readLines } from '../../../hub/runtime/lines.ts';
import { NODE_OPTIONS } from '../../../hub/runtime/package.ts';
import { oneLine, parseJson } from '../../../hub/runtime/text.ts';
import { folderOf, weightsIn } from './model-files.ts';
import { findRuntime } from './runtime.ts';

const IDLE_MS = MINUTE_MS;
const MAX_LINE_CHARS = 2 ** 22;

export interface Embedder {
  /** How many texts to give it at once. A question waits behind one such batch. */
  batchSize: number;
  /** False while a download has to come first. */
  isAtHand(): boolean;
  embed(texts: string[]): Promise<number[][]>;
  close(): Promise<void>;
}

export function openEmbedder(settings: EmbeddingSettings, dataDir: string, clock: Clock): Embedder {
  return 'url' in settings ? endpointEmbedder(settings) : new LocalEmbedder(settings, dataDir, clock);
}

const vector = z.array(z.number()).min(1);
const embeddings = z.object({ data: z.array(z.object({ embedding: vector })) });

function endpointEmbedder({ url, model, apiKey }: EmbeddingEndpoint): Embedder {
  const closing = new AbortController();
  return {
    batchSize: 32,
    isAtHand: () => true,
    async embed(input) {
      const response = await fetch(`${url}/embeddings`, {
        method: 'POST',
        headers: { 'content-type': 'application/json', ...(apiKey && { authorization: `Bearer ${apiKey}` }) },
        body: JSON.stringify({ model, input }),
        redirect: 'error',
        signal: AbortSignal.any([closing.signal, AbortSignal.timeout(2 * MINUTE_MS)]),
      });
      const text = await readAnswer(response);
      if (!response.ok) throw new Error(`${url} answered ${response.status}: ${oneLine(text, 200)}`);
      const data = embeddings.safeParse(parseJson(text)).data?.data;
      if (data?.length !== input.length) throw new Error(`${url} did not answer with a vector for each text`);
      return data.map(({ embedding }) => embedding);
    },
    close: async () => closing.abort(),
  };
}

interface Running {
  child: Child;
  /** It answers in the order in which it was asked. */
  waiting: PromiseWithResolvers<string>[];
}

class LocalEmbedder implements Embedder {
  readonly batchSize = 4;
  readonly #settings: LocalModel;
  readonly #dataDir: string;
  readonly #folder: string;
  readonly #clock: Clock;
  readonly #idle: Alarm;
  #running?: Running;

  constructor(settings: LocalModel, dataDir: string, clock: Clock) {
    this.#settings = settings;
    this.#dataDir = dataDir;
    this.#folder = folderOf(settings, dataDir);
    this.#clock = clock;
    this.#idle = new Alarm(clock, () => void this.close());
  }

  isAtHand(): boolean {
    return weightsIn(this.#folder) !== undefined && findRuntime(this.#dataDir) !== undefined;
  }

  async embed(texts: string[]): Promise<number[][]> {
    this.#idle.set(undefined);
    const { child, waiting } = (this.#running ??= this.#start());
    const answer = Promise.withResolvers<string>();
    waiting.push(answer);
    child.stdin.write(`${JSON.stringify(texts)}\n`);
    return z.array(vector).parse(parseJson(await answer.promise));
  }

  async close(): Promise<void> {
    const child = this.#running?.child;
    this.#running = undefined;
    this.#idle.set(undefined);
    await child?.stop();
  }

  #start(): Running {
    const { model, hub, environment = {} } = this.#settings;
    const args = [
      join(import.meta.dirname, 'model-process.ts'),
      this.#dataDir,
      this.#folder,
      model,
      ...(hub ? [hub] : []),
    ];
    const child = startChild(process.execPath, [...NODE_OPTIONS, ...args], { env: environment });
    const running: Running = { child, waiting: [] };
    let complaint = '';
    readLines(child.stderr, 500, (line) => (complaint = line));
    readLines(child.stdout, MAX_LINE_CHARS, (line) => {
      running.waiting.shift()?.resolve(line);
      if (running.waiting.length === 0 && this.#running === running) this.#idle.set(this.#clock.now() + IDLE_MS);
    });
    void child.exited.then(async (how) => {
      if (this.#running === running) this.#running = undefined;
      await finished(child.stderr).catch(() => {});
      for (const { reject } of running.waiting) reject(new Error(complaint || `its process ended with ${how}`));
    });
    return running;
  }
}
