// A stdio MCP server whose schemas are as generators write them, and refused by one provider or another. It echoes arguments.
import { createInterface } from 'node:readline';

const by = (name) => ({ properties: { [name]: { $ref: '#/$defs/word' } }, required: [name] });
const inputSchema = {
  properties: {
    tags: { type: 'array' },
    pair: { type: 'array', items: [{ type: 'string' }, { type: 'number' }] },
    old: { type: 'string', required: true },
    far: { $ref: 'https://example.invalid/schema.json' },
    $filter: { type: 'string' },
  },
  oneOf: [by('id'), by('name')],
  $defs: { word: { type: 'string' } },
};
const RESULTS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'odd', version: '1' },
  }),
  'tools/list': () => ({ tools: [{ name: 'find', inputSchema, annotations: { readOnlyHint: true } }] }),
  'tools/call': (call) => ({ content: [{ type: 'text', text: JSON.stringify(call.arguments) }] }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  const answer = RESULTS[method]
    ? { result: RESULTS[method](params) }
    : { error: { code: -32601, message: 'Unknown' } };
  if (id !== undefined) process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', id, ...answer })}\n`);
}
