// An OpenAI-compatible embeddings endpoint that knows a few topics. As with real models, no two texts are wholly unlike.
import { hash } from 'node:crypto';
import { onTestFinished } from 'vitest';
import { json, serve } from '../support/serve.ts';

const KEY = 'embedding-secret-key';
const TOPICS = [/\b(gp|doctor)\b/i, /\b(saab|vehicle)\b/i];
const OTHER_AXES = 1024;

function embeddingOf(text: string, model: string) {
  const topic = (model === 'other' ? TOPICS.toReversed() : TOPICS).findIndex((words) => words.test(text));
  const axis = topic >= 0 ? topic : TOPICS.length + (parseInt(hash('sha1', text).slice(0, 6), 16) % OTHER_AXES);
  return [1, ...Array.from({ length: TOPICS.length + OTHER_AXES }, (_, at) => Number(at === axis))];
}

export async function fakeEmbeddings() {
  const state = { texts: [] as string[], held: Promise.resolve(), down: false };
  const { url, close } = await serve(async (request, response, raw) => {
    const refuse = (status: number, message: string) => json(response, status, { error: { message } });
    if (request.url !== '/v1/embeddings') return refuse(404, 'Not found');
    if (request.headers.authorization !== `Bearer ${KEY}`) return refuse(401, 'Incorrect API key provided');
    if (state.down) return refuse(503, 'Loading');
    const { model, input }: { model: string; input: string[] } = JSON.parse(String(raw));
    if (input.length === 0 || input.includes('')) return refuse(400, 'Input cannot be empty');
    state.texts.push(...input);
    await state.held;
    json(response, 200, { data: input.map((text, index) => ({ index, embedding: embeddingOf(text, model) })) });
  });
  onTestFinished(() => close().then(() => {}));
  return Object.assign(state, { env: { EMBEDDING_URL: url, EMBEDDING_MODEL: 'topics', EMBEDDING_API_KEY: KEY } });
}
