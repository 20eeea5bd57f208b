import { z } from 'zod';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { DAY_MS, MINUTE_MS } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { counted } from '../../hub/runtime/text.ts';
import { pageInput, pageOf } from '../paging.ts';
import { namesOf, type Agenda, type Calendars } from './calendars.ts';
import { eachDay, gaps } from './free.ts';
import type { Seen } from './seen.ts';
import { instantOf, namedZone, readWhen, type Range } from './times.ts';
import { View } from './view.ts';

const MAX_YEARS = 10;
const NAMED_DOUBTS = 10;

export interface ToolDeps {
  calendars: Calendars;
  seen: Seen;
  timeZone: string;
}

const rangeInput = {
  from: z.string().describe('2027-03-01, or 2027-03-01T09:00 in local time'),
  to: z.string().describe('A plain date includes that day'),
  calendar: z.string().trim().optional().describe('Only this one'),
};

const hoursInput = z.string().transform((written, context): [number, number] => {
  const hours = /^([01]?\d|2[0-3])(?::([0-5]\d))?\s*[-–]\s*([01]?\d|2[0-4])(?::([0-5]\d))?$/.exec(written.trim());
  if (!hours) context.addIssue('Write them like 09:00-17:00');
  const at = (index: number): number => (Number(hours?.[index]) * 60 + Number(hours?.[index + 1] ?? 0)) * MINUTE_MS;
  return [at(1), at(3)];
});

function readRange(input: { from: string; to: string }, timeZone: string): Range {
  const zone = namedZone(timeZone);
  const [from, to] = [readWhen('from', input.from, zone), readWhen('to', input.to, zone)];
  const fromMs = from.wholeDay ? instantOf(from.ms, zone) : from.ms;
  const toMs = to.wholeDay ? instantOf(to.ms + DAY_MS, zone) : to.ms;
  if (toMs <= fromMs) throw new Refusal('"to" must lie after "from". For one day, give its date as both.');
  if (toMs - fromMs > MAX_YEARS * 366 * DAY_MS) throw new Refusal(`Ask for at most ${MAX_YEARS} years at a time.`);
  return { fromMs, toMs };
}

/** No events must never stand for no answer. */
function refuseIfNone({ calendars, failures }: Agenda): void {
  if (calendars.length > 0) return;
  throw new Refusal(failures.join('\n') || 'No calendar has that name. Leave it out to read all, with their names.');
}

export function readingTools({ calendars, seen, timeZone }: ToolDeps): BuiltinTool[] {
  const events = tool({
    name: 'events',
    description: 'List calendar events, appointments and meetings in a range.',
    input: z.object({
      ...rangeInput,
      query: z.string().trim().optional().describe('Only events with these words, with their whole notes'),
      page: pageInput,
    }),
    needs: 'member',
    effect: 'reads',
    outside: true,
    async run({ calendar, query, page, ...input }, { caller, signal }) {
      const range = readRange(input, timeZone);
      const agenda = await calendars.agenda(calendars.of(caller), { range, timeZone, calendar, query }, signal);
      refuseIfNone(agenda);
      for (const event of agenda.events) seen.note(caller, event.id, event);
      const view = new View(timeZone);
      const doubts = agenda.doubts.map(({ title, why }) => `${title ? `The event "${title}"` : 'An event'} ${why}.`);
      const more = doubts.splice(NAMED_DOUBTS).length;
      const problems = [
        ...agenda.failures,
        ...doubts,
        ...(more > 0 ? [`So it is with ${counted(more, 'more event')}.`] : []),
      ];

      const head = `${counted(agenda.events.length, 'event')} in ${view.span(range)} (${timeZone}), from ${namesOf(agenda)}.`;
      const whole = [head, ...problems, ...agenda.events.map((event) => view.lines(event))].join('\n');
      return {
        text: pageOf(whole, 'calendar_events', page).text,
        data: { events: agenda.events.map((event) => view.data(event)), problems },
      };
    },
  });

  // It gives times and no stranger's words, so booking a free hour asks nothing.
  const free = tool({
    name: 'free',
    description: 'Find free time in the calendar.',
    input: z.object({
      ...rangeInput,
      minutes: z.coerce.number().positive().optional().describe('The least length'),
      hours: hoursInput.optional().describe('Of each day, like 09:00-17:00'),
      page: pageInput,
    }),
    needs: 'member',
    effect: 'reads',
    async run({ calendar, minutes = 0, hours, page, ...input }, { caller, signal }) {
      const range = readRange(input, timeZone);
      const agenda = await calendars.agenda(calendars.of(caller), { range, timeZone, calendar }, signal);
      refuseIfNone(agenda);
      if (agenda.failures.length > 0)
        throw new Refusal(
          `${agenda.failures.join('\n')}\nSo free time is not known. Name another calendar to ask it alone.`,
        );
      const open = hours ? eachDay(range, hours, namedZone(timeZone)) : [range];
      const busy = agenda.events.filter((event) => event.busy);
      const slots = gaps(open, busy).filter(({ fromMs, toMs }) => toMs - fromMs >= minutes * MINUTE_MS);
      const view = new View(timeZone);
      const doubtful = counted(agenda.doubts.length, 'event');
      const problems = agenda.doubts.length > 0 ? [`${doubtful} could not be placed; calendar_events says why.`] : [];
      const head = slots.length > 0 ? `Free (${timeZone}):` : 'There is no such free time.';
      const whole = [...problems, head, ...slots.map((slot) => view.span(slot))].join('\n');
      return {
        text: pageOf(whole, 'calendar_free', page).text,
        data: { free: slots.map((slot) => view.times(slot)), problems },
      };
    },
  });
  return [events, free];
}
