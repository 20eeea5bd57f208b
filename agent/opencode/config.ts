// The start contract as OpenCode's configuration.
import { MCP_NAME, type AgentContract, type AgentSecrets, type ContractModel } from '../contract.ts';

export const AGENT_NAME = 'hubbub';

const PACKAGES: Record<ContractModel['protocol'], string> = {
  chat: '@ai-sdk/openai-compatible',
  responses: '@ai-sdk/openai',
  messages: '@ai-sdk/anthropic',
};
/** Providers that the plain client of their protocol cannot hold a conversation with. */
const DIALECTS: Record<string, { npm?: string; options?: object; input?: string[] }> = {
  // The client gives a call's signature back, as Gemini demands, only under this name.
  gemini: { options: { name: 'google' } },
  // Its models' signatures come in a field of its own. `strict` asks for token counts.
  openrouter: { npm: '@openrouter/ai-sdk-provider', options: { compatibility: 'strict' } },
  // It refuses fields that the plain client sends. Its own client fails on a PDF, so OpenCode tells the model of one.
  groq: { npm: '@ai-sdk/groq', input: ['text', 'image'] },
  // Any of its models may write its reasoning as parts of the content.
  mistral: { npm: '@ai-sdk/mistral' },
};
const SWITCHED_OFF = [
  'AUTOUPDATE',
  'MODELS_FETCH',
  'CLAUDE_CODE',
  'PROJECT_CONFIG',
  'LSP_DOWNLOAD',
  'DEFAULT_PLUGINS',
  'EXTERNAL_SKILLS',
];
/** OpenCode's own tools that the hub has counterparts of, under its policy, or that only cost tokens here. */
const WITHHELD_TOOLS = ['question', 'task', 'skill', 'todowrite', 'webfetch', 'websearch', 'codesearch'];
/** The turn's deadline bounds a call, not OpenCode's minute. */
const CALL_TIMEOUT_MS = 3_600_000;

/** A name of its own keeps OpenCode from mixing in what it believes about the real provider's address. */
export const providerId = (provider: string): string => `hub-${provider}`;

export function opencodeEnvironment(
  contract: AgentContract,
  secrets: AgentSecrets,
  groupInstructionsFile: string,
): Record<string, string> {
  // OpenCode expands {env:…} and {file:…} in the text of its configuration, so no value may read like either.
  const config = JSON.stringify({
    ...opencodeConfig(contract, secrets),
    instructions: contract.guarded ? [] : [groupInstructionsFile],
  }).replace(/\{(?=env:|file:)/g, '\\u007b');
  return {
    ...Object.fromEntries(SWITCHED_OFF.map((name) => [`OPENCODE_DISABLE_${name}`, '1'])),
    OPENCODE_PURE: '1',
    OPENCODE_SERVER_PASSWORD: secrets.password,
    OPENCODE_CONFIG_CONTENT: config,
    TZ: contract.timeZone,
  };
}

interface RemoteServer {
  type: 'remote';
  url: string;
  oauth: false;
  timeout: number;
  headers: Record<string, string>;
}

export function mcpConfig(url: string, token: string): RemoteServer {
  return { type: 'remote', url, oauth: false, timeout: CALL_TIMEOUT_MS, headers: { Authorization: `Bearer ${token}` } };
}

function opencodeConfig({ mcpUrl, models, instructions, shell }: AgentContract, { token }: AgentSecrets): object {
  const providers = Map.groupBy(models, ({ provider }) => providerId(provider));
  // The hub answers each "ask" with yes. That is how it learns of a use of the workspace before it happens.
  const permission = shell
    ? { '*': 'ask', [`${MCP_NAME}_*`]: 'allow', ...Object.fromEntries(WITHHELD_TOOLS.map((tool) => [tool, 'deny'])) }
    : { '*': 'deny', [`${MCP_NAME}_*`]: 'allow' };
  return {
    autoupdate: false,
    share: 'disabled',
    snapshot: false,
    lsp: false,
    formatter: false,
    model: models[0] && `${providerId(models[0].provider)}/${models[0].id}`,
    enabled_providers: [...providers.keys()],
    provider: Object.fromEntries([...providers].map(([id, own]) => [id, providerConfig(own, token)])),
    mcp: { [MCP_NAME]: mcpConfig(mcpUrl, token) },
    agent: { title: { disable: true }, [AGENT_NAME]: { mode: 'primary', prompt: instructions, permission } },
    permission,
  };
}

function providerConfig(models: ContractModel[], token: string): object {
  const { provider = '', protocol = 'chat', url } = models[0] ?? {};
  const { npm = PACKAGES[protocol], options, input = ['text', 'image', 'pdf'] } = DIALECTS[provider] ?? {};
  const entries = models.map(({ id, contextTokens, outputTokens }) => [
    id,
    {
      // OpenCode would ask these for summaries of their reasoning, which only verified organisations may.
      options: protocol === 'responses' && /gpt-5(?!-chat)/.test(id) ? { reasoningSummary: null } : undefined,
      limit: { context: contextTokens, output: outputTokens },
      modalities: { input, output: ['text'] },
    },
  ]);
  return { npm, options: { ...options, baseURL: url, apiKey: token }, models: Object.fromEntries(entries) };
}
