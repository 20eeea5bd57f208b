// What `doctor` says of search by meaning. It downloads nothing.
import type { Settings } from '../../../hub/config/settings.ts';
import { unlessAborted } from '../../../hub/runtime/abort.ts';
import { systemClock } from '../../../hub/runtime/clock.ts';
import type { Health } from '../../../hub/runtime/health.ts';
import { openEmbedder } from './embedder.ts';
import { addressOf, TOKENIZER, weightsIn } from './model-files.ts';
import { withoutMeaning } from './vectors.ts';

export async function checkEmbedding({ memory: { embedding }, hub }: Settings, signal: AbortSignal): Promise<Health> {
  const well = (detail: string): Health => ({ name: 'memory', state: 'ok', detail });
  if (!embedding) return well('search by words alone, since EMBEDDING_MODEL is off');
  const embedder = openEmbedder(embedding, hub.dataDir, systemClock);
  try {
    if (!embedder.isAtHand() && 'hub' in embedding) {
      const { ok, status } = await fetch(addressOf(embedding, TOKENIZER), { method: 'HEAD', signal });
      if (!ok) throw new Error(`${embedding.hub} answered ${status}`);
      return well(`search by words alone until the hub fetches ${embedding.model}, which it does once there is a note`);
    }
    if (!embedder.isAtHand() && weightsIn(embedding.model))
      return well('search by words alone until the hub fetches ONNX Runtime, which it does once there is a note');
    await unlessAborted(embedder.embed(['Does it work?']), signal);
    return well(`search by words and meaning, with ${embedding.model}`);
  } catch (error) {
    return { name: 'memory', state: 'degraded', detail: withoutMeaning(embedding, error) };
  } finally {
    await embedder.close();
  }
}
