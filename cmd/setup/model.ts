// Setup's first question. No address is tried that the person has not named or accepted.
import { PLAN_PROVIDER } from '../../hub/config/chatgpt.ts';
import { HOSTED_PROVIDERS, LOCAL_PROVIDER } from '../../hub/config/models.ts';
import { listModels } from '../../hub/models/listing.ts';
import { askForChatGpt } from './chatgpt.ts';
import type { Interview, Values } from './interview.ts';
import { pickModel, type Reached } from './pick-model.ts';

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

/** Resolves with values that have been seen to work, or with none if the person wants no change. */
export async function askForModel(interview: Interview): Promise<Values> {
  for (;;) {
    const current = interview.settings().models.model;
    const name = await interview.choose('Where does your model run?', [
      ...(current ? [['none', `Keep ${current}`] as const] : []),
      ...[...HOSTED_PROVIDERS.keys()].map((each) => [each, `${TITLES[each] ?? each} (API key)`] as const),
      [PLAN_PROVIDER, 'My ChatGPT Plus or Pro plan'],
      [LOCAL_PROVIDER, 'A server of my own (Ollama, llama.cpp, LM Studio, vLLM)'],
      ...(current ? [] : [['none', 'No model for now'] as const]),
    ]);
    if (name === 'none') return {};
    const reached = name !== PLAN_PROVIDER && (await reach(interview, name));
    const values =
      name === PLAN_PROVIDER ? await askForChatGpt(interview) : reached && (await pickModel(interview, reached));
    if (values && Object.keys(values).length > 0) return values;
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
