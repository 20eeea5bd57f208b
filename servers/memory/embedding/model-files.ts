// The files of a local embedding model: where they lie, and how they are fetched once from Hugging Face.
import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { DEFAULT_EMBEDDING_MODEL, type LocalModel } from '../../../hub/config/memory.ts';
import { readUpTo } from '../../../hub/runtime/fetched.ts';
import { writeAtomically } from '../../../hub/runtime/files.ts';

export const TOKENIZER = 'tokenizer.json';
export const TOKENIZER_CONFIG = 'tokenizer_config.json';
export const POOLING = '1_Pooling/config.json';
/** The first that a model has is used. */
const WEIGHTS = ['onnx/model_quantized.onnx', 'onnx/model.onnx', 'model.onnx'];
/** WebAssembly's memory holds the file and the model made from it. */
const MAX_FILE_MIB = 1024;

const PINNED_COMMIT = '751bff37182d3f1213fa05d7196b954e230abad9';
const PINNED_SHA256: Record<string, string> = {
  [TOKENIZER]: 'da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0',
  [TOKENIZER_CONFIG]: '9261e7d79b44c8195c1cada2b453e55b00aeb81e907a6664974b4d7776172ab3',
  'onnx/model_quantized.onnx': 'afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1',
};

export function folderOf({ model, hub }: LocalModel, dataDir: string): string {
  return hub ? join(dataDir, 'cache', 'models', model) : model;
}

/** The weights are fetched last, so a model that has them is whole. */
export function weightsIn(folder: string): string | undefined {
  return WEIGHTS.map((file) => join(folder, file)).find((path) => existsSync(path));
}

export function addressOf({ model, hub }: LocalModel, file: string): string {
  return `${hub}/${model}/resolve/${model === DEFAULT_EMBEDDING_MODEL ? PINNED_COMMIT : 'main'}/${file}`;
}

/** Resolves with the path of the weights. */
export async function fetchModel(source: LocalModel, folder: string, signal: AbortSignal): Promise<string> {
  const { model, hub } = source;
  const pinned = model === DEFAULT_EMBEDDING_MODEL;
  /** Whether the model has the file. */
  const fetchFile = async (file: string): Promise<boolean> => {
    if (!hub || (pinned && !PINNED_SHA256[file])) return false;
    const response = await fetch(addressOf(source, file), { signal });
    if (response.status === 404) return false;
    if (!response.ok) throw new Error(`${hub} answered ${response.status} for ${file}`);
    const bytes = await readUpTo(response, MAX_FILE_MIB * 2 ** 20);
    if (!bytes) throw new Error(`its ${file} is over ${MAX_FILE_MIB} MiB`);
    if (pinned && hash('sha256', bytes) !== PINNED_SHA256[file])
      throw new Error(`${file} from ${hub} does not have the expected hash`);
    writeAtomically(join(folder, file), bytes);
    return true;
  };
  if ((await fetchFile(TOKENIZER)) && (await fetchFile(TOKENIZER_CONFIG))) {
    await fetchFile(POOLING);
    for (const file of WEIGHTS) if (await fetchFile(file)) return join(folder, file);
  }
  throw new Error(`${hub ?? 'that folder'} lacks its ${TOKENIZER}, ${TOKENIZER_CONFIG} or onnx/model.onnx`);
}
