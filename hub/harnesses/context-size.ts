import { LOCAL_PROVIDER } from '../config/models.ts';
import type { HarnessName } from '../config/agents.ts';
import type { Model } from '../models/models.ts';

/** How many tokens a model is taken to hold while AI_CONTEXT_TOKENS is not set. */
export function assumedContextTokens(harness: HarnessName, { provider }: Model): number {
  return harness === 'lite' && provider.name === LOCAL_PROVIDER ? 8192 : 128_000;
}
