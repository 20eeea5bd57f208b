// What an agent can get a provider to do through /llm.
import { expect, test } from 'vitest';
import { MODEL_KEY, NEVER } from './fakes/model.ts';
import { createWorld } from './support/start.ts';

const REMOTE = 'https://example.invalid/?secret';
const INLINE = 'data:image/png;base64,AAAA';
const saying = (part: object) => [{ role: 'user', content: [part] }];

const REFUSED: Record<string, object[]> = {
  'chat/completions': [
    { web_search_options: {} },
    { plugins: [{ id: 'web' }] },
    { search_parameters: { mode: 'on' } },
    { extra_body: { google: { cached_content: 'c' } } },
    { Tools: [{ type: 'browser_search' }] },
    { store: true },
    { invented_next_year: true },
    { tools: [{ type: 'browser_search' }] },
    { tools: [{ type: 'mcp', server_url: REMOTE, function: { name: 'f' } }] },
    { tools: [{ type: 'function', function: { name: 'f', parameters: { properties: { a: { $ref: REMOTE } } } } }] },
    { messages: saying({ type: 'image_url', image_url: { url: REMOTE } }) },
    { messages: saying({ type: 'image_url', image_url: `${REMOTE}\n${INLINE}` }) },
    { messages: saying({ image_url: REMOTE }) },
    { messages: saying({ type: 'video_url', video_url: { url: REMOTE } }) },
    { messages: saying({ type: 'document_url', document_url: REMOTE }) },
    { messages: saying({ type: 'file', file: { file_data: REMOTE } }) },
    { messages: saying({ type: 'file', file: { file_id: 'file-1' } }) },
  ],
  messages: [
    { mcp_servers: [{ type: 'url', url: REMOTE, name: 'm' }] },
    { container: 'container_1' },
    { tools: [{ type: 'web_fetch_20250910', name: 'web_fetch', input_schema: {} }] },
    { messages: saying({ type: 'image', source: { type: 'url', url: REMOTE } }) },
    { messages: saying({ type: 'document', source: { type: 'file', file_id: 'file_1' } }) },
    { messages: saying({ type: 'container_upload', file_id: 'file_1' }) },
    {
      messages: saying({
        type: 'tool_result',
        tool_use_id: 'c',
        content: [{ type: 'document', source: { type: 'url', url: REMOTE } }],
      }),
    },
  ],
  responses: [
    ...['web_search', 'mcp', 'code_interpreter', 'file_search', 'shell'].map((type) => ({
      tools: [{ type, name: 'f' }],
    })),
    { tool_choice: { type: 'web_search_preview' } },
    { previous_response_id: 'resp_1' },
    { conversation: 'conv_1' },
    { prompt: { id: 'pmpt_1' } },
    { background: true },
    { store: true },
    { input: [{ type: 'item_reference', id: 'msg_1' }] },
    { input: [{ id: 'msg_1' }] },
    { input: saying({ type: 'input_file', file_url: REMOTE }) },
    { input: [{ type: 'function_call_output', call_id: 'c', output: [{ type: 'input_image', image_url: REMOTE }] }] },
  ],
};

async function asAgent(provider: string, env: Record<string, string> = {}) {
  const world = await createWorld({ env });
  const prefix = provider.toUpperCase();
  Object.assign(world.env, {
    MODEL: `${provider}/m`,
    MODEL_FALLBACK: 'local/m',
    [`${prefix}_API_KEY`]: MODEL_KEY,
    [`${prefix}_BASE_URL`]: world.model.url,
  });
  await world.start();
  world.model.script = ({ said }) => (said === 'hold' ? NEVER : { text: 'ok' });
  await world.call('groups_update', { group: 'main', harness: 'lite' });
  world.telegram.write('hold');
  const headers = { authorization: `Bearer ${await world.agentToken()}` };
  const send = (path: string, body: string) =>
    fetch(`${world.url}/llm/${provider}/v1/${path}`, { method: 'POST', headers, body });
  return { world, send };
}

test.for([
  ['chat/completions', 'openrouter'],
  ['messages', 'anthropic'],
  ['responses', 'openai'],
] as const)(
  'on %s, nothing passes that makes the provider reach the network or keep state',
  async ([path, provider]) => {
    const { world, send } = await asAgent(provider);
    const plain = { model: 'm', [path === 'responses' ? 'input' : 'messages']: [{ role: 'user', content: REMOTE }] };
    for (const more of REFUSED[path]!) {
      const response = await send(path, JSON.stringify({ ...plain, ...more }));
      expect([more, response.status, await response.text()]).toEqual([
        more,
        403,
        expect.stringContaining(`does not pass on ${Object.keys(more)[0]}`),
      ]);
    }
    expect(world.model.requests).toHaveLength(1);
    expect((await send(path, JSON.stringify(plain))).status).toBe(200);
    const added = path === 'responses' ? { store: false, max_output_tokens: 8192 } : { max_tokens: 8192 };
    expect(world.model.last.body).toEqual({ ...plain, ...added });
  },
);

test('the provider gets only what the hub has read: no key twice, and none hidden beside a harmless one', async () => {
  const { world, send } = await asAgent('openai');
  const image = { type: 'input_image', image_url: INLINE };
  const input = JSON.stringify(saying({ ...image, file_id: 'file-1' }));
  await send('responses', `{"tools": [{"type": "web_search"}], "model": "m", "tools": [], "input": ${input}}`);
  const expected = { model: 'm', tools: [], input: saying(image), store: false, max_output_tokens: 8192 };
  expect(world.model.last).toMatchObject({ body: expected, bytes: JSON.stringify(expected).length });
});

test.for([
  ['chat/completions', 'openrouter', 'max_tokens'],
  ['chat/completions', 'openai', 'max_completion_tokens'],
  ['messages', 'anthropic', 'max_tokens'],
  ['responses', 'openai', 'max_output_tokens'],
] as const)(
  'on %s of %s, an agent may ask for less than AI_MAX_TOKENS, and no more',
  async ([path, provider, field]) => {
    const { world, send } = await asAgent(provider, { AI_MAX_TOKENS: '3000' });
    const plain = { model: 'm', [path === 'responses' ? 'input' : 'messages']: [{ role: 'user', content: 'hi' }] };
    const sent = async (more: object) => {
      expect((await send(path, JSON.stringify({ ...plain, ...more }))).status).toBe(200);
      return world.model.last.body;
    };
    for (const asked of [undefined, null, 64_000, -1, '64000'])
      expect((await sent({ [field]: asked }))[field]).toBe(3000);
    expect((await sent({ [field]: 100 }))[field]).toBe(100);
  },
);

test('a budget for thinking shrinks with the limit, since Anthropic refuses one above it', async () => {
  const { world, send } = await asAgent('anthropic', { AI_MAX_TOKENS: '3000' });
  const asked = { max_tokens: 64_000, thinking: { type: 'enabled', budget_tokens: 32_000 } };
  await send('messages', JSON.stringify({ model: 'm', messages: [{ role: 'user', content: 'hi' }], ...asked }));
  expect(world.model.last.body).toMatchObject({ max_tokens: 3000, thinking: { type: 'enabled', budget_tokens: 1500 } });
});
