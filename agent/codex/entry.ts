// An agent's first process: reads the start contract, and becomes Codex's adapter.
// Usage: node entry.ts ADAPTER
import { globSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { keepHistory, opensSession, readStart, runAdapter, systemContent, type Message } from '../adapter.ts';
import { codexConfig, modelCatalog, TOKEN_VARIABLE } from './config.ts';

const start = readStart();
const { contract, token, home } = start;
const folder = join(home, '.codex');
mkdirSync(folder, { recursive: true });
const history = join(folder, 'sessions');
keepHistory(contract, history, 'codex');
const catalog = join(folder, 'models.json');
writeFileSync(catalog, JSON.stringify(modelCatalog(start)));
writeFileSync(join(folder, 'config.toml'), codexConfig(start, catalog));

// The container is the sandbox.
Object.assign(process.env, { [TOKEN_VARIABLE]: token, INITIAL_AGENT_MODE: 'agent-full-access', NO_BROWSER: '1' });

function told(message: Message): object {
  const changed = (params: object): object => ({ ...message, params: { ...message.params, ...params } });
  // Otherwise its warnings are part of the answer.
  if (message.method === 'initialize') return changed({ clientCapabilities: { session: { notices: {} } } });
  // It would only try to move the file.
  if (message.method === 'session/delete')
    for (const file of globSync('*/*/*/rollout-*', { cwd: history }))
      if (file.includes(`-${message.params?.sessionId}.`)) rmSync(join(history, file), { force: true });
  if (!opensSession(message)) return message;
  const content = systemContent(contract, message);
  // The configuration has the hub's server.
  return changed({ mcpServers: [], systemPrompt: content.length > 0 ? { mode: 'append', content } : undefined });
}

/** The adapter tells of a failed model call in a message without an id, and then ends the prompt as if it had answered. */
let failure: string | undefined;

function said(message: Message): object | undefined {
  const { id, params, result } = message;
  if (params?.update?.sessionUpdate === 'agent_message_chunk') {
    failure = params.update.messageId ? undefined : params.update.content?.text;
    return failure ? undefined : message;
  }
  if (result?.agentCapabilities) {
    // It would put a PDF's bytes into the prompt as text.
    const agentCapabilities = { ...result.agentCapabilities, promptCapabilities: { image: true } };
    return { ...message, result: { ...result, agentCapabilities } };
  }
  if (!result?.stopReason) return message;
  const error = result.stopReason === 'end_turn' && failure ? { code: -32603, message: failure } : undefined;
  failure = undefined;
  return error ? { jsonrpc: '2.0', id, error } : message;
}

await runAdapter(process.argv[2] ?? '', told, said);
