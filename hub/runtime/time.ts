// Durations and local times, as people write and read them.
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from './clock.ts';

const UNITS: [names: RegExp, ms: number][] = [
  [/^(ms|milliseconds?)$/, 1],
  [/^(s|secs?|seconds?)$/, SECOND_MS],
  [/^(m|mins?|minutes?)$/, MINUTE_MS],
  [/^(h|hrs?|hours?)$/, HOUR_MS],
  [/^(d|days?)$/, DAY_MS],
  [/^(w|weeks?)$/, 7 * DAY_MS],
];
const WEEKDAYS = ['Sunday', 'Monday', 'Tuesday', 'Wednesday', 'Thursday', 'Friday', 'Saturday'];
const MAX_DURATION_MS = 36_500 * DAY_MS;

export type Duration = { ms: number } | { problem: string };

/** Reads `45s`, `1m30s`, `2 hours`, or milliseconds from 1000 up. */
export function parseDuration(written: string): Duration {
  const text = written.trim().toLowerCase();
  if (/^\d+$/.test(text)) {
    return Number(text) < SECOND_MS
      ? { problem: `"${text}" is ambiguous. Add a unit, as in ${text}s or ${text}m.` }
      : bounded(Number(text));
  }
  const unreadable = { problem: `"${written}" is not a duration. Write it like 45s, 1m30s or 2h.` };
  let ms = 0;
  let read = 0;
  for (const [whole, amount, unit = ''] of text.matchAll(/(\d+(?:\.\d+)?)\s*([a-z]+)\s*/gy)) {
    const unitMs = UNITS.find(([names]) => names.test(unit))?.[1];
    if (unitMs === undefined) return unreadable;
    ms += Number(amount) * unitMs;
    read += whole.length;
  }
  return read > 0 && read === text.length ? bounded(Math.round(ms)) : unreadable;
}

function bounded(ms: number): Duration {
  return ms > 0 && ms <= MAX_DURATION_MS ? { ms } : { problem: 'A duration must be above zero and under 100 years.' };
}

/** The two largest units of a duration, as in `1h 30m`. */
export function formatDuration(ms: number): string {
  const amounts = {
    d: Math.floor(ms / DAY_MS),
    h: Math.floor((ms % DAY_MS) / HOUR_MS),
    m: Math.floor((ms % HOUR_MS) / MINUTE_MS),
    s: Math.floor((ms % MINUTE_MS) / SECOND_MS),
  };
  const parts = Object.entries(amounts).flatMap(([unit, amount]) => (amount > 0 ? [`${amount}${unit}`] : []));
  return parts.slice(0, 2).join(' ') || `${Math.round(ms)}ms`;
}

/** Making a format takes far longer than using it, and nearly every call is for one zone. */
let last: { timeZone: string; format: Intl.DateTimeFormat } | undefined;

/** How far the zone's clocks are ahead of UTC at that moment. */
export function zoneOffsetMs(timeMs: number, timeZone: string): number {
  if (last?.timeZone !== timeZone)
    last = { timeZone, format: new Intl.DateTimeFormat('en', { timeZone, timeZoneName: 'longOffset' }) };
  const name = Number.isNaN(new Date(timeMs).getTime()) ? '' : last.format.format(timeMs);
  const [, sign = '+', hours = '0', minutes = '0'] = /GMT([+-])(\d\d):(\d\d)/.exec(name) ?? [];
  return Number(`${sign}1`) * (Number(hours) * HOUR_MS + Number(minutes) * MINUTE_MS);
}

/** `2027-03-01T09:00:00+09:00` */
export function isoInZone(timeMs: number, timeZone: string): string {
  return isoAtOffset(timeMs, zoneOffsetMs(timeMs, timeZone));
}

export function isoAtOffset(timeMs: number, offsetMs: number): string {
  const offset = new Date(Math.abs(offsetMs)).toISOString().slice(11, 16);
  return `${new Date(timeMs + offsetMs).toISOString().slice(0, 19)}${offsetMs < 0 ? '-' : '+'}${offset}`;
}

/** `Monday 2027-03-01 09:00 (Asia/Tokyo)` */
export function localTime(timeMs: number, timeZone: string): string {
  const wall = isoInZone(timeMs, timeZone).slice(0, 16);
  return `${WEEKDAYS[new Date(`${wall}Z`).getUTCDay()]} ${wall.replace('T', ' ')} (${timeZone})`;
}

/** `2027-03-01` */
export function localDay(timeMs: number, timeZone: string): string {
  return isoInZone(timeMs, timeZone).slice(0, 10);
}
