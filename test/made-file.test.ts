import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { z } from 'zod';
import { tool } from '../hub/gateway/builtin.ts';
import { InProcessUpstream } from '../hub/gateway/in-process.ts';
import { handOver } from '../servers/made-file.ts';
import { calling } from './fakes/model.ts';
import { startWorld } from './support/start.ts';

test("a tool's file goes to the asker's chat and past the model, or into an outside client's result", async () => {
  const world = await startWorld();
  const file = { name: 'my list.csv', mime: 'text/csv', bytes: Buffer.from('milk,2') };
  const make = tool({
    name: 'make',
    description: 'Make a list.',
    input: z.object({}),
    needs: 'member',
    effect: 'changes',
    run: (_, { caller }) => handOver(world.hub, caller, file),
  });
  world.hub.catalog.add(new InProcessUpstream({ name: 'lists', tools: [make] }, world.hub.log));

  world.telegram.write(calling('lists_make', {}));
  expect((await world.telegram.next()).file).toMatchObject({ name: 'my_list.csv', bytes: file.bytes });
  await world.settled();
  expect(JSON.stringify(world.model.last.body)).toContain('Sent my_list.csv');
  expect(JSON.stringify(world.model.last.body)).not.toContain('milk');

  const { content } = await (await world.connect()).callTool({ name: 'lists_make' });
  expect(content[1]).toMatchObject({ resource: { mimeType: 'text/csv', text: 'milk,2' } });

  const saved = (output: string) => readFileSync(/Saved as (.+)/.exec(output)![1]!, 'utf8');
  expect(saved((await world.call('admin_say', { text: calling('lists_make', {}) })).text)).toBe('milk,2');
  expect(saved((await world.cli(['call', 'lists_make'], { env: { TMPDIR: world.folder } })).stderr)).toBe('milk,2');
});
