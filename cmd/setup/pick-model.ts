// Choosing one of a provider's models, and seeing it finish a turn.
import { LOCAL_PROVIDER, type Provider } from '../../hub/config/models.ts';
import { tryTurn } from '../trial.ts';
import type { Interview, Values } from './interview.ts';

export interface Reached {
  provider: Provider;
  models: string[];
  values: Values;
}

export async function pickModel(
  interview: Interview,
  { provider, models, values }: Reached,
): Promise<Values | undefined> {
  do {
    const labels = [...models.map((id) => [id, id] as const), [' ', 'Another one'] as const];
    const listed = models.length > 0 ? (await interview.choose('Which model?', labels)).trim() : '';
    const id = listed || (await interview.ask({ message: "The model's name" }));
    const chosen = { ...values, ...naming(interview, provider, id, values) };
    // The context that was set for a local model is not that of a hosted one.
    const { model: before, contextTokens } = interview.settings().models;
    if (contextTokens && before?.startsWith(`${LOCAL_PROVIDER}/`) && provider.name !== LOCAL_PROVIDER)
      Object.assign(chosen, { AI_CONTEXT_TOKENS: '' });
    const working = await tryModel(interview, provider, id, chosen);
    if (working) return working;
  } while (await interview.confirm('Try another of its models?'));
  return undefined;
}

/** The values with which the model has finished a turn, if it has. */
async function tryModel(
  interview: Interview,
  provider: Provider,
  id: string,
  values: Values,
): Promise<Values | undefined> {
  const settings = interview.settings(values);
  const { harness } = settings.agents;
  const trial = tryTurn(settings, { model: `${provider.name}/${id}`, harness });
  const verdict = await interview.during(
    `Having ${id} call a tool on ${harness}. A first start can take minutes`,
    trial,
  );
  if (verdict.kind === 'failed') {
    interview.say('error', verdict.reason);
    return undefined;
  }
  if (verdict.kind === 'calls' || harness === 'lite') {
    interview.say('success', `${id} works${harness === 'lite' ? ', with AGENT_HARNESS=lite' : ''}.`);
    return verdict.contextTokens ? { ...values, AI_CONTEXT_TOKENS: String(verdict.contextTokens) } : values;
  }
  interview.say('warn', `${id} did not call a tool when asked to. The lite harness is made for such models.`);
  if (!(await interview.confirm('Use it with the lite harness?'))) return undefined;
  return tryModel(interview, provider, id, { ...values, AGENT_HARNESS: 'lite' });
}

/** A local model is named by `AI_MODEL`, unless a `MODEL` that is there already would win. */
function naming(interview: Interview, provider: Provider, id: string, values: Values): Values {
  const MODEL = `${provider.name}/${id}`;
  if (provider.name !== LOCAL_PROVIDER) return { MODEL };
  const { models, problems } = interview.settings({ ...values, AI_MODEL: id });
  const holds = models.model === MODEL && !problems.some((problem) => problem.startsWith('MODEL: '));
  return holds ? { AI_MODEL: id } : { AI_MODEL: id, MODEL };
}
