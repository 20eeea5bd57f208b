import { expect, test } from 'vitest';
import { message, toInbound } from './events.ts';

const bot = { id: '1', username: 'hubbub', bot: true };
const card = { type: 'rich', title: 'Build failed', description: 'On main', fields: [{ name: 'Job', value: 'lint' }] };
const CARD = 'Build failed\nOn main\nJob: lint';

function read(fields: object) {
  const sent = { id: '5', channel_id: '2', type: 0, author: { id: '9', username: 'ann' }, content: '', ...fields };
  return toInbound(message.parse(sent), { chat: 'dc:2', private: true }, { bot, botRoles: new Set(), edited: false });
}

test("another bot's card is read when it is forwarded or replied to, as somebody else's words", () => {
  const body = { content: '', embeds: [card] };
  const forward = { content: '', message_snapshots: [{ message: body }] };
  expect(read(forward)).toMatchObject({ text: CARD, forwarded: true });
  for (const replied of [
    { ...body, author: { id: '3', username: 'CI', bot: true } },
    { ...forward, author: { id: '9', username: 'ann' } },
  ])
    expect(read({ content: 'Why?', referenced_message: { id: '4', ...replied } })).toMatchObject({
      replyTo: { text: CARD, forwarded: true },
    });
});

test("a link's preview is no part of what a person wrote, and the hub's own message is no stranger's", () => {
  const fields = { content: '/status', embeds: [card], referenced_message: { id: '4', author: bot, content: 'Hi' } };
  expect(read(fields)).toMatchObject({ text: '/status', forwarded: false, replyTo: { text: 'Hi', forwarded: false } });
});
