// When a schedule runs. Values are read as people and models write them, and stored in one canonical form.
import { Cron } from 'croner';
import { plainCron } from './cron-fields.ts';
import type { Schedule } from './schedules.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../runtime/clock.ts';
import { describeError, Refusal } from '../runtime/errors.ts';
import { formatDuration, isoInZone, localTime, parseDuration, zoneOffsetMs } from '../runtime/time.ts';
import { zoneProblem } from '../runtime/zones.ts';

export type Timing = Pick<Schedule, 'type' | 'value' | 'timeZone'>;

const EVERY_HOUR = /^(\S+ \*( \S+){3}|@hourly)$/;
const TOO_OFTEN = 'A schedule cannot recur more often than once a minute. Use 1m or longer.';

/** The timing in its stored form, with its first run. Refuses one that cannot work, and names the cause. */
export function planTiming({ type, value: written, timeZone }: Timing, nowMs: number): Timing & { nextRunAt: number } {
  const problem = zoneProblem(timeZone);
  if (problem) throw new Refusal(problem);
  const text = written.trim().replace(/\s+/g, ' ');
  const value =
    type === 'cron'
      ? readCron(text, nowMs)
      : type === 'interval'
        ? readInterval(text)
        : readMoment(text, timeZone, nowMs);
  const timing = { type, value, timeZone };
  const nextRunAt = nextRun(timing, nowMs, nowMs);
  if (nextRunAt !== undefined) return { ...timing, nextRunAt };
  if (type === 'cron') throw new Refusal(`The cron expression "${text}" never fires. Check its day and month.`);
  throw new Refusal(
    `${localTime(Date.parse(value), timeZone)} is in the past: it is now ${localTime(nowMs, timeZone)}. Give a later time.`,
  );
}

/** The first run after `nowMs`, however many were missed. An interval keeps the rhythm of `lastDueMs`. */
export function nextRun({ type, value, timeZone }: Timing, lastDueMs: number, nowMs: number): number | undefined {
  if (type === 'once') return Date.parse(value) > nowMs ? Date.parse(value) : undefined;
  if (type === 'interval') {
    const everyMs = durationOf(value);
    return lastDueMs + (Math.floor((nowMs - lastDueMs) / everyMs) + 1) * everyMs;
  }
  // The expression is matched against the wall clock, written as if it were UTC. So a time that the clocks pass
  // twice runs once, and one that they skip runs when they have moved on.
  const cron = new Cron(value, { utcOffset: 0 });
  const offsetMs = zoneOffsetMs(nowMs, timeZone);
  for (let wall = cron.nextRun(new Date(nowMs + offsetMs)); wall; wall = cron.nextRun(wall)) {
    const steady = wall.getTime() - offsetMs;
    // What runs in every hour keeps its pace through a change of the clocks.
    if (EVERY_HOUR.test(value) && steady - nowMs <= HOUR_MS) return steady;
    const moment = momentOf(wall.getTime(), timeZone);
    if (moment > nowMs) return moment;
  }
  return undefined;
}

export function describeTiming({ type, value }: Timing): string {
  return type === 'once'
    ? 'once'
    : type === 'interval'
      ? `every ${formatDuration(durationOf(value))}`
      : `cron ${value}`;
}

/** When the zone's clocks show this time: the first time if they show it twice, and after the gap if they skip it. */
function momentOf(wallMs: number, timeZone: string): number {
  const early = wallMs - zoneOffsetMs(wallMs - DAY_MS, timeZone);
  const late = wallMs - zoneOffsetMs(wallMs + DAY_MS, timeZone);
  const shows = (moment: number): boolean => moment + zoneOffsetMs(moment, timeZone) === wallMs;
  return early === late || shows(early) || !shows(late) ? early : late;
}

function durationOf(text: string): number {
  const duration = parseDuration(text);
  if ('problem' in duration) throw new Refusal(duration.problem);
  return duration.ms;
}

/** Other programs write months as `M`, and a day as 86400. Read as minutes or milliseconds, these would run far too soon. */
function refuseAmbiguous(duration: string): void {
  const [, months] = /^([1-9]|1[0-2]) ?M$/.exec(duration) ?? [];
  if (months)
    throw new Refusal(
      `"${duration}" can mean minutes or months. Write ${months}m for minutes. For months, give a date or a cron expression.`,
    );
  const days = (Number(duration) * SECOND_MS) / DAY_MS;
  if (days > 0 && Number.isInteger(days) && Number(duration) % MINUTE_MS !== 0)
    throw new Refusal(`"${duration}" has no unit. For that many seconds, write ${days}d.`);
}

function readInterval(text: string): string {
  const value = text.replace(/^every /i, '').replace(/^(?=(minute|hour|day|week)$)/i, '1 ');
  refuseAmbiguous(value);
  if (durationOf(value) < MINUTE_MS) throw new Refusal(TOO_OFTEN);
  return value;
}

function readCron(text: string, nowMs: number): string {
  const value = plainCron(text);
  let runs: Date[];
  try {
    // croner would take a date for a single run.
    if (text.includes(':')) throw new Error('for one time, make it run once');
    // AWS has the year as its sixth field, and `?` for a day. Here those days would be read as hours and months.
    if (/^(\S+ \S+ \? \S+ \S+|(\S+ ){4}\?) \S+$/.test(text)) throw new Error('the first of six fields is the second');
    runs = new Cron(value, { utcOffset: 0 }).nextRuns(3, new Date(nowMs));
  } catch (error) {
    throw new Refusal(
      `"${text}" is not a cron expression (${describeError(error)}). Write five fields, as in "0 9 * * 1-5", or @daily.`,
    );
  }
  if (runs.some((run, index) => index > 0 && run.getTime() - (runs[index - 1]?.getTime() ?? 0) < MINUTE_MS))
    throw new Refusal(TOO_OFTEN);
  return value;
}

const MOMENT =
  /^(\d{4})-(\d\d?)-(\d\d?)[T ](\d\d?)(?::(\d\d)|(?= ?[ap]m))(?::(\d\d)(?:\.(\d{1,3})\d*)?)? ?(am|pm)? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?$/i;

/** A time as people write one, as an ISO time. */
export function readMoment(text: string, timeZone: string, nowMs: number): string {
  const length = text.replace(/^(in |\+)/i, '');
  const delay = parseDuration(length);
  if ('ms' in delay && !/^\d+$/.test(text)) {
    refuseAmbiguous(length);
    return new Date(nowMs + delay.ms).toISOString();
  }
  const [, year, month = '', day = '', hour, minute = '00', second = '00', ms = '0', half, offset] =
    MOMENT.exec(text) ?? [];
  const hours = half && Number(hour) <= 12 ? (Number(hour) % 12) + (/pm/i.test(half) ? 12 : 0) : Number(hour);
  const wall = `${year}-${month.padStart(2, '0')}-${day.padStart(2, '0')}T${String(hours).padStart(2, '0')}:${minute}:${second}`;
  const wallMs = Date.parse(`${wall}.${ms.padEnd(3, '0')}Z`);
  const zone = offset
    ?.replace(/^(Z|UTC)$/i, '+00:00')
    .replace(/^([+-]\d\d):?(\d\d)?$/, (_, h: string, m = '00') => `${h}:${m}`);
  // Date.parse moves 30 February on into March, so the result is compared with what was written.
  if (Number.isNaN(wallMs) || !isoInZone(wallMs, 'UTC').startsWith(wall) || (zone && zoneProblem(zone))) {
    throw new Refusal(
      `"${text}" is not a date and time. Write it like 2027-03-01 09:00 (local time), or as a delay such as 90m.`,
    );
  }
  return new Date(momentOf(wallMs, zone ?? timeZone)).toISOString();
}
