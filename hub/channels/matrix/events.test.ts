import { expect, test } from 'vitest';
import { roomEvent, roomEvents, toInbound, type RoomEvent } from './events.ts';

const [HUB, ANN, BOB] = ['@hub:example.org', '@ann:example.org', '@bob:example.org'];

const event = (content: object, more = {}) =>
  roomEvent.parse({ event_id: '$new', type: 'm.room.message', sender: ANN, content, ...more });
const text = (body: string, more = {}) => ({ msgtype: 'm.text', body, ...more });
const inThread = { 'm.relates_to': { rel_type: 'm.thread', event_id: '$root' } };
const EARLIER = [
  event(text('May I?', inThread), { event_id: '$hubs', sender: HUB }),
  event(text('typo', inThread), { event_id: '$anns' }),
];

function read(sent: RoomEvent, members = [HUB, ANN]) {
  return toInbound(sent, {
    id: '!room',
    me: HUB,
    members: new Map(members.map((id) => [id, id.slice(1, 4)])),
    commands: ['status', 'pair'],
    find: async (id) => EARLIER.find((earlier) => earlier.event_id === id),
    title: async () => undefined,
  });
}

test.each([
  [[HUB, ANN], true],
  [[HUB, ANN, BOB], false],
  [[HUB, BOB], false],
  [[], false],
])("among %j, Ann's message is private: %s", async (members, isPrivate) => {
  expect(await read(event(text('hi')), members)).toMatchObject({ account: `mx:${ANN}`, private: isPrivate });
});

test.each([
  ['a notice', event({ msgtype: 'm.notice', body: 'hi' })],
  ["the hub's own message", event(text('hi'), { sender: HUB })],
  ['a deleted message', event({})],
  ['a message with fields of the wrong type', event({ msgtype: 'm.text', body: 7, 'm.relates_to': 'x', info: [] })],
  [
    'a change of name',
    event({ membership: 'join' }, { type: 'm.room.member', unsigned: { prev_content: { membership: 'join' } } }),
  ],
])('%s means nothing', async (_, sent) => {
  expect(await read(sent)).toBeUndefined();
});

test.each(['leave', 'ban'])('"%s" takes out of the room whom it names, not its sender', async (membership) => {
  const sent = event({ membership }, { type: 'm.room.member', state_key: BOB });
  expect(await read(sent)).toMatchObject({ kind: 'left', chat: 'mx:!room', member: `mx:${BOB}` });
});

test('an event that cannot be parsed does not take its neighbours with it', () => {
  expect(roomEvents.parse([null, { type: 1 }, EARLIER[0]])).toEqual([EARLIER[0]]);
});

test.each([
  [text('hi', { 'm.mentions': { user_ids: [HUB] } }), true],
  [text(`ask ${HUB}.`), true],
  [text('hub', { formatted_body: `<a href="https://matrix.to/#/${encodeURIComponent(HUB)}">hub</a>` }), true],
  [text(`ask ${HUB}.uk`), false],
  [text('hi', { 'm.mentions': { room: true } }), false],
])('%j addresses the hub: %s', async (content, addressed) => {
  expect(await read(event(content))).toMatchObject({ addressed });
});

test('a reply carries the message that it answers, and loses its quote', async () => {
  const reply = text(`> <${HUB}> May\n> I?\n\nyes`, { 'm.relates_to': { 'm.in_reply_to': { event_id: '$hubs' } } });
  expect(await read(event(reply))).toMatchObject({
    text: 'yes',
    addressed: true,
    replyTo: { messageId: '$hubs', name: 'hub', text: 'May I?' },
  });
});

test.each([`$${'x'.repeat(50_000)}`, '$a\0', '$\ud800'])(
  'an id that no event can have is never asked for, since the failure would hold up every room (%#)',
  async (event_id) => {
    const sent = event(
      text('hi', { 'm.relates_to': { rel_type: 'm.thread', event_id, 'm.in_reply_to': { event_id } } }),
    );
    expect(await read(sent)).toMatchObject({ text: 'hi', chat: 'mx:!room', replyTo: undefined });
  },
);

test('a message in a thread is no reply to the one before it', async () => {
  const relation = { ...inThread['m.relates_to'], is_falling_back: true, 'm.in_reply_to': { event_id: '$hubs' } };
  const message = await read(event(text('yes', { 'm.relates_to': relation })));
  expect(message).toMatchObject({ chat: 'mx:!room/$root', addressed: false, replyTo: undefined });
});

test("an edit lands in its message's thread, and counts only from the message's sender", async () => {
  const edit = text('* fixed', {
    'm.new_content': text('fixed'),
    'm.relates_to': { rel_type: 'm.replace', event_id: '$anns' },
  });
  const expected = { key: '$new', messageId: '$anns', chat: 'mx:!room/$root', text: 'fixed', edited: true };
  expect(await read(event(edit))).toMatchObject(expected);
  expect(await read(event(edit, { sender: BOB }))).toBeUndefined();
});

test.each([
  ['👍️', '$hubs', 'yes'],
  ['♾️', '$hubs', 'always'],
  ['👎🏿', '$hubs', 'no'],
  ['😀', '$hubs', undefined],
  ['👍', '$anns', undefined],
])('%s on %s means %s', async (key, messageId, data) => {
  const reaction = event({ 'm.relates_to': { key, event_id: messageId } }, { type: 'm.reaction' });
  const choice = await read(reaction);
  expect({ choice }).toMatchObject({ choice: data && { kind: 'choice', data, messageId, chat: 'mx:!room/$root' } });
});

test.each([
  ['!pair AB12', '/pair AB12'],
  ['hub: /status', '/status'],
  ['!important', '!important'],
])('%j is read as %j', async (body, expected) => {
  expect(await read(event(text(body)))).toMatchObject({ text: expected });
});

test("a voice note's name is not taken for its text", async () => {
  const note = { msgtype: 'm.audio', body: 'Voice.ogg', url: 'mxc://example.org/a', 'org.matrix.msc3245.voice': {} };
  expect(await read(event(note))).toMatchObject({ text: '', attachments: [{ name: 'Voice.ogg', voice: true }] });
});
