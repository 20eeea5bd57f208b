// Wall times and instants. A wall time is what a clock shows, counted as if it were UTC, so the process's zone never counts.
import { DAY_MS } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { zoneOffsetMs } from '../../hub/runtime/time.ts';

/** How far a zone's clocks are ahead of UTC at an instant. */
export type Zone = (timeMs: number) => number;

export const UTC: Zone = () => 0;

/** A whole day by its midnight as a wall time, or else an instant. */
export interface When {
  ms: number;
  wholeDay: boolean;
}

/** From an instant up to another, which is not part of it. */
export interface Range {
  fromMs: number;
  toMs: number;
}

export const dayOf = (wallMs: number): number => Math.floor(wallMs / DAY_MS) * DAY_MS;
export const wallOf = (timeMs: number, zone: Zone): number => timeMs + zone(timeMs);

export function namedZone(name: string): Zone {
  const atMidnight = new Map<number, number>();
  const on = (dayMs: number): number => {
    const offsetMs = atMidnight.get(dayMs) ?? zoneOffsetMs(dayMs, name);
    atMidnight.set(dayMs, offsetMs);
    return offsetMs;
  };
  return (timeMs) => {
    const dayMs = dayOf(timeMs);
    return on(dayMs) === on(dayMs + DAY_MS) ? on(dayMs) : zoneOffsetMs(timeMs, name);
  };
}

/** As RFC 5545 has it: a time that comes twice is the first, and a skipped one keeps the offset from before the change. */
export function instantOf(wallMs: number, zone: Zone): number {
  const [before, after] = [wallMs - zone(wallMs - DAY_MS), wallMs - zone(wallMs + DAY_MS)];
  return wallOf(before, zone) !== wallMs && wallOf(after, zone) === wallMs ? after : before;
}

/** `20270301T090000`, or `20270301` for a whole day. */
export function compact(wallMs: number, wholeDay = false): string {
  return new Date(wallMs)
    .toISOString()
    .slice(0, wholeDay ? 10 : 19)
    .replace(/[-:]/g, '');
}

const ISO = /^(\d{4})-?(\d\d)-?(\d\d)(?:[T ](\d\d):?(\d\d)(?::?(\d\d)(?:\.\d+)?)?\s?(Z|[+-]\d\d(?::?\d\d)?)?)?$/i;

/** Reads ISO 8601, with or without its hyphens and colons. */
export function parseTime(written: string): { wallMs: number; wholeDay: boolean; offsetMs?: number } | undefined {
  const [, year, month, day, hour, minute = '00', second = '00', offset] = ISO.exec(written.trim()) ?? [];
  const date = `${year}-${month}-${day}`;
  const wallMs = Date.parse(`${date}T${hour ?? '00'}:${minute}:${second}Z`);
  // Date.parse takes 30 February for a day in March.
  if (Number.isNaN(wallMs) || !new Date(date).toISOString().startsWith(date)) return undefined;
  return { wallMs, wholeDay: hour === undefined, offsetMs: offset === undefined ? undefined : parseOffset(offset) };
}

/** `+0100`, `-05:30` or `Z`, in milliseconds. */
export function parseOffset(written: string): number {
  const [, sign = '+', hours = '0', minutes = '0'] = /([+-])(\d\d):?(\d\d)?/.exec(written) ?? [];
  return Number(`${sign}60000`) * (Number(hours) * 60 + Number(minutes));
}

/** A tool's argument. A time without an offset is in `zone`. */
export function readWhen(name: string, written: string, zone: Zone): When {
  const time = parseTime(written);
  if (!time) throw new Refusal(`${name} is no date or time. Write it like 2027-03-01 or 2027-03-01T09:30.`);
  const { wallMs, wholeDay, offsetMs } = time;
  if (wholeDay) return { ms: wallMs, wholeDay };
  return { ms: offsetMs === undefined ? instantOf(wallMs, zone) : wallMs - offsetMs, wholeDay };
}
