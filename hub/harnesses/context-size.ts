import { LOCAL_PROVIDER } from '../config/models.ts';
import type { HarnessName } from '../config/agents.ts';
import type { Model } from '../models/models.ts';

export const USUAL_CONTEXT_TOKENS = 128_000;

/** How many tokens a model is taken to hold while AI_CONTEXT_TOKENS is not set. */
export function assumedContextTokens(harness: HarnessName, { provider }: Pick<Model, 'provider'>): number {
  return harness === 'lite' && provider.name === LOCAL_PROVIDER ? 8192 : USUAL_CONTEXT_TOKENS;
}
