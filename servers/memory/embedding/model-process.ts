// The process that fetches and runs a local model, so that the hub's own never holds it. It answers each line of
// standard input, a JSON list of texts, with a line of their vectors.
import { existsSync, readFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';
import { Tokenizer } from '@huggingface/tokenizers';
import { HOUR_MS } from '../../../hub/runtime/clock.ts';
import { describeError } from '../../../hub/runtime/errors.ts';
import { fetchModel, POOLING, TOKENIZER, TOKENIZER_CONFIG, weightsIn } from './model-files.ts';
import { fetchRuntime, findRuntime, SCRIPT, WASM } from './runtime.ts';

const MAX_TOKENS = 256;

const [dataDir = '', folder = '', model = '', hub] = process.argv.slice(2);
const json = (file: string): Record<string, unknown> => JSON.parse(readFileSync(join(folder, file), 'utf8'));

async function load(): Promise<(text: string) => Promise<number[]>> {
  const weights = weightsIn(folder) ?? (await fetchModel({ model, hub }, folder, AbortSignal.timeout(HOUR_MS)));
  const runtime = findRuntime(dataDir) ?? (await fetchRuntime(dataDir, AbortSignal.timeout(HOUR_MS)));
  const { env, InferenceSession, Tensor }: typeof import('onnxruntime-web') = await import(
    pathToFileURL(join(runtime, SCRIPT)).href
  );
  env.wasm.wasmBinary = readFileSync(join(runtime, WASM));
  env.wasm.numThreads = 1;
  const session = await InferenceSession.create(readFileSync(weights));
  const tokenizer = new Tokenizer(json(TOKENIZER), json(TOKENIZER_CONFIG));
  const firstTokenOnly = existsSync(join(folder, POOLING)) && json(POOLING).pooling_mode_cls_token === true;

  return async (text) => {
    const all: number[] = tokenizer.encode(text).ids;
    // The last token marks the end.
    const ids = all.toSpliced(MAX_TOKENS - 1, all.length - MAX_TOKENS);
    const valueOf = (input: string, id: number): number => ({ input_ids: id, attention_mask: 1 })[input] ?? 0;
    const inputs = session.inputNames.map((input) => {
      const values = BigInt64Array.from(ids, (id) => BigInt(valueOf(input, id)));
      return [input, new Tensor('int64', values, [1, ids.length])];
    });
    const outputs = await session.run(Object.fromEntries(inputs));
    const { data, dims } = outputs.sentence_embedding ?? Object.values(outputs)[0] ?? {};
    const size = dims?.at(-1);
    if (!(data instanceof Float32Array) || !size) throw new Error('it gives no vectors');
    const sum = Array.from(data.subarray(0, size));
    if (!firstTokenOnly)
      for (let at = size; at < data.length; at++) sum[at % size] = (sum[at % size] ?? 0) + (data[at] ?? 0);
    return sum;
  };
}

try {
  const embed = await load();
  for await (const line of createInterface({ input: process.stdin })) {
    const vectors = [];
    for (const text of JSON.parse(line)) vectors.push(await embed(text));
    console.log(JSON.stringify(vectors));
  }
} catch (error) {
  writeSync(2, `${describeError(error)}\n`);
  process.exit(1);
}
