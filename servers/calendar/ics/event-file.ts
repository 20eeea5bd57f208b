// One calendar object, and how its events' times, texts, people and rule are written.
import { tzlib_get_ical_block as zoneDefinition } from 'timezones-ical-library';
import { DAY_MS, HOUR_MS } from '../../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../../hub/runtime/errors.ts';
import type { CalendarEvent } from '../event.ts';
import { compact, dayOf, namedZone, parseTime, UTC, wallOf, type When } from '../times.ts';
import { addressOf, parseComponent, property, replace, textOf, type Component, type Property } from './properties.ts';
import { eventOf, type Viewer } from './read.ts';
import { follow, partOf, without } from './rule.ts';
import { isOnward, Series, timeOf, type Moment, type Occurrence } from './series.ts';
import { Zones } from './zones.ts';

const GONE = 'That event is no longer there. Look again with calendar_events.';
const TEXTS = { title: 'summary', location: 'location', notes: 'description' } as const;

export interface Fields {
  /** An empty text takes the old one away. */
  title?: string;
  location?: string;
  notes?: string;
  start?: When;
  end?: When;
  /** The zone in which a new event repeats. */
  timezone?: string;
  repeat?: string;
  invite?: string[];
  uninvite?: string[];
}

export interface Target {
  text: string;
  instance?: string;
  scope: 'this' | 'following' | 'all';
}

export interface Editor extends Viewer {
  nowMs: number;
}

export class EventFile {
  readonly calendar: Component;
  readonly #editor: Editor;
  readonly #zones: Zones;

  constructor(text: string, editor: Editor) {
    this.calendar = parseComponent(text);
    this.#editor = editor;
    this.#zones = new Zones(editor.timeZone);
  }

  get events(): Component[] {
    return [...this.calendar.getAllSubcomponents('vevent')];
  }

  get text(): string {
    return `${this.calendar.toString()}\r\n`;
  }

  get #series(): Series {
    return new Series(this.events, this.#zones.home, this.#zones.in(this.calendar.getAllSubcomponents('vtimezone')));
  }

  locate({ instance, scope }: Target): { series: Series; occurrence: Occurrence } {
    const series = this.#series;
    const occurrence = series.at(instance === undefined ? undefined : (parseTime(instance)?.wallMs ?? 0));
    if (!occurrence) throw new Refusal(GONE);
    if (instance === undefined && series.repeats && scope !== 'all')
      throw new Refusal('That id is a whole series. Add scope "all", or take one instance\'s id from calendar_events.');
    if (scope === 'this' && series.overrides.get(occurrence.key ?? NaN) && isOnward(occurrence.source))
      throw new Refusal('This instance holds a change to all later ones. Change it in a calendar app.');
    return { series, occurrence };
  }

  shown(key: number | undefined): CalendarEvent | undefined {
    const series = this.#series;
    const occurrence = series.at(key);
    return occurrence && eventOf(occurrence, series, '', this.#editor);
  }

  /** An alarm can send mail too. */
  recipients(events: Component[]): string[] {
    const people = events
      .flatMap((event) => [event, ...event.getAllSubcomponents('valarm')])
      .flatMap((each) => [...each.getAllProperties('organizer'), ...each.getAllProperties('attendee')]);
    return [...new Set(people.map(addressOf))].filter((address) => !this.#editor.addresses.includes(address));
  }

  /** The VEVENT that stands for this instance alone, made from its series if there is none. */
  overrideFor(series: Series, occurrence: Occurrence): Component {
    const { source, key, start } = occurrence;
    if (key === undefined || !series.master || series.overrides.has(key)) return source;
    const override = parseComponent(source.toString());
    for (const name of ['rrule', 'rdate', 'exdate', 'exrule']) override.removeAllProperties(name);
    replace(override, keyProperty('recurrence-id', key, series.startOf(series.master)));
    const times = newTimes(occurrence, {});
    this.setTimes(override, times.start, times.end, start);
    return this.calendar.addSubcomponent(override);
  }

  /** How a time in this zone is written. The file gets the zone's definition, which RFC 5545 asks for. */
  zoneNamed(name: string, { wholeDay }: When): Moment {
    const known = new Intl.DateTimeFormat('en', { timeZone: name }).resolvedOptions().timeZone;
    const [block] = wholeDay || known === 'UTC' ? [] : zoneDefinition(known);
    if (!block) return { wallMs: 0, wholeDay, zone: UTC };
    const definition = parseComponent(block);
    const tzid = textOf(definition, 'tzid');
    if (!this.calendar.getAllSubcomponents('vtimezone').some((each) => textOf(each, 'tzid') === tzid)) {
      // Some servers look for a definition only above the event.
      const { events } = this;
      this.calendar.addSubcomponent(definition);
      for (const event of events) this.calendar.addSubcomponent(event);
    }
    return { wallMs: 0, wholeDay, zone: namedZone(known), tzid };
  }

  setTimes(event: Component, start: When, end: When, like: Moment): void {
    const { wholeDay } = start;
    if (end.wholeDay !== wholeDay) throw new Refusal('Give start and end both as dates, or both with times.');
    if (end.ms < start.ms) throw new Refusal('The end lies before the start. Mend one of them.');
    const endMs = wholeDay ? Math.max(end.ms, start.ms + DAY_MS) : end.ms;
    replace(event, keyProperty('dtstart', start.ms, { ...like, wholeDay }));
    for (const name of ['dtend', 'duration']) event.removeAllProperties(name);
    if (endMs > start.ms) event.addProperty(keyProperty('dtend', endMs, { ...like, wholeDay }));
  }

  /** With `inherited`, a text that differs from that event's was set for this instance, and stays. */
  setFields(event: Component, fields: Fields, inherited?: Component): void {
    for (const field of ['title', 'location', 'notes'] as const) {
      const [name, value] = [TEXTS[field], fields[field]];
      if (value === undefined || (inherited && textOf(inherited, name) !== textOf(event, name))) continue;
      event.removeAllProperties(name);
      // Only a line feed is escaped, and some readers end a line at the others.
      const text = value.replace(/\r\n|[\r\v\f\x85\u2028\u2029]/g, '\n').replace(/(?![\n\t])\p{Cc}/gu, '');
      if (text) event.addProperty(property(name, 'text', text));
      // Outlook and Apple show these in place of the plain ones.
      if (field === 'notes') event.removeAllProperties('x-alt-desc');
      if (field === 'location') event.removeAllProperties('x-apple-structured-location');
    }
    for (const attendee of event.getAllProperties('attendee'))
      if (fields.uninvite?.includes(addressOf(attendee))) event.removeProperty(attendee);
    const present = event.getAllProperties('attendee').map(addressOf);
    const invited = [...new Set(fields.invite)].filter((address) => !present.includes(address));
    const [own] = this.#editor.addresses;
    if (invited.length > 0 && own?.includes('@') && !event.hasProperty('organizer')) {
      event.addProperty(property('organizer', 'cal-address', `mailto:${own}`));
      event.addProperty(property('attendee', 'cal-address', `mailto:${own}`, { partstat: 'ACCEPTED' }));
    }
    for (const address of invited.filter((each) => each !== own)) {
      const unanswered = { partstat: 'NEEDS-ACTION', rsvp: 'TRUE' };
      event.addProperty(property('attendee', 'cal-address', `mailto:${address}`, unanswered));
    }
  }

  setRule(master: Component, written: string): void {
    const rule = written.toUpperCase().replace(/^RRULE:|;$/g, '');
    const mend = 'Write an RRULE like FREQ=WEEKLY;BYDAY=MO,TH;UNTIL=20270630.';
    const part =
      /^(FREQ=(DAI|WEEK|MONTH|YEAR)LY|(UNTIL|COUNT|INTERVAL|WKST|BY(DAY|MONTHDAY|YEARDAY|WEEKNO|MONTH|SETPOS))=[\w,:+-]+)$/;
    if (!partOf(rule, 'FREQ') || !rule.split(';').every((each) => part.test(each)))
      throw new Refusal(`repeat must be daily, weekly, monthly or yearly. ${mend}`);
    const series = this.#series;
    const first = series.startOf(master);
    const changed = [...series.overrides].filter(([key, event]) => series.has(key) && !isOnward(event));
    try {
      if (follow(rule, first.wallMs, [first.wallMs, first.wallMs]).length === 0) throw new Error('it misses the start');
      if (series.lastKey(rule) < series.keyOf(first)) throw new Error('it ends before the start');
      if (partOf(rule, 'UNTIL') && partOf(rule, 'COUNT')) throw new Error('it has both UNTIL and COUNT');
    } catch (error) {
      throw new Refusal(`repeat does not fit (${describeError(error)}). ${mend}`);
    }
    if (partOf(rule, 'UNTIL')) setUntil(master, rule, series.lastKey(rule), first);
    else replace(master, property('rrule', 'recur', rule));
    // An instance that the new rule drops goes, also where it was changed by itself.
    const renewed = this.#series;
    for (const [key, event] of changed) if (!renewed.has(key)) this.calendar.removeSubcomponent(event);
  }

  /** Only the organizer counts revisions, by which attendees' calendars know the newer one. */
  stamp(event: Component, rescheduled = false): void {
    for (const name of ['dtstamp', 'last-modified'])
      replace(event, property(name, 'date-time', `${compact(this.#editor.nowMs)}Z`));
    const organizers = event.getAllProperties('organizer').map(addressOf);
    if (rescheduled && organizers.every((address) => this.#editor.addresses.includes(address)))
      event.updatePropertyWithValue('sequence', (Number(textOf(event, 'sequence')) || 0) + 1);
  }
}

export function newTimes(old: Occurrence, fields: Fields): { start: When; end: When } {
  const { wholeDay, zone } = old.start;
  const [startMs, endMs] = wholeDay ? [old.start.wallMs, dayOf(wallOf(old.toMs, zone))] : [old.fromMs, old.toMs];
  const { start = { ms: startMs, wholeDay } } = fields;
  const usualMs = start.wholeDay ? DAY_MS : HOUR_MS;
  return {
    start,
    end: fields.end ?? { ...start, ms: start.ms + (start.wholeDay === wholeDay ? endMs - startMs : usualMs) },
  };
}

/** RFC 5545 wants it as a date, in UTC or floating, after the form of the start. */
export function setUntil(master: Component, rule: string, lastKey: number, first: Moment): void {
  const like = first.tzid ? { ...first, tzid: undefined, zone: UTC } : first;
  const until = String(keyProperty('until', lastKey, like).getFirstValue());
  replace(master, property('rrule', 'recur', `${without(rule, 'UNTIL', 'COUNT')};UNTIL=${until}`));
}

/** An instant, or a whole day's wall time, in the form and zone of `like`. */
export function keyProperty(name: string, ms: number, like: Moment): Property {
  if (like.wholeDay) return property(name, 'date', compact(ms, true));
  const wallMs = wallOf(ms, like.zone);
  // No wall time means the second pass through the hour when clocks go back.
  if (like.zone === UTC || timeOf({ ...like, wallMs }) !== ms) return property(name, 'date-time', `${compact(ms)}Z`);
  return property(name, 'date-time', compact(wallMs), like.tzid ? { tzid: like.tzid } : {});
}
