// The least that an agent can be: it cannot be steered, resumes no session, takes no system prompt and names no message.
// It has one tool of its own, `run`, and tells the hub of no call.
import { execSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const read = (name) => JSON.parse(readFileSync(`/contract/${name}.json`, 'utf8'));
const [contract, { token }] = [read('agent'), read('secrets')];
const model = contract.models.find((each) => each.default);
const sessions = [];
const send = (message) => console.log(JSON.stringify({ jsonrpc: '2.0', ...message }));

async function post(url, body, more) {
  const headers = {
    authorization: `Bearer ${token}`,
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
    ...more?.headers,
  };
  const response = await fetch(url, { method: 'POST', body: JSON.stringify(body), ...more, headers });
  const text = await response.text();
  if (!response.ok) throw new Error(text);
  return { headers: response.headers, body: JSON.parse(/^data: (.+)/m.exec(text)?.[1] ?? text) };
}

async function connect(url) {
  let [id, headers] = [0, {}];
  const ask = (method, params) => post(url, { jsonrpc: '2.0', id: ++id, method, params }, { headers });
  const clientInfo = { name: 'bare', version: '1' };
  const opened = await ask('initialize', { protocolVersion: '2025-06-18', capabilities: {}, clientInfo });
  headers = { 'mcp-session-id': opened.headers.get('mcp-session-id') };
  return async (method, params) => (await ask(method, params)).body.result;
}

async function answer({ hub, messages }, signal) {
  const own = contract.shell ? [{ name: 'run', inputSchema: { type: 'object' } }] : [];
  const tools = [...(await hub('tools/list')).tools, ...own].map(({ name, inputSchema }) => ({
    type: 'function',
    function: { name, parameters: inputSchema },
  }));
  for (;;) {
    const { body } = await post(`${model.url}/chat/completions`, { model: model.id, messages, tools }, { signal });
    const { message } = body.choices[0];
    messages.push(message);
    if (!message.tool_calls) return message.content ?? '';
    for (const { id, function: call } of message.tool_calls) {
      const args = JSON.parse(call.arguments);
      const content =
        call.name === 'run'
          ? execSync(args.command, { encoding: 'utf8' })
          : (await hub('tools/call', { name: call.name, arguments: args })).content.map(({ text }) => text).join('\n');
      messages.push({ role: 'tool', tool_call_id: id, content });
    }
  }
}

const methods = {
  initialize: () => ({ protocolVersion: 1 }),
  async 'session/new'({ mcpServers }) {
    const messages = [{ role: 'system', content: contract.instructions }];
    // Its ids start again with every start.
    return { sessionId: String(sessions.push({ hub: await connect(mcpServers[0].url), messages }) - 1) };
  },
  async 'session/prompt'({ sessionId, prompt }) {
    const session = Object.assign(sessions[sessionId], { running: new AbortController() });
    const { signal } = session.running;
    session.messages.push({ role: 'user', content: prompt.map(({ text }) => text).join('\n') });
    const text = await answer(session, signal).catch((error) => (signal.aborted ? '' : Promise.reject(error)));
    if (signal.aborted) return { stopReason: 'cancelled' };
    const update = { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } };
    send({ method: 'session/update', params: { sessionId, update } });
    return { stopReason: 'end_turn' };
  },
  'session/cancel': ({ sessionId }) => sessions[sessionId].running.abort(),
};

async function handle(line) {
  const { id, method, params } = JSON.parse(line);
  try {
    const result = await methods[method](params);
    if (id !== undefined) send({ id, result });
  } catch (error) {
    send({ id, error: { code: -32603, message: error.message } });
  }
}

console.log('A line that is not of the protocol.');
createInterface({ input: process.stdin }).on('line', (line) => void handle(line));
