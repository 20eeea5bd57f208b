// The rules of every harness, on OpenCode with a shell in real containers.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { calling, obey } from '../../fakes/model.ts';
import { sessionRules } from '../../support/session-rules.ts';
import { until } from '../../support/until.ts';
import { PrivateEngine } from './engine.ts';
import { bash, field, inShell, untilBuilt, worldOn } from './hub.ts';

const engine = new PrivateEngine();
let built = false;

beforeAll(async () => {
  await engine.createNamespace();
  await engine.start();
});
afterAll(() => engine.close());

async function start(env: Record<string, string> = {}) {
  const world = await worldOn(engine, env);
  const startInside = world.start.bind(world);
  world.start = async () => {
    await startInside();
    world.url = await engine.bringOut(world.url);
  };
  await world.start();
  if (!built) await untilBuilt(world);
  built = true;
  return world;
}

sessionRules(start);

test('sessions that have a shell run in containers of their own, and share the workspace', async () => {
  const world = await start();
  const token = `echo ${field('secrets', 'token')}`;
  const opened = Promise.withResolvers<void>();
  let theirs = '';
  world.model.script = async (request) => {
    if (request.everything.includes('This is a background task') && request.results[0]) {
      theirs = request.results[0].trim();
      await opened.promise;
    }
    return obey(request);
  };
  await world.say(`${calling('tasks_start', { prompt: `${bash(`${token}; echo kept > note`)}\nSAY over` })}\nSAY ok`);
  await until(() => theirs);
  const [own, shared] = (await inShell(world, `${token}; cat note`)).split('\n');
  opened.resolve();
  expect([theirs, own]).toEqual([expect.stringMatching(/^hub_/), expect.stringMatching(/^hub_/)]);
  expect(own).not.toBe(theirs);
  expect(shared).toBe('kept');
});
