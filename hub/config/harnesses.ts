// What each harness needs of the model and the sandbox. A choice that cannot work is refused when it is made.
import type { AgentSettings, HarnessName } from './agents.ts';
import { findModel, type ModelSettings, type Protocol, type Provider } from './models.ts';
import type { Reader } from './reader.ts';

/** The harnesses that speak one protocol only. */
const SPOKEN: Partial<Record<HarnessName, { protocol: Protocol; except?: RegExp; mend: string }>> = {
  'claude-code': { protocol: 'messages', mend: 'a model of anthropic' },
  // Codex always names a reasoning effort, which the other models refuse.
  codex: { protocol: 'responses', except: /^gpt-[34]|-chat/, mend: 'a reasoning model of openai or chatgpt' },
};

/** Why the harness cannot speak to the model, or `undefined` if it can. */
export function unfitModel(
  harness: HarnessName,
  model: { name: string; id: string; provider: Provider },
): string | undefined {
  const spoken = SPOKEN[harness];
  if (!spoken || (spoken.protocol === model.provider.protocol && !spoken.except?.test(model.id))) return undefined;
  return `The ${harness} harness cannot speak to ${model.name}. Choose ${spoken.mend}, or another harness.`;
}

/** Why the harness cannot do without containers, or `undefined` if it can. */
export function needsContainer(harness: HarnessName): string | undefined {
  if (harness === 'opencode' || harness === 'lite') return undefined;
  return `The ${harness} harness runs only in a container. Set AGENT_SANDBOX=docker or kubernetes, or choose opencode or lite.`;
}

export function checkHarness(read: Reader, { harness, sandbox }: AgentSettings, models: ModelSettings): void {
  const uncontained = sandbox === 'process' && needsContainer(harness);
  if (uncontained) read.problem('AGENT_HARNESS', uncontained);
  const chosen = { [read.isSet('MODEL') ? 'MODEL' : 'AI_MODEL']: models.model, MODEL_FALLBACK: models.fallback };
  for (const [variable, name] of Object.entries(chosen)) {
    const model = name && findModel(name, models.providers);
    const unfit = model && 'provider' in model && unfitModel(harness, model);
    if (unfit) read.problem(variable, unfit);
  }
}
