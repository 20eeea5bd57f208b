// Events as people, models and programs are shown them.
import { counted } from '../../hub/runtime/text.ts';
import { formatDuration, isoAtOffset } from '../../hub/runtime/time.ts';
import type { Listed } from './calendars.ts';
import type { CalendarEvent } from './event.ts';
import { namedZone, wallOf, type Range, type Zone } from './times.ts';

const NAMED_ATTENDEES = 10;

export class View {
  readonly timeZone: string;
  readonly #zone: Zone;

  constructor(timeZone: string) {
    this.timeZone = timeZone;
    this.#zone = namedZone(timeZone);
  }

  /** `Mon 2027-03-01 09:00–09:30`, or `Mon 2027-03-01 to Wed 2027-03-03, all day`. */
  span({ fromMs, toMs, wholeDay }: Range & { wholeDay?: boolean }): string {
    const [from, to] = [this.#wall(fromMs), this.#wall(wholeDay ? toMs - 1 : toMs)];
    if (wholeDay) return `${from.day === to.day ? from.day : `${from.day} to ${to.day}`}, all day`;
    if (from.day !== to.day) return `${from.day} ${from.time} to ${to.day} ${to.time}`;
    const clocksChange = this.#zone(fromMs) !== this.#zone(toMs);
    return `${from.day} ${from.time}–${to.time}${clocksChange ? ` (${formatDuration(toMs - fromMs)}, as the clocks change)` : ''}`;
  }

  /** A whole day's end is the day after its last, as in iCalendar. */
  times({ fromMs, toMs, wholeDay }: Range & { wholeDay?: boolean }): { start: string; end: string } {
    const iso = (timeMs: number): string => isoAtOffset(timeMs, this.#zone(timeMs)).slice(0, wholeDay ? 10 : undefined);
    return { start: iso(fromMs), end: iso(toMs) };
  }

  data(event: Listed): Record<string, unknown> {
    const { id, title, calendar, busy, location, notes, repeat, organizer, attendees, answer } = event;
    return { id, title, ...this.times(event), calendar, busy, location, notes, repeat, organizer, attendees, answer };
  }

  /** Its further lines are indented, so that nothing in an invitation can pass for another event. */
  lines(event: Listed): string {
    const { id, title, calendar, location, notes, repeat, organizer, answer } = event;
    const facts = [
      `id: ${id} (${calendar})`,
      location && `where: ${location}`,
      repeat && `repeats: ${repeat}`,
      answer && `invited by ${organizer ?? 'somebody'}: ${answer === 'needs-action' ? 'not answered yet' : answer}`,
      attendeesOf(event),
      notes && `notes: ${notes.replace(/[\n\r\u2028\u2029]+/g, '\n    ')}`,
    ];
    return [`${this.span(event)}: ${title}`, ...facts].filter(Boolean).join('\n  ');
  }

  #wall(timeMs: number): { day: string; time: string } {
    const wall = new Date(wallOf(timeMs, this.#zone));
    const iso = wall.toISOString();
    return { day: `${wall.toUTCString().slice(0, 3)} ${iso.slice(0, 10)}`, time: iso.slice(11, 16) };
  }
}

function attendeesOf({ attendees }: CalendarEvent): string | undefined {
  if (attendees.length === 0) return undefined;
  const rest = attendees.length - NAMED_ATTENDEES;
  return `with: ${attendees.slice(0, NAMED_ATTENDEES).join(', ')}${rest > 0 ? ` and ${counted(rest, 'other')}` : ''}`;
}
