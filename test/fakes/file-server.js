// A stdio MCP server whose offer is `offer.json` in its home, where it also notes each start and call.
import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';

const inHome = (name) => join(process.env.HOME, name);
appendFileSync(inHome('starts'), `${process.pid}\n`);
const { tools, resources = [], instructions } = JSON.parse(readFileSync(inHome('offer.json'), 'utf8'));

const RESULTS = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {}, resources: { subscribe: true } },
    serverInfo: { name: 'file', version: '1' },
    instructions,
  }),
  'tools/list': () => ({ tools }),
  'resources/list': () => ({ resources }),
  'resources/read': ({ uri }) => ({ contents: [{ uri, text: 'shut' }] }),
  'tools/call': async ({ name, arguments: args }) => {
    appendFileSync(inHome('calls'), `${name}\n`);
    await setTimeout(args.ms ?? 0);
    return { content: [{ type: 'text', text: `ran ${name}` }], structuredContent: args.env && { env: process.env } };
  },
};

const answer = async (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const result = (await RESULTS[method]?.(params)) ?? {};
  process.stdout.write(`${JSON.stringify({ jsonrpc: '2.0', id, result })}\n`);
};
createInterface({ input: process.stdin }).on('line', (line) => void answer(line));
