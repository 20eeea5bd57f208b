// Which sites a shell's proxy opens. test/services/docker/networks.test.ts has real containers behind it.
import { expect, test } from 'vitest';
import { admitForShell } from '../hub/sandboxes/gate.ts';
import { calling, obey } from './fakes/model.ts';
import { startWorld } from './support/start.ts';

/** Addresses are only judged here: nothing is looked up, and nothing connects. */
const [LISTED, UNLISTED] = ['192.168.77.2', '192.168.77.3'];

async function withShell() {
  const world = await startWorld({ env: { WEB_ALLOWED_HOSTS: LISTED, IDENTITY_ANN: 'tg:43' } });
  Object.assign(world.hub.sandbox, { hasShell: true });
  const admit = (url: string, groupId = 'main', taskId?: number) =>
    admitForShell(world.hub, { groupId, taskId }, new URL(url)).then(() => 'open', String);
  return { world, admit };
}

test('"always" opens a site for one group on both web ports, and no grant opens a private address', async () => {
  const { world, admit } = await withShell();
  expect(await admit(`http://${LISTED}`)).toContain('is not allowed yet');
  await world.say(calling('shell_allow', { sites: [`${LISTED}:80`, UNLISTED] }));
  await world.say('always');

  expect(await admit(`http://${UNLISTED}`)).toContain('WEB_ALLOWED_HOSTS');
  expect(await admit(`https://${LISTED}:22`)).toContain('is not allowed yet');
  expect(await admit(`https://${LISTED}`, 'ann')).toContain('is not allowed yet');
  expect(world.hub.shellMarks.has('main')).toBe(false);
  expect([await admit(`http://${LISTED}`), await admit(`https://${LISTED}`)]).toEqual(['open', 'open']);
  expect(['main', 'ann'].map((group) => world.hub.shellMarks.has(group))).toEqual([true, false]);
});

test("a schedule's sites are open in its runs alone", async () => {
  const { world, admit } = await withShell();
  const schedule = {
    prompt: 'Update',
    schedule_type: 'once',
    schedule_value: '1h',
    allow: [`shell_allow http://${LISTED}`],
  };
  await world.say(calling('tasks_schedule', schedule));
  await world.say('yes');
  expect(await admit(`http://${LISTED}`)).toContain('is not allowed yet');

  world.model.script = async (request) =>
    request.said.includes('Update')
      ? { text: await admit(`http://${LISTED}`, 'main', world.hub.sessions.turns()[0]?.caller.taskId) }
      : obey(request);
  await world.settled();
  world.clock.advance(3_600_000);
  expect(await world.hear()).toBe('open');
});

test('a pattern is refused before anyone is asked', async () => {
  const { world } = await withShell();
  expect(await world.say(calling('shell_allow', { sites: ['*.example.org'] }))).toContain('Name each one whole');
});
