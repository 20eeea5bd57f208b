import { expect, test } from 'vitest';
import { vcalendar, vevent } from '../../../test/support/ics.ts';
import { namedZone, readWhen } from '../times.ts';
import { View } from '../view.ts';
import { answerEvent, createEvent, deleteEvent, updateEvent } from './edit.ts';
import type { Target } from './event-file.ts';
import { readEvents } from './read.ts';

const timeZone = 'Europe/Berlin';
const editor = { timeZone, addresses: ['ann@example.org'], nowMs: Date.UTC(2027, 0) };
const at = (time: string) => readWhen('time', `2027-${time}`, namedZone(timeZone));
const Z = 'TZID=W. Europe Standard Time';

function agenda({ text = '' }) {
  const range = { fromMs: Date.UTC(2027, 0), toMs: Date.UTC(2028, 0) };
  const { events, doubts } = readEvents([{ text }], { ...editor, range });
  expect(doubts).toEqual([]);
  return events
    .toSorted((a, b) => a.fromMs - b.fromMs)
    .map((event) => `${new View(timeZone).span(event).slice(9)} ${event.title}`);
}

const OWN_LINES = 'X-OWN;X-A="b:c":d\\,e|BEGIN:VALARM|TRIGGER:-PT10M|ACTION:DISPLAY|END:VALARM';
const WEEKLY = vcalendar(
  vevent(
    'a',
    `SUMMARY:Team|DTSTART;${Z}:20270308T090000|DURATION:PT1H|RRULE:FREQ=WEEKLY;UNTIL=20270405T070000Z`,
    `EXDATE;${Z}:20270315T090000`,
    OWN_LINES,
  ),
  vevent('a', `SUMMARY:Review|RECURRENCE-ID;${Z}:20270322T090000|DTSTART;${Z}:20270323T140000|DURATION:PT1H`),
);
const instance = (key: string, scope: Target['scope'] = 'this', text = WEEKLY) => ({
  text,
  instance: `2027${key}`,
  scope,
});

test('a new series keeps its hour when the clocks change, and carries its zone', () => {
  const created = createEvent(
    { title: 'Run', start: at('03-22T07:00'), repeat: 'RRULE:FREQ=WEEKLY;UNTIL=20270329' },
    editor,
  );
  expect(agenda(created)).toEqual(['03-22 07:00–08:00 Run', '03-29 07:00–08:00 Run']);
  expect(created.text).toMatch(/BEGIN:VTIMEZONE\r\nTZID:Europe\/Berlin.*BEGIN:VEVENT.*UNTIL=20270329T215959Z/s);
  const second = createEvent({ title: 'Late', start: at('10-31T02:30+01:00') }, editor);
  const across = createEvent({ title: 'Late', start: at('10-31T02:30') }, editor);
  expect(agenda(across)).toEqual(['10-31 02:30–02:30 (1h, as the clocks change) Late']);
  expect(second.after?.fromMs).toBe(Date.parse('2027-10-31T01:30Z'));
});

test.each([
  [{ end: at('03-01T08:00') }, 'before the start'],
  [{ end: at('03-02') }, 'both as dates'],
  [{ repeat: 'FREQ=SECONDLY' }, 'daily, weekly'],
  [{ repeat: 'FREQ=DAILY\nATTENDEE:mailto:x' }, 'daily, weekly'],
  [{ repeat: 'FREQ=WEEKLY;BYDAY=TU' }, 'misses the start'],
  [{ repeat: 'FREQ=WEEKLY;UNTIL=20260101' }, 'ends before'],
])('%o is refused', (fields, why) => {
  expect(() => createEvent({ title: 'x', start: at('03-01T09:00'), ...fields }, editor)).toThrow(why);
});

test('text stays text', () => {
  const notes = 'a;b,c\\n\rATTENDEE:mailto:eve@example.org\u2028END:VEVENT';
  const { text, after, recipients } = createEvent({ title: '🎂'.repeat(60), notes, start: at('03-01') }, editor);
  expect(text).not.toMatch(/^ATTENDEE/m);
  expect([after?.notes, after?.title, recipients]).toEqual([notes.replace(/[\r\u2028]/g, '\n'), '🎂'.repeat(60), []]);
});

test('one instance moves alone, keeps its id and its alarm, and can move again', () => {
  const moved = updateEvent(instance('0329T070000'), { start: at('03-30T11:00') }, editor);
  const again = updateEvent(
    instance('0329T070000', 'this', moved.text),
    { end: at('03-30T13:00'), title: 'Long' },
    editor,
  );
  expect(agenda(again)).toEqual([
    '03-08 09:00–10:00 Team',
    '03-23 14:00–15:00 Review',
    '03-30 11:00–13:00 Long',
    '04-05 09:00–10:00 Team',
  ]);
  for (const line of OWN_LINES.split('|')) expect(again.text?.split(`${line}\r\n`)).toHaveLength(3);
});

test('a series at a new hour keeps its exceptions and its last instance', () => {
  const later = updateEvent(instance('0329T070000', 'all'), { start: at('03-29T10:30'), title: 'Crew' }, editor);
  expect(agenda(later)).toEqual([
    '03-08 10:30–11:30 Crew',
    '03-23 14:00–15:00 Review',
    '03-29 10:30–11:30 Crew',
    '04-05 10:30–11:30 Crew',
  ]);
  expect(() => updateEvent(instance('0329T070000', 'all'), { start: at('03-30T09:00') }, editor)).toThrow(
    'not other days',
  );
});

test('a new rule takes along the changed instances that it drops, and no other', () => {
  const days = (repeat: string) =>
    agenda(updateEvent(instance('0308T080000', 'all'), { repeat }, editor)).map((line) => line.slice(0, 5));
  expect(days('FREQ=WEEKLY;COUNT=2')).toEqual(['03-08']);
  expect(days('FREQ=WEEKLY;INTERVAL=2;COUNT=2')).toEqual(['03-08', '03-23']);
  expect(() => days('')).toThrow('To end a series');
});

test('deleting takes one instance, the rest or all, and never more', () => {
  const days = (target: Target) => agenda(deleteEvent(target, editor)).map((line) => line.slice(0, 5));
  expect(days(instance('0322T080000'))).toEqual(['03-08', '03-29', '04-05']);
  expect(days(instance('0308T080000'))).toEqual(['03-23', '03-29', '04-05']);
  expect(days(instance('0322T080000', 'following'))).toEqual(['03-08']);
  expect(deleteEvent(instance('0308T080000', 'following'), editor).text).toBeUndefined();
  expect(() => days(instance('0315T080000'))).toThrow('no longer there');
  expect(() => days({ text: WEEKLY, scope: 'this' })).toThrow('whole series');
  const counted = vcalendar(
    vevent('b', 'DTSTART;VALUE=DATE:20270301|RRULE:FREQ=DAILY;COUNT=3|RDATE;VALUE=DATE:20270310,20270311'),
  );
  expect(days(instance('0311', 'following', counted))).toEqual(['03-01', '03-02', '03-03', '03-10']);
  expect(days(instance('0303', 'following', counted))).toEqual(['03-01', '03-02']);
  expect(days(instance('0302', 'this', counted))).toEqual(['03-01', '03-03', '03-10', '03-11']);
});

test('everyone whom a server may tell is named: who comes, who leaves, the organizer, and whom an alarm mails', () => {
  const people =
    'ORGANIZER:mailto:bob@example.org|ATTENDEE:mailto:ann@example.org|ATTENDEE;EMAIL=cy@example.org:/1/principal';
  const alarm = 'BEGIN:VALARM|ACTION:EMAIL|ATTENDEE:mailto:eve@example.org|END:VALARM';
  const target = { text: vcalendar(vevent('a', 'DTSTART:20270301T090000Z', people, alarm)), scope: 'this' } as const;
  const { recipients, after } = updateEvent(
    target,
    { invite: ['di@example.org'], uninvite: ['cy@example.org'] },
    editor,
  );
  expect(recipients.map((each) => each.split('@')[0])).toEqual(['bob', 'cy', 'eve', 'di']);
  expect(after?.attendees).toEqual(['ann@example.org', 'di@example.org']);
  expect(deleteEvent(target, editor).recipients).toHaveLength(3);
});

test("an answer changes only the owner's own status, and is refused where there is nothing to answer", () => {
  const invitation = (organizer: string) => ({
    text: vcalendar(
      vevent(
        'a',
        `SUMMARY:Tea|DTSTART:20270308T090000Z|SEQUENCE:2|${organizer}`,
        'ATTENDEE;PARTSTAT=NEEDS-ACTION:mailto:cy@example.org',
        'ATTENDEE;RSVP=TRUE;EMAIL=ann@example.org:/1/principal/',
        OWN_LINES,
      ),
    ),
    scope: 'this' as const,
  });
  const target = invitation('ORGANIZER:mailto:bob@example.org');
  const { text = '', ...edited } = answerEvent(target, 'declined', editor);
  expect(edited).toMatchObject({ recipients: ['bob@example.org'], undelivered: false });
  const linesOf = (file: string) => new Set(file.split('\r\n').filter((line) => !/^(DTSTAMP|LAST-MOD)/.test(line)));
  expect([...linesOf(text).symmetricDifference(linesOf(target.text))]).toEqual([
    'ATTENDEE;EMAIL=ann@example.org;PARTSTAT=DECLINED:/1/principal/',
    'ATTENDEE;RSVP=TRUE;EMAIL=ann@example.org:/1/principal/',
  ]);
  expect(() => answerEvent({ ...target, text }, 'declined', editor)).toThrow('already');
  const byApp = invitation('ORGANIZER;SCHEDULE-AGENT=CLIENT:mailto:bob@example.org');
  expect(answerEvent(byApp, 'accepted', editor).undelivered).toBe(true);
  expect(() => answerEvent(invitation('ORGANIZER:mailto:ann@example.org'), 'accepted', editor)).toThrow(
    'no invitation to this account (ann@example.org)',
  );
});
