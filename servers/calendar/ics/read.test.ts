import { expect, test, vi, onTestFinished } from 'vitest';
import { vcalendar, vevent } from '../../../test/support/ics.ts';
import { View } from '../view.ts';
import { feedText, readEvents } from './read.ts';

const BERLIN = 'DTSTART;TZID=Europe/Berlin';

function read(parts: string[], from = '2027-03-01', to = '2027-04-10', timeZone = 'Europe/Berlin') {
  const range = { fromMs: Date.parse(from), toMs: Date.parse(to) };
  const found = readEvents([{ text: vcalendar(...parts) }], { range, timeZone, addresses: ['ann@example.org'] });
  const events = found.events.toSorted((a, b) => a.fromMs - b.fromMs);
  const times = events.map((event) => new View(timeZone).times(event));
  return { ...found, events, times, starts: times.map(({ start }) => start.replace(/^2027-|:00(?=[+-])/g, '')) };
}
const one = (lines: string, ...rest: [string?, string?, string?]) => read([vevent('a', lines)], ...rest);

test.each(['UTC', 'Pacific/Kiritimati', 'America/Los_Angeles'])(
  'in a process that runs in %s, times are the same',
  (zone) => {
    vi.stubEnv('TZ', zone);
    onTestFinished(() => void vi.unstubAllEnvs());
    // New York's clocks change two weeks before Berlin's.
    expect(
      one('DTSTART;TZID=America/New_York:20200106T090000|RRULE:FREQ=WEEKLY', '2027-03-07', '2027-04-01').starts,
    ).toEqual(['03-08T15:00+01:00', '03-15T14:00+01:00', '03-22T14:00+01:00', '03-29T15:00+02:00']);
    expect(one('DTSTART:20270327T090000|RRULE:FREQ=DAILY;COUNT=2').starts).toEqual([
      '03-27T09:00+01:00',
      '03-28T09:00+02:00',
    ]);
    expect(one('DTSTART:20270327T090000Z|RRULE:FREQ=DAILY;COUNT=2').starts).toEqual([
      '03-27T10:00+01:00',
      '03-28T11:00+02:00',
    ]);
    expect(one('DTSTART;VALUE=DATE:19800328|RRULE:FREQ=YEARLY').times).toEqual([
      { start: '2027-03-28', end: '2027-03-29' },
    ]);
  },
);

test('a time that the clocks skip moves on, and one that comes twice is the first', () => {
  const nightly = `${BERLIN}:20270101T023000|RRULE:FREQ=DAILY`;
  expect(one(nightly, '2027-03-28', '2027-03-29').starts).toEqual(['03-28T03:30+02:00']);
  expect(one(nightly, '2027-10-31', '2027-11-01').starts).toEqual(['10-31T02:30+02:00']);
  expect(one(`${BERLIN}:20270327T120000|DURATION:P1D`).times[0]?.end).toBe('2027-03-28T12:00:00+02:00');
  expect(one(`${BERLIN}:20270327T120000|DURATION:PT24H`).times[0]?.end).toBe('2027-03-28T13:00:00+02:00');
});

test('a whole day belongs to its date in every zone, also where midnight is skipped', () => {
  const day = 'DTSTART;VALUE=DATE:20270302|DTEND;VALUE=DATE:20270303';
  expect(one(day, '2027-03-01T08:00Z', '2027-03-02T08:00Z', 'America/Los_Angeles').events).toEqual([]);
  expect(one(day, '2027-03-02T11:00Z', '2027-03-03T11:00Z', 'Pacific/Auckland').events).toEqual([]);
  expect(one('DTSTART:20270314', undefined, undefined, 'America/Havana').times).toEqual([
    { start: '2027-03-14', end: '2027-03-15' },
  ]);
  const trip = one('DTSTART;VALUE=DATE:20260220|DURATION:P2W|RRULE:FREQ=YEARLY', '2027-03-04', '2027-03-05');
  expect(trip.times).toEqual([{ start: '2027-02-20', end: '2027-03-06' }]);
});

const OWN_ZONE = `BEGIN:VTIMEZONE|TZID:Customized Time Zone|BEGIN:STANDARD|DTSTART:16010101T020000|TZOFFSETFROM:-0400|TZOFFSETTO:-0500|RRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH=11|END:STANDARD|BEGIN:DAYLIGHT|DTSTART:16010101T020000|TZOFFSETFROM:-0500|TZOFFSETTO:-0400|RRULE:FREQ=YEARLY;BYDAY=2SU;BYMONTH=3|END:DAYLIGHT|END:VTIMEZONE`;

test.each([
  'Eastern Standard Time',
  '"(UTC-05:00) Eastern Time (US & Canada)"',
  '"(GMT-05:00) Detroit, Toronto"',
  '/mozilla.org/20050126_1/America/New_York',
  'US/Eastern',
  'Customized Time Zone',
])('the zone %s is understood', (tzid) => {
  const { starts, doubts } = read([
    vevent('a', `DTSTART;TZID=${tzid}:20270313T090000|RRULE:FREQ=DAILY;COUNT=2`),
    OWN_ZONE,
  ]);
  expect([starts, doubts]).toEqual([['03-13T15:00+01:00', '03-14T14:00+01:00'], []]);
});

test('a zone that nobody knows is said to be guessed', () => {
  expect(one('SUMMARY:Call|DTSTART;TZID=CST:20270302T090000')).toMatchObject({
    starts: ['03-02T09:00+01:00'],
    doubts: [{ title: 'Call', why: expect.stringContaining('unknown time zone') }],
  });
});

test('exceptions hold for their own series, in whatever form they are written', () => {
  const daily = `${BERLIN}:20270301T090000|DURATION:PT1H|RRULE:FREQ=DAILY;COUNT=9`;
  const { starts } = read(
    [
      vevent('a', `RECURRENCE-ID:20270305T080000Z|${BERLIN}:20270601T090000`),
      vevent('a', daily, 'EXDATE;TZID=W. Europe Standard Time:20270301T090000,20270302T090000|EXDATE:20270303T080000Z'),
      vevent('a', `RECURRENCE-ID;VALUE=DATE:20270304|${BERLIN}:20270304T090000|STATUS:CANCELLED`),
      vevent('a', `RECURRENCE-ID:20270309T090000|${BERLIN}:20270306T170000`),
      vevent('b', `${BERLIN}:20270305T090000|RRULE:FREQ=DAILY|EXDATE;VALUE=DATE:20270306`),
      vevent('c', `RECURRENCE-ID:20270302T100000Z|DTSTART:20270302T100000Z`),
    ],
    '2027-03-01',
    '2027-03-07',
  );
  expect(starts).toEqual(['03-02T11:00+01:00', '03-05T09:00+01:00', '03-06T09:00+01:00', '03-06T17:00+01:00']);
});

test.each([
  ['shortened', `${BERLIN}:20270301T090000|RRULE:FREQ=WEEKLY;COUNT=1`, ['03-01T09:00+01:00']],
  ['moved', `${BERLIN}:20270301T100000|RRULE:FREQ=WEEKLY;COUNT=2`, ['03-01T10:00+01:00', '03-08T10:00+01:00']],
  ['cancelled', `${BERLIN}:20270301T090000|RRULE:FREQ=WEEKLY;COUNT=2|STATUS:CANCELLED`, []],
])('an override that is older than its %s series is left out, and named', (_, master, starts) => {
  const withOverride = (revision: number) =>
    read([
      vevent('a', master, 'SUMMARY:Team|SEQUENCE:2'),
      vevent('a', `RECURRENCE-ID:20270308T080000Z|${BERLIN}:20270309T140000|SEQUENCE:${revision}`),
    ]);
  expect(withOverride(1)).toMatchObject({
    starts,
    doubts: [{ title: 'Team', why: expect.stringContaining('on 2027-03-09 is left over') }],
  });
  expect(withOverride(2)).toMatchObject({ starts: [...starts, '03-09T14:00+01:00'], doubts: [] });
});

test.each(['090000', '000000'])('an older override of an instance that is still there, named as %s, holds', (time) => {
  const found = read([
    vevent('a', `${BERLIN}:20270301T090000|RRULE:FREQ=WEEKLY;COUNT=2|SEQUENCE:2`),
    vevent('a', `RECURRENCE-ID;TZID=Europe/Berlin:20270308T${time}|${BERLIN}:20270309T140000`),
  ]);
  expect(found).toMatchObject({ starts: ['03-01T09:00+01:00', '03-09T14:00+01:00'], doubts: [] });
});

test('added dates, and a change to all later instances', () => {
  const { events, times } = read([
    vevent(
      'a',
      `SUMMARY:Old|${BERLIN}:20270315T090000|DURATION:PT1H|RRULE:FREQ=WEEKLY;COUNT=3|RDATE;VALUE=PERIOD:20270302T120000Z/PT3H`,
    ),
    vevent(
      'a',
      `SUMMARY:New|RECURRENCE-ID;RANGE=THISANDFUTURE:20270322T080000Z|${BERLIN}:20270323T100000|DURATION:PT2H`,
    ),
  ]);
  expect(
    times.map(({ start, end }, index) => `${events[index]?.title} ${start.slice(5, 16)} ${end.slice(11, 16)}`),
  ).toEqual(['Old 03-02T13:00 16:00', 'Old 03-15T09:00 10:00', 'New 03-23T10:00 12:00', 'New 03-30T10:00 12:00']);
});

test.each([
  [`${BERLIN}:20270301T090000`, '20270303T080000Z', 3],
  [`${BERLIN}:20270301T090000`, '20270303T075959Z', 2],
  [`${BERLIN}:20270301T233000`, '20270303', 3],
  ['DTSTART;VALUE=DATE:20270301', '20270303', 3],
  ['DTSTART;VALUE=DATE:20270301', '20270302T230000Z', 3],
  ['DTSTART;VALUE=DATE:20270301', '20270302T235959Z', 2],
])('daily from %s until %s is %i times', (start, until, count) => {
  expect(one(`${start}|RRULE:FREQ=DAILY;UNTIL=${until};`).events).toHaveLength(count);
});

test('an invitation has its answer, and a declined or transparent event leaves the time free', () => {
  const invited = (state: string) =>
    `ORGANIZER:mailto:bob@example.org|ATTENDEE;PARTSTAT=${state}:MAILTO:Ann@example.org`;
  const lines = [invited('NEEDS-ACTION'), invited('DECLINED'), 'TRANSP:TRANSPARENT'];
  const { events } = read(lines.map((each, index) => vevent(`${index}`, 'DTSTART:20270302T090000Z', each)));
  expect(events.map(({ answer, busy }) => [answer, busy])).toEqual([
    ['needs-action', true],
    ['declined', false],
    [undefined, false],
  ]);
});

test('a broken event, or one that repeats every second, is named and costs no other', () => {
  const { events, doubts } = read([
    vevent('a', 'SUMMARY:Flood|DTSTART:19700101T000000Z|RRULE:FREQ=SECONDLY'),
    vevent('r', 'SUMMARY:Rules|DTSTART:19800101', ...[1, 2, 3, 4].map((n) => `RRULE:FREQ=DAILY;COUNT=1900${n}`)),
    vevent('b', 'SUMMARY:Torn|DTSTART:soon'),
    'BEGIN:VEVENT|SUMMARY:Open',
    vevent('c', 'SUMMARY:Good|DTSTART:20270302T090000Z|DESCRIPTION:x\u2028END:VEVENT'),
  ]);
  expect(events.map(({ title }) => title)).toEqual(['Good']);
  expect(doubts.map(({ title, why }) => `${title} ${why}`)).toEqual([
    'Flood repeats too often, and is left out',
    'Rules repeats too often, and is left out',
    'Torn cannot be read, and is left out',
    'Open cannot be read, and is left out',
  ]);
});

test("programs' slips that have one meaning are read, and a broken event of long ago is not reported", () => {
  const { starts, doubts } = read([
    vevent('a', 'DTSTART:20270301|RRULE:FREQ=WEEKLY;COUNT=-1;UNTIL=20270308|RDATE:|EXDATE:'),
    vevent('b', 'DESCRIPTION:One line|and another|DTSTART:20270302|RRULE:'),
    vevent('c', 'DTSTART:20150230'),
    vevent('d', 'DTSTART:20270101|DTEND:20280101'),
  ]);
  expect([starts, doubts]).toEqual([['01-01', '03-01', '03-02', '03-08'], []]);
});

test('of one UID, revisions give the newest, and different events all', () => {
  const on = (uid: string, day: number, more = 'SEQUENCE:0') => vevent(uid, `DTSTART;VALUE=DATE:2027030${day}`, more);
  expect(read([on('a', 2, 'SEQUENCE:2'), on('a', 1), on('b', 3), on('b', 4), on('b', 4)]).starts).toEqual([
    '03-02',
    '03-03',
    '03-04',
  ]);
});

test('a feed may be folded within a character, and one that is cut off or a web page is refused', () => {
  const file = Buffer.from(`\ufeff${vcalendar(vevent('a', 'SUMMARY:Café'))}`);
  const at = file.indexOf('é') + 1;
  expect(feedText(Buffer.concat([file.subarray(0, at), Buffer.from('\r\n '), file.subarray(at)]))).toContain('Café');
  expect(feedText(Buffer.from(String(file).replaceAll('\n', '')))).toContain('\nBEGIN:VEVENT\n');
  expect(() => feedText(file.subarray(0, at))).toThrow('cut off');
  expect(() => feedText(Buffer.from('<html>Log in'))).toThrow('no ICS file');
});
