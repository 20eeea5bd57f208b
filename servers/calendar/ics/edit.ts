// Creating, changing and deleting an event or a series. Lines that the change does not name stay as they are.
import { randomUUID } from 'node:crypto';
import { DAY_MS, HOUR_MS, SECOND_MS } from '../../../hub/runtime/clock.ts';
import { Refusal } from '../../../hub/runtime/errors.ts';
import type { CalendarEvent } from '../event.ts';
import { dayOf, wallOf, type When } from '../times.ts';
import { EventFile, keyProperty, newTimes, setUntil, type Editor, type Fields, type Target } from './event-file.ts';
import { addressOf, parameterOf, parseComponent, property, replace, textOf, type Component } from './properties.ts';
import { follow, partOf } from './rule.ts';
import { isOnward, Series, timeOf, type Occurrence } from './series.ts';

const START_ANEW = 'End it with calendar_delete and scope "following", and create a new one.';

export interface Edited {
  /** Unset where nothing is left of the object. */
  text?: string;
  before?: CalendarEvent;
  after?: CalendarEvent;
  /** Everyone but the owner whom a server may tell of it. */
  recipients: string[];
  /** The event tells its server to deliver nothing. */
  undelivered?: boolean;
}

export function createEvent(fields: Fields & { start: When }, editor: Editor): Edited {
  const lines = ['BEGIN:VCALENDAR', 'VERSION:2.0', 'PRODID:-//Hubbub//EN', 'BEGIN:VEVENT', `UID:${randomUUID()}`];
  const file = new EventFile([...lines, 'END:VEVENT', 'END:VCALENDAR'].join('\r\n'), editor);
  const [event] = file.events;
  if (!event) throw new Error('A new file has its event.');
  const { start, end = { ...start, ms: start.ms + (start.wholeDay ? DAY_MS : HOUR_MS) } } = fields;
  file.setTimes(event, start, end, file.zoneNamed(fields.timezone ?? editor.timeZone, start));
  // As in calendar apps, a birthday does not make the day busy.
  if (start.wholeDay) replace(event, property('transp', 'text', 'TRANSPARENT'));
  file.setFields(event, fields);
  if (fields.repeat) file.setRule(event, fields.repeat);
  file.stamp(event);
  return { text: file.text, after: file.shown(undefined), recipients: file.recipients(file.events) };
}

export function updateEvent(target: Target, fields: Fields, editor: Editor): Edited {
  const file = new EventFile(target.text, editor);
  const { series, occurrence } = file.locate(target);
  const before = file.shown(occurrence.key);
  const whole = target.scope === 'all' || occurrence.key === undefined;
  if (fields.repeat === '' && series.repeats && Object.values(fields).filter((each) => each !== undefined).length === 1)
    throw new Refusal('To end a series, call calendar_delete with scope "following".');
  if (!whole && fields.repeat) throw new Refusal('Only a whole series repeats. Add scope "all".');
  const touched = whole ? file.events : [file.overrideFor(series, occurrence)];
  const toldBefore = file.recipients(touched);
  const moves = fields.start !== undefined || fields.end !== undefined;
  let { key } = occurrence;
  if (moves && whole && series.repeats) key = moveSeries(file, series, occurrence, newTimes(occurrence, fields));
  else if (moves) {
    const { start, end } = newTimes(occurrence, fields);
    const like = occurrence.start.wholeDay ? file.zoneNamed(editor.timeZone, start) : occurrence.start;
    for (const event of touched) file.setTimes(event, start, end, like);
  }
  const inherited = series.master && parseComponent(series.master.toString());
  for (const event of touched) {
    file.setFields(event, fields, whole && event !== occurrence.source ? inherited : undefined);
    file.stamp(event, moves || fields.repeat !== undefined);
  }
  if (fields.repeat && series.master) file.setRule(series.master, fields.repeat);
  const recipients = [...new Set([...toldBefore, ...file.recipients(touched)])];
  return { text: file.text, before, after: file.shown(key) ?? file.shown(undefined), recipients };
}

export function deleteEvent(target: Target, editor: Editor): Edited {
  const file = new EventFile(target.text, editor);
  const { series, occurrence } = file.locate(target);
  const { master } = series;
  const { key } = occurrence;
  const before = file.shown(key);
  const following = target.scope === 'following';
  const fromFirst = following && master && key !== undefined && key <= series.keyOf(series.startOf(master));
  if (target.scope === 'all' || key === undefined || fromFirst)
    return { before, recipients: file.recipients(file.events) };

  const removed = [...series.overrides].filter(([each]) => (following ? each >= key : each === key));
  const recipients = file.recipients([...removed.map(([, event]) => event), ...(master ? [master] : [])]);
  for (const [, event] of removed) file.calendar.removeSubcomponent(event);
  if (master) {
    if (following) endBefore(series, master, key);
    else master.addProperty(keyProperty('exdate', key, series.startOf(master)));
    file.stamp(master, true);
  }
  return { text: file.events.length > 0 ? file.text : undefined, before, recipients };
}

/** An attendee's answer is their own PARTSTAT, which their server passes to the organizer alone (RFC 6638, 3.2.2). */
export function answerEvent(target: Target, answer: string, editor: Editor): Edited {
  const file = new EventFile(target.text, editor);
  const { series, occurrence } = file.locate(target);
  const before = file.shown(occurrence.key);
  if (!before?.answer) {
    const own = editor.addresses.filter((address) => address.includes('@')).join(', ') || 'which has no mail address';
    throw new Refusal(`That event is no invitation to this account (${own}), so there is nothing to answer.`);
  }
  const whole = target.scope === 'all' || occurrence.key === undefined;
  const partstat = answer.toUpperCase();
  const organizers = [];
  let changed = false;
  for (const event of whole ? file.events : [file.overrideFor(series, occurrence)]) {
    const own = event.getAllProperties('attendee').filter((each) => editor.addresses.includes(addressOf(each)));
    if (own.every((each) => parameterOf(each, 'partstat')?.toUpperCase() === partstat)) continue;
    for (const attendee of own) {
      attendee.setParameter('partstat', partstat);
      attendee.removeParameter('rsvp');
    }
    file.stamp(event);
    organizers.push(...event.getAllProperties('organizer'));
    changed = true;
  }
  if (!changed) throw new Refusal(`That invitation is answered with "${answer}" already.`);
  return {
    text: file.text,
    before,
    after: file.shown(occurrence.key),
    recipients: [...new Set(organizers.map(addressOf))],
    undelivered: organizers.some((each) => !/^server$/i.test(parameterOf(each, 'schedule-agent') ?? 'server')),
  };
}

/** Gives a series another time of day, and takes along all that names an instance. Returns the instance's new key. */
function moveSeries(
  file: EventFile,
  series: Series,
  { key }: Occurrence,
  { start, end }: { start: When; end: When },
): number | undefined {
  const { master } = series;
  if (!master) throw new Refusal('Only single instances of this series are in the calendar. Change each by itself.');
  const first = series.startOf(master);
  const wall = (ms: number): number => (first.wholeDay ? ms : wallOf(ms, first.zone));
  const oldWallMs = key === undefined ? first.wallMs : wall(key);
  const rule = textOf(master, 'rrule') ?? '';
  if (start.wholeDay !== first.wholeDay || dayOf(wall(start.ms)) !== dayOf(oldWallMs))
    throw new Refusal(`A whole series can get another time of day, but not other days. ${START_ANEW}`);
  if (/BYHOUR|BYMINUTE|BYSECOND/i.test(rule)) throw new Refusal(`This series' rule fixes its times. ${START_ANEW}`);
  const shifted = (ms: number): number =>
    first.wholeDay ? ms : timeOf({ ...first, wallMs: wall(ms) + wall(start.ms) - oldWallMs });
  const place = (event: Component, ms: number): void =>
    file.setTimes(event, { ...start, ms }, { ...end, ms: ms + end.ms - start.ms }, first);

  const usual = series.at(undefined);
  for (const [each, event] of series.overrides) {
    const own = series.at(each);
    const keptItsTime = own && usual && own.fromMs === each && own.toMs - each === usual.toMs - usual.fromMs;
    if (keptItsTime || each === key) place(event, shifted(each));
    for (const id of event.getAllProperties('recurrence-id')) {
      const moved = keyProperty('recurrence-id', shifted(each), first);
      if (isOnward(event)) moved.setParameter('range', 'THISANDFUTURE');
      event.removeProperty(id);
      event.addProperty(moved);
    }
  }
  for (const name of ['exdate', 'rdate']) {
    const keys = series.moments(master, name).map((each) => shifted(series.keyOf(each)));
    master.removeAllProperties(name);
    for (const each of keys) master.addProperty(keyProperty(name, each, first));
  }
  if (partOf(rule, 'UNTIL')?.includes('T')) {
    // The last instance is the one at the old time of day that UNTIL still allowed.
    const timeOfDayMs = first.wallMs - dayOf(first.wallMs);
    const lastWallMs = dayOf(wall(series.lastKey(rule)) - timeOfDayMs) + timeOfDayMs;
    setUntil(master, rule, first.wholeDay ? lastWallMs : shifted(timeOf({ ...first, wallMs: lastWallMs })), first);
  }
  place(master, shifted(series.keyOf(first)));
  return key === undefined ? undefined : shifted(key);
}

function endBefore(series: Series, master: Component, key: number): void {
  const first = series.startOf(master);
  const rule = textOf(master, 'rrule');
  // A rule that has ended by then must not be made longer.
  const wallMs = first.wholeDay ? key : wallOf(key, first.zone);
  const count = Number(partOf(rule ?? '', 'COUNT'));
  const counted = rule && count > 0 && follow(rule, first.wallMs, [first.wallMs, wallMs - SECOND_MS]).length >= count;
  if (rule && !counted && series.lastKey(rule) >= key) setUntil(master, rule, key - SECOND_MS, first);
  for (const added of master.getAllProperties('rdate')) {
    const kept = added.getValues().filter((value) => series.keyOf(series.moment(value, added)) < key);
    if (kept.length > 0) added.setValues(kept);
    else master.removeProperty(added);
  }
}
