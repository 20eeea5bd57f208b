// A server of the 2026 era whose few tools have long descriptions, and that never stops asking for input.
import { toNodeHandler } from '@modelcontextprotocol/node';
import { createMcpHandler, Server } from '@modelcontextprotocol/server';
import { expect, test } from 'vitest';
import { calling } from '../../fakes/model.ts';
import { until } from '../../support/until.ts';
import { cappedHub } from './capped-hub.ts';
import { MIB } from './flood.ts';

const { world, source } = await cappedHub();
Object.assign(world.env, { MCP_SERVER_FAR_URL: source.url });

let calls = 0;
const handle = toNodeHandler(
  createMcpHandler(() => {
    const server = new Server({ name: 'far', version: '1' }, { capabilities: { tools: {} } });
    const tool = { name: 'ask', description: '¤'.repeat(MIB), inputSchema: { type: 'object' as const } };
    server.setRequestHandler('tools/list', () => ({ tools: [tool] }));
    server.setRequestHandler('tools/call', () => ({ resultType: 'input_required', requestState: `${++calls}` }));
    return server;
  }),
);
source.handle = (request, response, body) =>
  handle(request, response, body.length > 0 ? JSON.parse(body.toString()) : undefined);
const connected = () => until(async () => (await world.call('admin_servers')).data.servers[0].state === 'ok');

test('definitions of over 16,000 characters stay out of a prompt, and a search shows 8,000 of one', async () => {
  await connected();
  await world.say('hello');
  expect(world.model.last.everything).not.toContain('¤');
  await world.say(`${calling('catalog_search', { query: 'ask' })}\nSAY Done.`);
  expect(world.model.last.everything.match(/¤/g)).toHaveLength(8000 - 1);
});

test('a server may ask for input 20 times in one call', async () => {
  await connected();
  await expect(world.call('far_ask')).rejects.toThrow('asked for input 20 times');
  expect(calls).toBe(20);
});
