// What the mail and calendar servers cost a hub that does not use them.
import { expect, test } from 'vitest';
import { PRINTING_LOADS } from './support/loads.ts';
import { startWorld } from './support/start.ts';

test('a hub without accounts loads no code for mail or calendars, nor for containers, other agents or the dashboard', async () => {
  const world = await startWorld({ ownProcess: true, env: { NODE_OPTIONS: PRINTING_LOADS } });
  await world.say('Hello');
  expect(world.output).toMatch(/^loads .*\/servers\/memory\//m);
  expect(world.output.match(/^loads .*\/((servers|hub)\/mail|imapflow|nodemailer|mailparser)\/.*/gm)).toBeNull();
  expect(world.output.match(/^loads .*\/(servers\/calendar|ical\.js|rrule-temporal|fast-xml-parser)\/.*/gm)).toBeNull();
  expect(world.output.match(/^loads .*\/(sandboxes\/kubernetes|node_modules\/ws)\/.*/gm)).toBeNull();
  expect(world.output.match(/^loads .*\/(harnesses\/acp|@agentclientprotocol|dockerode)\/.*/gm)).toBeNull();
  expect(world.output.match(/^loads .*\/(admin\/(chat|requests|audit|timing)|admin-tools)\.ts/gm)).toBeNull();
  const { tools } = await (await world.connect()).listTools();
  expect(tools.map(({ name }) => name)).toEqual(expect.arrayContaining(['admin_chat', 'admin_trash']));
});

test("mail and calendar together add under 1 kB to a greeting's request", async () => {
  const greeting = async (env = {}) => {
    const world = await startWorld({ env });
    await world.say('Hello');
    return world.model.last.bytes;
  };
  const account = { MAIL_A_USERNAME: 'a@example.org', MAIL_A_PASSWORD: 'x', MAIL_A_IMAP_ADDR: '127.0.0.1:9' };
  const added = (await greeting({ ...account, CALENDAR_A_URL: 'http://127.0.0.1:9' })) - (await greeting());
  expect(added).toBeGreaterThan(0);
  expect(added).toBeLessThan(1000);
});
