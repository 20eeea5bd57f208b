// A change is worked out in `assess`, shown on the card, and stored as it was shown or not at all.
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import type { Effect } from '../../hub/access/flow.ts';
import { labelled } from '../../hub/approvals/cards.ts';
import { timeZone as zoneName } from '../../hub/config/values.ts';
import { tool, type BuiltinTool, type ToolContext, type ToolOutput } from '../../hub/gateway/builtin.ts';
import type { Assessment } from '../../hub/gateway/upstream.ts';
import type { Clock } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { excerpt } from '../../hub/runtime/text.ts';
import { CHANGED_ELSEWHERE } from './account.ts';
import { idOf, type Place } from './calendars.ts';
import type { CalendarEvent } from './event.ts';
import type { Edited } from './ics/edit.ts';
import type { Editor, Target } from './ics/event-file.ts';
import type { ToolDeps } from './reading.ts';
import { namedZone, readWhen, type When } from './times.ts';
import { View } from './view.ts';

const addresses = z.array(z.string().trim().toLowerCase().pipe(z.email('Write a mail address'))).max(200);
const fields = {
  end: z.string().optional().describe('For whole days, the day after the last'),
  location: z.string().max(500).optional(),
  notes: z.string().max(20_000).optional(),
  repeat: z.string().trim().max(500).optional().describe('An RRULE, like FREQ=WEEKLY;BYDAY=MO;COUNT=8'),
};
const title = z.string().trim().min(1).max(500);
const start = z.string().describe('2027-03-01T09:00 in local time, or a plain date for a whole day');

const planSchema = z.object({
  key: z.string(),
  object: z.string(),
  etag: z.string().optional(),
  text: z.string().optional(),
  /** The id whose look this change outdates. */
  changed: z.string(),
  result: z.object({ text: z.string(), data: z.record(z.string(), z.unknown()) }),
});

interface Change extends Place, Edited {
  verb: 'Add' | 'Change' | 'Delete' | (typeof ANSWERS)[keyof typeof ANSWERS];
  object: string;
  etag?: string;
  instance?: string;
  scope: Target['scope'];
}

const ANSWERS = { accepted: 'Accept', tentative: 'Tentatively accept', declined: 'Decline' } as const;
const DONE = {
  Add: 'Added',
  Change: 'Changed',
  Delete: 'Deleted',
  Accept: 'Accepted',
  'Tentatively accept': 'Tentatively accepted',
  Decline: 'Declined',
};
const EXTENT = { this: 'one instance of a series', following: 'the rest of a series', all: 'a whole series' };

export function changingTools({ calendars, seen, timeZone, clock }: ToolDeps & { clock: Clock }): BuiltinTool[] {
  const editorOf = ({ calendar }: Place): Editor => ({ timeZone, addresses: calendar.addresses, nowMs: clock.now() });
  const when = (name: string, written: string | undefined, zone = timeZone): When | undefined =>
    written ? readWhen(name, written, namedZone(zone)) : undefined;

  /** Reads the event as it is now, and works the change out from that. */
  function assessChange(
    { verb, id, scope = 'this' }: Pick<Change, 'verb'> & { id: string; scope?: Target['scope'] },
    caller: Caller,
    given: AbortSignal | undefined,
    edit: (target: Target, editor: Editor, signal: AbortSignal) => Promise<Edited>,
  ): Promise<Assessment> {
    const [key = '', object = '', instance] = id.split('/');
    return calendars.inTime(given, async (signal) => {
      const place = await calendars.withKey(caller, key, signal);
      const { text, etag } = await place.account.read(place.calendar, object, signal);
      const edited = await edit({ text, instance, scope }, editorOf(place), signal);
      if (edited.before && seen.hasChanged(caller, id, edited.before)) throw new Refusal(CHANGED_ELSEWHERE);
      return assessment({ verb, ...place, ...edited, object, etag, instance, scope }, new View(timeZone));
    });
  }

  async function carryOut({ caller, plan, signal: given }: ToolContext): Promise<ToolOutput> {
    const { key, changed, result, ...change } = planSchema.parse(plan);
    await calendars.inTime(given, async (signal) => {
      const { account, calendar } = await calendars.withKey(caller, key, signal);
      await account.write(calendar, change, signal);
    });
    seen.forget(caller, changed);
    return result;
  }

  return [
    tool({
      name: 'create',
      description: 'Add an event to the calendar. Attendees get an invitation.',
      input: z.object({
        title,
        start,
        ...fields,
        attendees: addresses.optional(),
        timezone: zoneName.optional().describe('Of start and end, if not local'),
        calendar: z.string().trim().optional(),
      }),
      needs: 'member',
      effect: 'changes',
      assess({ calendar, attendees, ...input }, caller, given) {
        const { timezone = timeZone } = input;
        const times = {
          start: readWhen('start', input.start, namedZone(timezone)),
          end: when('end', input.end, timezone),
        };
        return calendars.inTime(given, async (signal) => {
          const place = await calendars.forNew(caller, calendar, signal);
          const event = { ...input, ...times, invite: attendees };
          const edited = await calendars.run('createEvent', [event, editorOf(place)], signal);
          const object = `${randomUUID()}.ics`;
          return assessment({ verb: 'Add', ...place, ...edited, object, scope: 'all' }, new View(timeZone));
        });
      },
      run: (_, context) => carryOut(context),
    }),
    tool({
      name: 'update',
      description: 'Change or move a calendar event. Give only what changes. Its attendees are told.',
      input: z.object({
        id: z.string().trim(),
        scope: z.enum(['this', 'all']).optional().describe('Of a series; this instance if left out'),
        title: title.optional(),
        start: start.optional(),
        ...fields,
        invite: addresses.optional(),
        uninvite: addresses.optional(),
      }),
      needs: 'member',
      effect: 'destructive',
      outside: true,
      assess({ id, scope, ...input }, caller, given) {
        if (Object.keys(input).length === 0) throw new Refusal('Say what changes, such as start or title.');
        const changes = { ...input, start: when('start', input.start), end: when('end', input.end) };
        return assessChange({ verb: 'Change', id, scope }, caller, given, (target, editor, signal) =>
          calendars.run('updateEvent', [target, changes, editor], signal),
        );
      },
      run: (_, context) => carryOut(context),
    }),
    tool({
      name: 'answer',
      description: 'Accept or decline a calendar invitation (RSVP). Its organizer is told.',
      input: z.object({
        id: z.string().trim(),
        answer: z.enum(['accepted', 'tentative', 'declined']),
        scope: z.enum(['this', 'all']).optional().describe('Of a series; this instance if left out'),
      }),
      needs: 'member',
      effect: 'changes',
      outside: true,
      assess: ({ answer, ...input }, caller, given) =>
        assessChange({ verb: ANSWERS[answer], ...input }, caller, given, (target, editor, signal) =>
          calendars.run('answerEvent', [target, answer, editor], signal),
        ),
      run: (_, context) => carryOut(context),
    }),
    tool({
      name: 'delete',
      description: 'Delete or cancel a calendar event. Its attendees are told.',
      input: z.object({
        id: z.string().trim(),
        scope: z.enum(['this', 'following', 'all']).optional().describe('Of a series; this instance if left out'),
      }),
      needs: 'member',
      effect: 'destructive',
      outside: true,
      assess: (input, caller, given) =>
        assessChange({ verb: 'Delete', ...input }, caller, given, (target, editor, signal) =>
          calendars.run('deleteEvent', [target, editor], signal),
        ),
      run: (_, context) => carryOut(context),
    }),
  ];
}

function assessment(change: Change, view: View): Assessment {
  const { verb, calendar, object, etag, text, before, after, recipients, scope } = change;
  const event = after ?? before;
  if (!event) throw new Error('A change has an event before or after it.');
  const ofSeries = (before ?? event).instance !== undefined || (before ?? event).repeat !== undefined;
  const what = ofSeries ? EXTENT[scope] : 'an event';
  const id = idOf(calendar, object, event.instance);
  const shown = (each: CalendarEvent): Record<string, unknown> => ({
    title: each.title,
    when: `${view.span(each)} (${view.timeZone})`,
    ...(each.repeat && { repeats: each.repeat }),
    ...(each.location && { where: each.location }),
  });
  // The arguments do not show the notes that are overwritten, or that somebody who is invited will read.
  const invites = before && after?.attendees.some((address) => !before.attendees.includes(address));
  const notesMatter = after && before?.notes && (invites || before.notes !== after.notes);
  const card = {
    calendar: calendar.name,
    ...(verb === 'Change' && before && after ? { now: shown(before), new: shown(after) } : { event: shown(event) }),
    ...(notesMatter ? { notes_now: excerpt(before.notes ?? '', 20_000) } : {}),
    ...(recipients.length > 0 && { tells: recipients.join(', ') }),
  };
  const effects: Effect[] = [
    { kind: verb === 'Delete' ? 'destroys' : 'acts', destination: calendar.name },
    ...recipients.map((destination) => ({ kind: 'mails' as const, destination })),
  ];
  const answers = Object.values<string>(ANSWERS).includes(verb);
  const obstacle = change.undelivered
    ? 'The event leaves its mail to a calendar app'
    : !calendar.invites && `Its server does not offer to deliver ${answers ? 'answers' : 'invitations'}`;
  const told = obstacle
    ? `${obstacle}, so ${recipients.join(', ')} may not hear of it.`
    : `Its server tells ${recipients.join(', ')}.`;
  const done = `${DONE[verb]} ${what} in ${calendar.name}: ${event.title}, ${view.span(event)} (${view.timeZone}).`;
  const result = {
    text: [done, after && `id: ${id}`, recipients.length > 0 && told].filter(Boolean).join('\n'),
    data: after ? view.data({ ...after, id, calendar: calendar.name }) : { id },
  };
  const changed = idOf(calendar, object, scope === 'this' ? change.instance : undefined);
  return {
    summary: `${verb} ${what}${recipients.length > 0 ? `, and tell its ${answers ? 'organizer' : 'attendees'}` : ''}`,
    details: labelled(card),
    subject: `${event.title}, ${view.span(event)}`,
    target: before ? changed : `${calendar.key} ${event.title} ${event.fromMs}`,
    effects,
    plan: { key: calendar.key, object, etag, text, changed, result } satisfies z.infer<typeof planSchema>,
  };
}
