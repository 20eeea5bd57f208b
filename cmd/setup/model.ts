// Setup's first question. No address is tried that the person has not named or accepted.
import { HOSTED_PROVIDERS, LOCAL_PROVIDER, type Provider } from '../../hub/config/models.ts';
import { listModels } from '../../hub/models/listing.ts';
import { tryTurn } from '../trial.ts';
import type { Interview, Values } from './interview.ts';

const TITLES: Record<string, string> = {
  anthropic: 'Anthropic',
  openai: 'OpenAI',
  openrouter: 'OpenRouter',
  gemini: 'Google Gemini',
  groq: 'Groq',
  mistral: 'Mistral',
  deepseek: 'DeepSeek',
  xai: 'xAI',
};

interface Reached {
  provider: Provider;
  models: string[];
  values: Values;
}

/** Resolves with values that have been seen to work, or with none if the person wants no change. */
export async function askForModel(interview: Interview): Promise<Values> {
  for (;;) {
    const current = interview.settings().models.model;
    const name = await interview.choose('Where does your model run?', [
      ...(current ? [['none', `Keep ${current}`] as const] : []),
      ...[...HOSTED_PROVIDERS.keys()].map((each) => [each, `${TITLES[each] ?? each} (API key)`] as const),
      [LOCAL_PROVIDER, 'A server of my own (Ollama, llama.cpp, LM Studio, vLLM)'],
      ...(current ? [] : [['none', 'No model for now'] as const]),
    ]);
    if (name === 'none') return {};
    const reached = await reach(interview, name);
    const values = reached && (await pickModel(interview, reached));
    if (values) return values;
  }
}

async function reach(interview: Interview, name: string): Promise<Reached | undefined> {
  const local = name === LOCAL_PROVIDER;
  const values: Values = {};
  const askForKey = async (): Promise<void> => {
    const variable = local ? 'AI_API_KEY' : `${name.toUpperCase()}_API_KEY`;
    values[variable] = await interview.askSetting(variable, { message: 'Paste the API key', secret: true });
  };
  const known = interview.settings().models.providers.get(name);
  if (local) {
    const suggestion = known?.baseUrl ?? 'http://127.0.0.1:11434';
    values.AI_PROVIDER_URL = await interview.askSetting('AI_PROVIDER_URL', { message: 'Its address', suggestion });
    const moved = known?.key && new URL(known.baseUrl).origin !== new URL(values.AI_PROVIDER_URL).origin;
    if (moved && !(await interview.confirm('Use the key in AI_API_KEY? It was for the other server.')))
      values.AI_API_KEY = '';
  } else if (!known || !(await interview.confirm(`Use the key in ${known.keySource}?`))) await askForKey();

  for (;;) {
    const { models, secrets } = interview.settings(values);
    const provider = models.providers.get(name);
    if (!provider) return undefined;
    const list = await interview.during('Asking for its models', listModels(provider));
    if (list.kind === 'listed') return { provider, models: list.models, values };
    if (list.kind === 'unreachable') {
      const mend = local ? 'Start the server, or check the address.' : 'Check the network.';
      interview.say('error', `${provider.baseUrl} cannot be reached (${list.why}). ${mend}`);
      return undefined;
    }
    if (list.kind === 'needs-workspace') {
      interview.say('warn', `The key needs a workspace (${secrets.hide(list.why)}).`);
      const message = "The workspace's ID, from the Console's settings";
      values.ANTHROPIC_WORKSPACE_ID = await interview.askSetting('ANTHROPIC_WORKSPACE_ID', { message });
      continue;
    }
    if (provider.key) interview.say('error', `The key was rejected (${secrets.hide(list.why)}).`);
    if (provider.key && !(await interview.confirm('Try another key?'))) return undefined;
    await askForKey();
  }
}

async function pickModel(interview: Interview, { provider, models, values }: Reached): Promise<Values | undefined> {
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
