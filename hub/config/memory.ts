import type { Environment, Reader } from './reader.ts';
import { flag, oneOf, pathFrom, text, urlWithoutLogin } from './values.ts';

export const DEFAULT_EMBEDDING_MODEL = 'Xenova/all-MiniLM-L6-v2';
/** What a model's process needs of the hub's environment, to reach the network as the hub and npm do. */
const PASSED_ON =
  /^((https?|no)_proxy|NODE_(EXTRA_CA_CERTS|USE_\w+)|SSL_CERT_\w+|HOME|XDG_CACHE_HOME|PATH|npm_config_(registry|userconfig|globalconfig|cafile))$/i;

export interface OpenVikingSettings {
  url: string;
  apiKey?: string;
  /** `global` lets rooms share one memory. A personal group always has its own. */
  scope: 'group' | 'global';
}

export interface LocalModel {
  /** Its name on `hub`, or without one its folder. */
  model: string;
  hub?: string;
  environment?: Record<string, string>;
}

export interface EmbeddingEndpoint {
  /** Without `/embeddings`. */
  url: string;
  model: string;
  apiKey?: string;
}

export type EmbeddingSettings = LocalModel | EmbeddingEndpoint;

export interface MemorySettings {
  learn: boolean;
  reflect: boolean;
  /** Unset when search is by words alone. */
  embedding?: EmbeddingSettings;
  openViking?: OpenVikingSettings;
}

export function readMemory(read: Reader, environment: Environment): MemorySettings {
  const address = read.get('OPENVIKING_URL', urlWithoutLogin);
  const apiKey = read.secret('OPENVIKING_API_KEY');
  const scope = read.get('OPENVIKING_SCOPE', oneOf('group', 'global')) ?? 'group';
  return {
    learn: read.get('MEMORY_LEARN', flag) ?? true,
    reflect: read.get('AGENT_REFLECT', flag) ?? false,
    embedding: readEmbedding(read, environment),
    openViking: address === undefined ? undefined : { url: address, apiKey, scope },
  };
}

function readEmbedding(read: Reader, all: Environment): EmbeddingSettings | undefined {
  const model = read.get('EMBEDDING_MODEL', text) ?? DEFAULT_EMBEDDING_MODEL;
  const url = read.get('EMBEDDING_URL', urlWithoutLogin)?.replace(/\/embeddings$/, '');
  const apiKey = read.secret('EMBEDDING_API_KEY');
  const hub = read.get('HF_ENDPOINT', urlWithoutLogin) ?? 'https://huggingface.co';
  if (flag.safeParse(model).data === false || model.toLowerCase() === 'none') return undefined;
  if (url) {
    read.require(['EMBEDDING_MODEL'], 'EMBEDDING_URL');
    return { url: URL.parse(url)?.pathname === '/' ? `${url}/v1` : url, model, apiKey };
  }
  const environment = Object.fromEntries(
    Object.entries(all).flatMap(([name, value]) => (value && PASSED_ON.test(name) ? [[name, value]] : [])),
  );
  if (/^[./~]/.test(model)) return { model: pathFrom(read.cwd).parse(model), environment };
  if (/^\w[\w.-]*\/\w[\w.-]*$/.test(model)) return { model, hub, environment };
  read.problem(
    'EMBEDDING_MODEL',
    `"${model}" is not known. Write off, a Hugging Face name like ${DEFAULT_EMBEDDING_MODEL}, or a folder's full path. For a server's model, set EMBEDDING_URL too.`,
  );
  return undefined;
}
