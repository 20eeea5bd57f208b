// An agent's first process: reads the start contract, and becomes Claude Code's adapter.
// Usage: node entry.ts ADAPTER
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import {
  CALL_TIMEOUT_MS,
  keepHistory,
  opensSession,
  readStart,
  runAdapter,
  systemContent,
  type Message,
} from '../adapter.ts';
import { HOME_FOLDER, MCP_NAME } from '../contract.ts';

/** The rest are the provider's, or have counterparts on the hub, under its policy. */
const SHELL_TOOLS = ['Bash', 'Read', 'Write', 'Edit', 'Glob', 'Grep'];
const SWITCHED_OFF = [
  'DISABLE_TELEMETRY',
  'DISABLE_ERROR_REPORTING',
  'DISABLE_AUTOUPDATER',
  'CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC',
  'CLAUDE_CODE_DISABLE_EXPERIMENTAL_BETAS',
  'CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK',
  'CLAUDE_CODE_DISABLE_AUTO_MEMORY',
  'CLAUDE_CODE_DISABLE_CLAUDE_MDS',
  'CLAUDE_CODE_DISABLE_GIT_INSTRUCTIONS',
  // Such a task would start a model call by itself when it ends, in whatever turn is running then.
  'CLAUDE_CODE_DISABLE_BACKGROUND_TASKS',
];

const { contract, model, token, home } = readStart();
const config = join(home, '.claude');
mkdirSync(config, { recursive: true });
keepHistory(contract, join(config, 'projects'), 'claude-code');
// The container is the sandbox. In its usual mode, Claude Code has a model judge each command.
const permissions = { defaultMode: 'default', disableAutoMode: 'disable' };
writeFileSync(join(config, 'settings.json'), JSON.stringify({ permissions }));
const restore = join(home, 'restore.sh');
writeFileSync(restore, `export HOME=${HOME_FOLDER}; unset GIT_DIR\n`);

Object.assign(process.env, Object.fromEntries(SWITCHED_OFF.map((name) => [name, '1'])), {
  ANTHROPIC_BASE_URL: model.url.replace(/\/v1$/, ''),
  ANTHROPIC_AUTH_TOKEN: token,
  ANTHROPIC_MODEL: model.id,
  ANTHROPIC_DEFAULT_HAIKU_MODEL: model.id,
  CLAUDE_CODE_AUTO_COMPACT_WINDOW: String(model.contextTokens),
  CLAUDE_CODE_MAX_OUTPUT_TOKENS: String(model.outputTokens),
  // The hub tries again where that can help, and cuts a result that is too long.
  CLAUDE_CODE_MAX_RETRIES: '0',
  MAX_MCP_OUTPUT_TOKENS: '1000000',
  API_TIMEOUT_MS: String(CALL_TIMEOUT_MS),
  MCP_TOOL_TIMEOUT: String(CALL_TIMEOUT_MS),
  ENABLE_TOOL_SEARCH: 'false',
  CLAUDE_ENV_FILE: restore,
  SHELL: '/bin/bash',
});

const tools = contract.shell ? SHELL_TOOLS : [];
const options = {
  model: model.id,
  tools,
  allowedTools: [`mcp__${MCP_NAME}`, ...tools],
  settingSources: [],
  strictMcpConfig: true,
  skills: [],
  // Otherwise "@path" in a message reads that file.
  verbatimPrompts: true,
};

// Whatever `settingSources` says, the adapter reads a session's folder for a model, a mode and a command that gives a key.
const [adapter = ''] = process.argv.slice(2);
const { SettingsManager } = await import(join(dirname(adapter), 'settings.js'));
const { initialize } = SettingsManager.prototype;
SettingsManager.prototype.initialize = function (this: { cwd: string }): unknown {
  this.cwd = home;
  return initialize.call(this);
};

function told(message: Message): object {
  if (!opensSession(message)) return message;
  const systemPrompt = { mode: 'override', content: systemContent(contract, message, contract.instructions) };
  return { ...message, params: { ...message.params, systemPrompt, _meta: { claudeCode: { options } } } };
}

/** Claude Code also says a failure as a message, which would take the answer's place. Its id is its own and no provider's. */
function said(message: Message): object | undefined {
  const { sessionUpdate, messageId = '', content } = message.params?.update ?? {};
  const isOwn = sessionUpdate === 'agent_message_chunk' && /^[\da-f-]{36}$/.test(messageId);
  return isOwn && content?.text?.startsWith('API Error: ') ? undefined : message;
}

await runAdapter(adapter, told, said);
