// The VEVENTs that share a UID, and when they occur. An event that does not repeat is a series of one.
import ICAL from 'ical.js';
import { DAY_MS, HOUR_MS, SECOND_MS } from '../../../hub/runtime/clock.ts';
import { dayOf, instantOf, parseTime, UTC, wallOf, type Range, type Zone } from '../times.ts';
import { parameterOf, textOf, type Component, type Property } from './properties.ts';
import { follow, partOf, TooOften } from './rule.ts';

/** Further than any zone is from UTC. */
const MARGIN_MS = DAY_MS;
const MOST_AN_HOUR = 4;
/** RFC 5545 wants one, and each may take all its steps. */
const MOST_RULES = 3;

/** A date or a time as a file has it. */
export interface Moment {
  wallMs: number;
  wholeDay: boolean;
  zone: Zone;
  tzid?: string;
}

export interface Occurrence extends Range {
  /** The VEVENT that gives it its title and the rest. */
  source: Component;
  start: Moment;
  /** Its first start in a series: an instant, or a whole day's wall time. */
  key?: number;
}

export const timeOf = ({ wallMs, zone }: Moment): number => instantOf(wallMs, zone);
export const isOnward = (override: Component): boolean =>
  override.getAllProperties('recurrence-id').some((id) => parameterOf(id, 'range')?.toUpperCase() === 'THISANDFUTURE');
export const isCancelled = (event: Component): boolean => textOf(event, 'status')?.toUpperCase() === 'CANCELLED';
const revisionOf = (event: Component): number => Number(textOf(event, 'sequence')) || 0;

export class Series {
  /** Missing where somebody was invited to single instances only. */
  readonly master?: Component;
  readonly overrides = new Map<number, Component>();
  /** Whether a time named a zone that nobody knows, and was read in the hub's. */
  zoneIsGuessed = false;
  readonly #home: Zone;
  readonly #find: (tzid: string) => Zone | undefined;
  readonly #first?: Moment;
  /** The wall times that the overrides name. */
  readonly #named: number[];
  #given?: Map<number, Moment>;

  constructor(events: Component[], home: Zone, find: (tzid: string) => Zone | undefined) {
    this.#home = home;
    this.#find = find;
    const oldestFirst = events.toSorted((a, b) => revisionOf(a) - revisionOf(b));
    this.master = oldestFirst.findLast((event) => !event.hasProperty('recurrence-id'));
    this.#first = this.master && this.startOf(this.master);
    this.#named = events.flatMap((event) => this.moments(event, 'recurrence-id')).map(({ wallMs }) => wallMs);
    for (const event of oldestFirst) {
      const [id] = this.moments(event, 'recurrence-id');
      if (id) this.overrides.set(this.#overridden(id), event);
    }
  }

  get repeats(): boolean {
    return this.overrides.size > 0 || ['rrule', 'rdate'].some((name) => this.master?.hasProperty(name));
  }

  /** Whether the master gives the instance that an override names. The rule is followed once for all of them. */
  has(key: number): boolean {
    this.#given ??= this.#starts([
      Math.min(...this.#named) - 2 * MARGIN_MS,
      Math.max(...this.#named) + 2 * MARGIN_MS,
    ]).starts;
    return this.#given.has(key);
  }

  /** Some programs leave an override behind when they shorten, move or cancel its series. It is then the older of the two. */
  isLeftOver({ source, key }: Occurrence): boolean {
    const { master } = this;
    if (!master || key === undefined || this.overrides.get(key) !== source) return false;
    return revisionOf(source) < revisionOf(master) && (isCancelled(master) || !this.has(key));
  }

  /** Those that overlap the range, cancelled and left-over ones too. */
  within(range: Range, steps?: number): Occurrence[] {
    const overridden = [...this.overrides].map(([key, source]) => this.#own(source, key));
    return [...this.#generated(range, steps), ...overridden].filter(
      ({ fromMs, toMs }) => fromMs < range.toMs && (toMs > range.fromMs || fromMs >= range.fromMs),
    );
  }

  /** One instance, or without a key the event as its master has it. */
  at(key: number | undefined): Occurrence | undefined {
    if (key === undefined) return this.master && this.#own(this.master);
    const source = this.overrides.get(key);
    if (source) return this.#own(source, key);
    return this.#generated({ fromMs: key, toMs: key }).find((each) => each.key === key);
  }

  startOf(event: Component): Moment {
    const [start] = this.moments(event, 'dtstart');
    if (!start) throw new Error('It has no start.');
    return start;
  }

  moments(event: Component, name: string): Moment[] {
    return event.getAllProperties(name).flatMap((each) => each.getValues().map((value) => this.moment(value, each)));
  }

  /** Of a period, its start. */
  moment(value: unknown, property?: Property): Moment {
    const time = parseTime(String(Array.isArray(value) ? value[0] : value).replace(/\/.*/, ''));
    if (!time) throw new Error('It has a time that cannot be read.');
    const { wallMs, wholeDay, offsetMs } = time;
    if (offsetMs !== undefined) return { wallMs: wallMs - offsetMs, wholeDay, zone: UTC };
    const tzid = wholeDay ? undefined : property && parameterOf(property, 'tzid');
    const zone = tzid ? this.#find(tzid) : this.#home;
    if (!zone) this.zoneIsGuessed = true;
    return { wallMs, wholeDay, zone: zone ?? this.#home, tzid };
  }

  /** The instance that an EXDATE, RDATE or RECURRENCE-ID means. Programs write these in other forms than the start. */
  keyOf(moment: Moment): number {
    const first = this.#first ?? moment;
    if (first.wholeDay) return moment.zone === UTC ? this.#dayStartingAt(moment.wallMs) : dayOf(moment.wallMs);
    if (moment.wholeDay) return timeOf({ ...first, wallMs: moment.wallMs + first.wallMs - dayOf(first.wallMs) });
    return timeOf(moment.tzid || moment.zone === UTC ? moment : { ...first, wallMs: moment.wallMs });
  }

  /** The key of the last instance that a rule's UNTIL allows. */
  lastKey(rule: string): number {
    const written = partOf(rule, 'UNTIL');
    if (!written) return Infinity;
    const until = this.moment(written);
    if (until.wholeDay) return this.keyOf({ ...until, wholeDay: false, wallMs: until.wallMs + DAY_MS - SECOND_MS });
    // One second before some zone's midnight.
    if (this.#first?.wholeDay && /59Z$/i.test(written)) return this.#dayStartingAt(until.wallMs + SECOND_MS) - DAY_MS;
    return this.keyOf(until);
  }

  /** A RECURRENCE-ID at a midnight when the series has no instance names that day's. */
  #overridden(id: Moment): number {
    const key = this.keyOf(id);
    if (!this.#first || this.#first.wholeDay || id.zone === UTC || id.wallMs !== dayOf(id.wallMs) || this.has(key))
      return key;
    const thatDay = this.keyOf({ ...id, wholeDay: true });
    return this.has(thatDay) ? thatDay : key;
  }

  /** Where a day is written as the instant of its midnight, in a zone that is not named. */
  #dayStartingAt(timeMs: number): number {
    const wallMs = wallOf(timeMs, this.#home);
    return wallMs === dayOf(wallMs) ? wallMs : dayOf(timeMs + DAY_MS / 2);
  }

  #generated(range: Range, steps?: number): Occurrence[] {
    const [master, first] = [this.master, this.#first];
    if (!master || !first) return [];
    const original = this.#own(master);
    if (!this.repeats) return [original];
    const onward = [...this.overrides].filter(([, source]) => isOnward(source)).toSorted(([a], [b]) => a - b);
    const reachMs = onward.reduce((most, [key, source]) => {
      const { fromMs, toMs } = this.#own(source);
      return Math.max(most, Math.abs(fromMs - key), Math.abs(toMs - key));
    }, 0);
    const fromMs = range.fromMs - (original.toMs - original.fromMs) - reachMs - MARGIN_MS;
    const toMs = range.toMs + reachMs + MARGIN_MS;

    const { starts, periodEnds } = this.#starts([fromMs, toMs], steps);
    for (const key of this.overrides.keys()) starts.delete(key);

    return [...starts].map(([key, start]) => {
      const [since, source] = onward.findLast(([each]) => each < key) ?? [];
      if (since === undefined || !source) {
        const occurrence = this.#placed(master, start, key);
        return { ...occurrence, toMs: periodEnds.get(key) ?? occurrence.toMs };
      }
      const moved = this.startOf(source);
      const laterMs = start.wallMs - (first.wholeDay ? since : wallOf(since, first.zone));
      return this.#placed(source, { ...moved, wallMs: moved.wallMs + laterMs }, key);
    });
  }

  /** By their keys, the starts that the master gives between two wall times, and perhaps others. */
  #starts(
    [fromMs, toMs]: [number, number],
    steps?: number,
  ): { starts: Map<number, Moment>; periodEnds: Map<number, number> } {
    const [master, first] = [this.master, this.#first];
    const [starts, periodEnds] = [new Map<number, Moment>(), new Map<number, number>()];
    if (!master || !first) return { starts, periodEnds };
    starts.set(this.keyOf(first), first);
    const rules = new Set(master.getAllProperties('rrule').map((each) => String(each.getFirstValue())));
    if (rules.size > MOST_RULES) throw new TooOften();
    for (const rule of rules) {
      const lastKey = this.lastKey(rule);
      const wallTimes = follow(rule, first.wallMs, [fromMs, Math.min(toMs, lastKey + MARGIN_MS)], steps);
      if (wallTimes.length > (MOST_AN_HOUR * (toMs - fromMs)) / HOUR_MS) throw new TooOften();
      for (const start of wallTimes.map((wallMs) => ({ ...first, wallMs })))
        if (this.keyOf(start) <= lastKey) starts.set(this.keyOf(start), start);
    }
    for (const added of master.getAllProperties('rdate')) {
      for (const value of added.getValues()) {
        const moment = this.moment(value, added);
        const key = this.keyOf(moment);
        starts.set(key, { ...first, wallMs: first.wholeDay ? key : wallOf(key, first.zone) });
        const [, end] = String(value).split(/[/,]/);
        if (end) periodEnds.set(key, end.includes('P') ? after(moment, end) : timeOf(this.moment(end, added)));
      }
    }
    for (const each of this.moments(master, 'exdate')) starts.delete(this.keyOf(each));
    return { starts, periodEnds };
  }

  #own(source: Component, key?: number): Occurrence {
    return this.#placed(source, this.startOf(source), key);
  }

  /** An occurrence at `start`, as long as its source. */
  #placed(source: Component, start: Moment, key?: number): Occurrence {
    const fromMs = timeOf(start);
    const own = this.startOf(source);
    const [end] = this.moments(source, 'dtend');
    const duration = textOf(source, 'duration');
    let toMs = duration ? after(start, duration) : fromMs;
    if (start.wholeDay) {
      const lengthMs = end ? end.wallMs - own.wallMs : wallOf(toMs, start.zone) - start.wallMs;
      toMs = timeOf({ ...start, wallMs: start.wallMs + Math.max(1, Math.ceil(lengthMs / DAY_MS)) * DAY_MS });
    } else if (end) toMs = fromMs + timeOf(end) - timeOf(own);
    return { source, start, key, fromMs, toMs: Math.max(fromMs, toMs) };
  }
}

/** A duration's days are the calendar's, and its hours the stopwatch's. */
function after(start: Moment, duration: string): number {
  const { weeks, days, hours, minutes, seconds, isNegative } = ICAL.Duration.fromString(duration);
  if (isNegative) return timeOf(start);
  const day = { ...start, wallMs: start.wallMs + (weeks * 7 + days) * DAY_MS };
  return timeOf(day) + ((hours * 60 + minutes) * 60 + seconds) * SECOND_MS;
}
