// What follows a chat command is used, or its sender hears that it was not.
import { expect, test } from 'vitest';
import { FAMILY, ROOM } from './support/family.ts';
import { startWorld } from './support/start.ts';

test('the words and files that come with /new begin the new conversation', async () => {
  const world = await startWorld({ env: FAMILY });
  await world.say('SAY about Paris');
  expect([await world.say('/new plan my trip'), await world.hear()]).toEqual([
    'Started a new conversation.',
    'You said: plan my trip',
  ]);
  expect(world.model.last.said).not.toContain('/new');

  await world.say('/new SAY Here.', { chat: ROOM });
  expect(await world.hear(ROOM)).toBe('Here.');

  const document = { ...world.telegram.upload('milk'), file_name: 'list.txt' };
  world.telegram.write(undefined, { extra: { caption: '/new', document } });
  await world.settled();
  expect(world.model.last.everything).toContain('list.txt');
});

test('a command says so when it has not read what follows it', async () => {
  const world = await startWorld();
  for (const text of ['/tasks cancel 3', '/stop and book the train instead', '/usage last March'])
    expect(await world.say(text)).toContain('was not read');
  expect(await world.say('/tasks')).not.toContain('was not read');
  expect(world.model.requests).toEqual([]);
});
