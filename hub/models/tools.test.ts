import { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { expect, test } from 'vitest';
import { PROTOCOLS } from '../../test/fakes/model-protocols.ts';
import { bareNamesIn, isHubTool, watchCalls, withoutDeferred } from './tools.ts';

const known = {
  has: (name: string) => ['memory_list', 'groups_list'].includes(name),
  isDeferred: (name: string) => name === 'groups_list',
};

test('a deferred tool is dropped under the name that each runtime gives it', () => {
  const both = (prefix = '') => [{ name: `${prefix}memory_list` }, { function: { name: `${prefix}groups_list` } }];
  const tools = [...both(), ...both('hub_'), ...both('mcp__hub__'), { name: 'mcp__hub', tools: both() }];
  expect(withoutDeferred({ model: 'm', tools }, known.isDeferred)).toEqual({
    model: 'm',
    tools: [
      { name: 'memory_list' },
      { name: 'hub_memory_list' },
      { name: 'mcp__hub__memory_list' },
      { name: 'mcp__hub', tools: [{ name: 'memory_list' }] },
    ],
  });
});

test.for(Object.entries(PROTOCOLS))(
  'an own tool’s call is seen at %s, however the answer is cut up',
  async ([, protocol]) => {
    const seen = async (name: string, streamed: boolean) => {
      const answer = { text: '"type":"tool_use","name":"Bash"', calls: [{ id: '1', name, args: { name: 'Bash' } }] };
      const events = protocol.stream(answer).map(([, data]) => `data: ${JSON.stringify(data)}\r\n\r\n`);
      const text = streamed ? events.join('') : JSON.stringify(protocol.whole(answer), undefined, 2);
      const stream = Readable.from(text.match(/[^]{1,7}/g)!.map((piece) => Buffer.from(piece)));
      let own = false;
      watchCalls(stream, streamed, known, () => (own = true));
      await finished(stream);
      return own;
    };
    for (const streamed of [true, false]) {
      const names = ['Bash', 'memory_list', 'mcp__hub__memory_list'];
      expect(await Promise.all(names.map((name) => seen(name, streamed)))).toEqual([true, false, false]);
    }
  },
);

test("a server's tool that is named like Codex's shell does not hide a use of that shell", () => {
  const catalog = new Set(['exec_command']);
  const own = { name: 'exec_command' };
  const ofCodex = bareNamesIn({ tools: [own, { name: 'mcp__hub', tools: [own] }] }, catalog);
  expect([isHubTool(ofCodex, 'exec_command'), isHubTool(ofCodex, 'exec_command', 'mcp__hub')]).toEqual([false, true]);
  expect(isHubTool(bareNamesIn({ tools: [own] }, catalog), 'exec_command')).toBe(true);
});

test("a hub tool's schema is left open, unless the request is strict", () => {
  const closed = () => ({ type: 'object', additionalProperties: false });
  const tools = [
    { name: 'hub_memory_list', input_schema: closed() },
    { function: { name: 'hub_memory_list', parameters: closed() } },
    { name: 'hub_memory_list', parameters: closed(), strict: true },
    { name: 'bash', parameters: closed() },
  ];
  const { tools: sent }: any = withoutDeferred({ tools }, known.isDeferred);
  expect(sent.map((tool: object) => JSON.stringify(tool).includes('additional'))).toEqual([false, false, true, true]);
});
