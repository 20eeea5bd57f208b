// The events of ICS files within a range. Each series is read by itself, so a broken or hostile one costs no other.
import { hash } from 'node:crypto';
import { decodeText } from '../../../hub/config/env-file.ts';
import { DAY_MS } from '../../../hub/runtime/clock.ts';
import { Refusal } from '../../../hub/runtime/errors.ts';
import { counted, excerpt, oneLine } from '../../../hub/runtime/text.ts';
import { localDay } from '../../../hub/runtime/time.ts';
import type { CalendarEvent, Doubt } from '../event.ts';
import { compact, type Range } from '../times.ts';
import { addressOf, parameterOf, parseComponent, textOf, type Component } from './properties.ts';
import { MAX_STEPS, TooOften } from './rule.ts';
import { isCancelled, Series, type Occurrence } from './series.ts';
import { Zones } from './zones.ts';

const MAX_EVENTS = 10_000;
const NOTES_CHARS = { listed: 300, searched: 20_000 };
/** After this many rules have used up their steps, the rest get few. */
const PATIENCE = 5;

/** A line that is none of the format's, as after a line break that was not escaped. */
const NO_PROPERTY = /\n(?![\w-]+(:|;[\w-]+=))[^\n]*/g;

export interface Viewer {
  timeZone: string;
  /** The owner's own, by which their answers to invitations are found. */
  addresses: string[];
}

export interface Search extends Viewer {
  range: Range;
  /** Words that must all be in an event. */
  query?: string;
}

export interface Found {
  events: CalendarEvent[];
  doubts: Doubt[];
}

/** A feed's text. Lines are joined first, since a fold may lie within a character. */
export function feedText(bytes: Uint8Array): string {
  const joined = Buffer.from(bytes)
    .toString('latin1')
    .replace(/\r?\n[ \t]/g, '');
  const text = decodeText(Buffer.from(joined, 'latin1'));
  if (!/BEGIN:VCALENDAR/i.test(text.slice(0, 100)))
    throw new Refusal('Its address gives no ICS file. Copy the address again.');
  if (!/END:VCALENDAR/i.test(text.slice(-1000))) throw new Refusal('Its file is cut off. Try again later.');
  return text.includes('\n') ? text : text.replaceAll('\r', '\n');
}

/** `object` is unset for a feed, whose events are named after their UIDs. */
export function readEvents(files: { object?: string; text: string }[], search: Search): Found {
  const zones = new Zones(search.timeZone);
  const words = search.query?.toLowerCase().split(/\s+/) ?? [];
  const found: Found = { events: [], doubts: [] };
  let exhausted = 0;
  for (const { object, text } of files) {
    const { events, definitions } = split(text);
    const find = zones.in(definitions);
    for (const [uid, texts] of bySeries(events)) {
      if (texts.every((each) => liesOutside(each, search.range))) continue;
      const doubt = (why: string): number =>
        found.doubts.push({ title: oneLine(/^SUMMARY[^:\n]*:(.*)/im.exec(texts[0] ?? '')?.[1] ?? '', 100), why });
      try {
        const series = new Series(
          texts.map((each) => parseComponent(each.replace(NO_PROPERTY, ''))),
          zones.home,
          find,
        );
        const shown: CalendarEvent[] = [];
        for (const each of series.within(search.range, exhausted < PATIENCE ? MAX_STEPS : MAX_STEPS / 40)) {
          if (isCancelled(each.source)) continue;
          const event = eventOf(each, series, object ?? hash('sha256', uid).slice(0, 10), search);
          if (!words.every((word) => wordsOf(event).includes(word))) continue;
          if (!series.isLeftOver(each)) shown.push(event);
          else
            doubt(
              `on ${localDay(each.fromMs, search.timeZone)} is left over from an earlier form of its series, and is left out`,
            );
        }
        for (const event of shown) found.events.push({ ...event, notes: notesOf(event, search) });
        if (series.zoneIsGuessed && shown.length > 0) doubt(`has an unknown time zone, read as ${search.timeZone}`);
      } catch (error) {
        if (error instanceof TooOften) exhausted++;
        doubt(error instanceof TooOften ? 'repeats too often, and is left out' : 'cannot be read, and is left out');
      }
      if (found.events.length > MAX_EVENTS)
        throw new Refusal(`It has over ${counted(MAX_EVENTS, 'event')} in that range. Ask for a shorter one.`);
    }
  }
  return found;
}

/** Most of a feed is the past, which need not be parsed, nor reported where it is broken. */
function liesOutside(event: string, { fromMs, toMs }: Range): boolean {
  if (/\n(RRULE|RDATE|DURATION|RECURRENCE-ID)/i.test(event)) return false;
  const days = [...event.matchAll(/\nDT(?:START|END)[^\n]*/gi)].map(([line]) => /:(\d{8})[^:]*$/.exec(line)?.[1]);
  const [first, last] = [compact(fromMs - 2 * DAY_MS, true), compact(toMs + 2 * DAY_MS, true)];
  return days.length > 0 && (days.every((day) => day && day < first) || days.every((day) => day && day > last));
}

function split(text: string): { events: string[]; definitions: Component[] } {
  const unfolded = text.replace(/\r?\n[ \t]/g, '');
  const parts = { events: new Array<string>(), definitions: new Array<Component>() };
  let open: number | undefined;
  // Not the flag m, which also ends a line at U+2028, in the middle of a stranger's text.
  for (const { 0: line, 1: edge, 2: kind, index } of unfolded.matchAll(/(?<=\n)(BEGIN|END):(VEVENT|VTIMEZONE)/gi)) {
    const begins = edge?.toUpperCase() === 'BEGIN';
    const block = open === undefined ? undefined : unfolded.slice(open, begins ? index : index + line.length);
    open = begins ? index : undefined;
    if (block && (begins || kind?.toUpperCase() === 'VEVENT')) parts.events.push(block);
    else if (block) parts.definitions.push(...definitionIn(block));
  }
  return parts;
}

/** Events in a zone with a broken definition are still read, by its name or with a doubt. */
function definitionIn(block: string): Component[] {
  try {
    return [parseComponent(block)];
  } catch {
    return [];
  }
}

/** Some feeds give many events one UID, or none. Only an override or a SEQUENCE shows that two belong together. */
function bySeries(events: string[]): [uid: string, texts: string[]][] {
  const byUid = Map.groupBy(events, (event) => /\nUID[^:\n]*:(.+)/i.exec(event)?.[1] ?? event);
  return [...byUid].flatMap(([uid, texts]): [string, string[]][] => {
    const revisions = new Set(texts.map((text) => /\nSEQUENCE:(\d+)/i.exec(text)?.[1] ?? '0'));
    if (texts.length === 1 || revisions.size === texts.length || texts.some((text) => /\nRECURRENCE-ID/i.test(text)))
      return [[uid, texts]];
    return [...new Set(texts)].map((text) => [text, [text]]);
  });
}

export function eventOf(occurrence: Occurrence, series: Series, object: string, { addresses }: Viewer): CalendarEvent {
  const { source, start, key, fromMs, toMs } = occurrence;
  const line = (name: string, from = source): string | undefined => oneLine(textOf(from, name) ?? '', 500) || undefined;
  const notes = textOf(source, 'description');
  const attendees = source.getAllProperties('attendee');
  const [organizer] = source.getAllProperties('organizer').map(addressOf);
  const invited = addresses.includes(organizer ?? '') ? [] : attendees;
  const own = invited.find((each) => addresses.includes(addressOf(each)));
  const answer = own && oneLine(parameterOf(own, 'partstat') ?? 'needs-action', 20).toLowerCase();
  return {
    object,
    instance: key === undefined ? undefined : compact(key).replace(/T000000$/, ''),
    title: line('summary') ?? '(no title)',
    fromMs,
    toMs,
    wholeDay: start.wholeDay,
    busy: line('transp')?.toUpperCase() !== 'TRANSPARENT' && answer !== 'declined',
    location: line('location'),
    notes,
    notesDigest: notes && hash('sha1', notes),
    repeat: series.master && line('rrule', series.master),
    organizer: organizer && oneLine(organizer, 254),
    attendees: attendees.map((each) => oneLine(addressOf(each), 254)),
    answer,
  };
}

function wordsOf({ title, location, notes, organizer, attendees }: CalendarEvent): string {
  return [title, location, notes, organizer, attendees].join(' ').toLowerCase();
}

function notesOf({ notes }: CalendarEvent, { query }: Search): string | undefined {
  if (notes === undefined) return undefined;
  return query ? excerpt(notes, NOTES_CHARS.searched) : excerpt(notes, NOTES_CHARS.listed, 'A query shows them.');
}
