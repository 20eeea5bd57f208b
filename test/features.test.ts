import { expect, test } from 'vitest';
import { calling } from './fakes/model.ts';
import { FAMILY, ROOM } from './support/family.ts';
import { createWorld } from './support/start.ts';

test('an agent can find out what its group lacks and what turns it on, and no prompt lists that', async () => {
  const world = await createWorld({ env: FAMILY });
  // No browser is found there.
  world.env.PATH = world.folder;
  await world.start();
  await world.say('hello');
  expect(world.model.last.everything).not.toContain('hubbub setup');
  const lacking = await world.say(calling('status_off'));
  expect(lacking).toMatch(/mail is off: hubbub setup mail.*calendar is off: hubbub setup calendar.*set TTS_URL/s);
  expect(lacking).toMatch(/search is off: hubbub setup search.*browser is off: install.*shell is off: start Docker/s);
  expect(await world.say('/status')).toContain('search (hubbub setup search)');

  const named = { SEARCH_URL: world.model.url, BROWSER_PATH: process.execPath, WORKSPACE_AREA_DOCS: world.folder };
  Object.assign(world.env, named);
  await world.restart();
  expect(await world.say(calling('status_off'))).not.toMatch(/(search|browser|workspace|voice notes) is off/);
  const inRoom = await world.say(`hubbub ${calling('status_off')}`, { chat: ROOM });
  expect(inRoom).toContain(`browser is off: hubbub call groups_update '{"group": "family", "browser": true}'`);
  expect(inRoom).toContain('workspace is off: add family to its _GROUPS setting');
});
