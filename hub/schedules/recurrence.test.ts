import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { DAY_MS, MINUTE_MS } from '../runtime/clock.ts';
import { Refusal } from '../runtime/errors.ts';
import { isoInZone } from '../runtime/time.ts';
import { nextRun, planTiming, type Timing } from './recurrence.ts';
import { timingInWords } from './words.ts';

const timeZone = 'Europe/Berlin';
const NOW = Date.parse('2027-02-01T12:00:00+01:00');

function runs(type: Timing['type'], value: string, count: number, fromMs = NOW) {
  const timing = planTiming({ type, value, timeZone }, fromMs);
  const times = [timing.nextRunAt];
  while (times.length < count) times.push(nextRun(timing, times.at(-1)!, times.at(-1)! + 5)!);
  return times.map((time) => isoInZone(time, timeZone).slice(5).replace(':00+', '+'));
}

test.for([
  ['once', '2027-03-01 09:00', '03-01T09:00+01:00'],
  ['once', '2027-7-1T9:00:00.000', '07-01T09:00+02:00'],
  ['once', '2027-03-01 9:00 pm', '03-01T21:00+01:00'],
  ['once', '2027-03-01T09:00Z', '03-01T10:00+01:00'],
  ['once', '2027-03-01T09:00:00-0530', '03-01T15:30+01:00'],
  ['once', 'in 90m', '02-01T13:30+01:00'],
  ['interval', '90m', '02-01T13:30+01:00'],
  ['interval', 'every hour', '02-01T13:00+01:00'],
  ['interval', '3600000', '02-01T13:00+01:00'],
  ['once', '2027-03-01 9pm', '03-01T21:00+01:00'],
  ['interval', '30M', '02-01T12:30+01:00'],
  ['interval', '86400000', '02-02T12:00+01:00'],
  ['cron', '0 0 9 ? * TUE', '02-02T09:00+01:00'],
  ['cron', '0 9 */1 * 3', '02-03T09:00+01:00'],
  ['cron', '5/15 * * * *', '02-01T12:05+01:00'],
  ['cron', '@daily', '02-02T00:00+01:00'],
  ['cron', ' 0  9 * * SAT ', '02-06T09:00+01:00'],
] as const)('%s "%s" first runs at %s', ([type, value, first]) => expect(runs(type, value, 1)).toEqual([first]));

test.for([
  ['once', '2027-01-01 09:00', 'is in the past'],
  ['once', '2027-02-30 09:00', 'not a date and time'],
  ['once', '01/02/2027 09:00', 'not a date and time'],
  ['interval', '30s', 'once a minute'],
  ['interval', '90', 'ambiguous'],
  ['cron', '*/5 * * * * *', 'once a minute'],
  ['once', '2027-03-01 9', 'not a date and time'],
  ['once', 'in 6M', 'minutes or months'],
  ['interval', '1M', 'minutes or months'],
  ['interval', '86400', 'write 1d'],
  ['cron', '0 9 * * ? *', 'Write five fields'],
  ['cron', '0 9 ? * 2 *', 'Write five fields'],
  ['cron', '0 0 30 2 *', 'never fires'],
  ['cron', 'mornings', 'not a cron expression'],
] as const)('%s "%s" is refused: %s', ([type, value, cause]) => expect(() => runs(type, value, 1)).toThrow(cause));

test('a range goes on past midnight and past the weekend', () => {
  expect(runs('cron', '0 23-1 * * *', 4).map((time) => time.slice(3, 8))).toEqual(['01T23', '02T00', '02T01', '02T23']);
  for (const days of ['FRI-MON', '5-1'])
    expect(runs('cron', `0 9 * * ${days}`, 5).map((time) => time.slice(3, 5))).toEqual(['05', '06', '07', '08', '12']);
});

test.for([
  ['*/15 * * * *', 'Every 15 minutes'],
  ['*/45 * * * *', 'At 0 and 45 minutes past the hour'],
  ['0 */10 * * *', 'At 00:00, 10:00 and 20:00'],
])('"%s" is told as it runs: %s', async ([value = '', words]) =>
  expect(await timingInWords({ type: 'cron', value, timeZone })).toBe(words),
);

test('an unknown zone is named', () => {
  expect(() => planTiming({ type: 'cron', value: '@daily', timeZone: 'Mars/Base' }, NOW)).toThrow(
    '"Mars/Base" is not a time zone',
  );
});

test('02:30 daily runs once a day across both changes of the clocks', () => {
  expect(runs('cron', '30 2 * * *', 3, Date.parse('2027-03-27T00:00Z'))).toEqual([
    '03-27T02:30+01:00',
    '03-28T03:30+02:00',
    '03-29T02:30+02:00',
  ]);
  expect(runs('cron', '30 2 * * *', 3, Date.parse('2027-10-30T00:00Z'))).toEqual([
    '10-30T02:30+02:00',
    '10-31T02:30+02:00',
    '11-01T02:30+01:00',
  ]);
});

test('an hourly cron runs in the hour that is repeated too', () => {
  expect(runs('cron', '0 * * * *', 3, Date.parse('2027-10-30T23:30Z'))).toEqual([
    '10-31T02:00+02:00',
    '10-31T02:00+01:00',
    '10-31T03:00+01:00',
  ]);
});

const SEEDED = { seed: 1, numRuns: 100 };
const zone = fc.constantFrom('UTC', timeZone, 'America/St_Johns', 'America/Santiago', 'Australia/Lord_Howe');
const minuteOfYear = fc.integer({ min: 1, max: 365 * 24 * 60 }).map((minutes) => NOW + minutes * MINUTE_MS);

test('a moment reads back from its local time, and exactly from its offset in any other zone', async () => {
  const property = fc.property(minuteOfYear, zone, zone, (momentMs, own, other) => {
    const written = isoInZone(momentMs, own);
    const read = (value: string, inZone: string) =>
      planTiming({ type: 'once', value, timeZone: inZone }, NOW).nextRunAt;
    expect(read(written, other)).toBe(momentMs);
    expect(isoInZone(read(written.slice(0, 16).replace('T', ' '), own), own).slice(0, 16)).toBe(written.slice(0, 16));
  });
  await fc.assert(property, SEEDED);
});

test('a daily cron runs once on each day around a change of the clocks', async () => {
  const changes = fc.constantFrom('03-14', '03-28', '04-04', '09-05', '10-03', '10-31', '11-07');
  const property = fc.property(zone, changes, fc.nat(4), fc.nat(59), (inZone, day, hour, minute) => {
    const fromMs = Date.parse(`2027-${day}T12:00Z`) - 3 * DAY_MS;
    const timing = planTiming({ type: 'cron', value: `${minute} ${hour} * * *`, timeZone: inZone }, fromMs);
    const dateOf = (timeMs: number) => Date.parse(isoInZone(timeMs, inZone).slice(0, 10));
    for (let run = 0, dueMs = timing.nextRunAt; run < 4; run++) {
      const nextMs = nextRun(timing, dueMs, dueMs)!;
      expect(dateOf(nextMs) - dateOf(dueMs)).toBe(DAY_MS);
      dueMs = nextMs;
    }
  });
  await fc.assert(property, SEEDED);
});

test('any value is refused with a reason, or runs in the future and at most once a minute', async () => {
  const field = fc.constantFrom(...'* * * * 0 1 31 60 */7 */0 1-5 5-1 0,30 L 5#3 15W ? MON'.split(' '));
  const piece = fc.constantFrom(...'2027-03-01|2027-02-29|T| |9:00|24:00|pm|Z|+25|in |0|1|59|.5|s|m|d|-'.split('|'));
  const value = fc.oneof(
    fc.array(field, { minLength: 4, maxLength: 7 }).map((fields) => fields.join(' ')),
    fc.string({ unit: piece, maxLength: 4 }),
    fc.stringMatching(/^(in |every )?\d{1,3}(\.5)? ?(ms|s|m|h|d|w)$/),
    fc.string({ unit: 'binary' }),
  );
  const accepted = new Set<string>();
  const property = fc.property(fc.constantFrom('cron', 'interval', 'once'), value, (type, written) => {
    let timing;
    try {
      timing = planTiming({ type, value: written, timeZone }, NOW);
    } catch (error) {
      if (error instanceof Refusal) return;
      throw error;
    }
    accepted.add(type);
    const first = timing.nextRunAt;
    expect(first).toBeGreaterThan(NOW);
    expect((nextRun(timing, first, first) ?? Infinity) - first).toBeGreaterThanOrEqual(MINUTE_MS);
  });
  await fc.assert(property, { ...SEEDED, numRuns: 2000 });
  expect(accepted.size).toBe(3);
});
