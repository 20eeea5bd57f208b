// The accounts together, as one caller may see them. One that is down or slow costs no other its answer.
import { join } from 'node:path';
import pLimit from 'p-limit';
import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import { isAmong, type Groups } from '../../hub/directory/groups.ts';
import { SECOND_MS, type Clock } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import type { Health } from '../../hub/runtime/health.ts';
import { runIsolated } from '../../hub/runtime/isolated.ts';
import { withinTime } from '../time-limit.ts';
import type { Account, Calendar } from './account.ts';
import type { CalendarEvent, Doubt } from './event.ts';
import type { Search } from './ics/read.ts';
import type { JOBS } from './jobs.ts';

/** Less than the minute that MCP clients wait, so that they hear which account is slow. */
const TIMEOUT_MS = 45 * SECOND_MS;

const MAX_MEMORY_MB = 1024;

type Jobs = typeof JOBS;

export interface Listed extends CalendarEvent {
  id: string;
  calendar: string;
}

export interface Agenda {
  events: Listed[];
  calendars: Calendar[];
  doubts: Doubt[];
  /** A sentence for each account or calendar that could not be read. */
  failures: string[];
}

export interface Place {
  account: Account;
  calendar: Calendar;
}

export type Query = Omit<Search, 'addresses'> & { calendar?: string };

export function idOf({ key }: Calendar, object: string, instance?: string): string {
  return [key, object, instance].filter(Boolean).join('/');
}

export function namesOf({ calendars }: Agenda): string {
  return calendars.map(({ name, writable }) => (writable ? name : `${name} (read-only)`)).join(', ');
}

function isCalled({ name }: Calendar, wanted: string): boolean {
  const [account = '', ...own] = name.toLowerCase().split('/');
  return [name.toLowerCase(), account, own.join('/')].includes(wanted.toLowerCase());
}

export class Calendars {
  readonly #accounts: Account[];
  readonly #clock: Clock;
  readonly #groups?: Groups;
  /** Each account's last failure, until it answers again. */
  readonly #failures = new Map<Account, string>();
  /** Each worker may take a large heap. */
  readonly #working = pLimit(3);

  constructor(accounts: Account[], clock: Clock, groups?: Groups) {
    this.#accounts = accounts;
    this.#clock = clock;
    this.#groups = groups;
  }

  health(): Health {
    const detail = [...this.#failures.values()].join(' ');
    return detail ? { name: 'calendar', state: 'degraded', detail } : { name: 'calendar', state: 'ok' };
  }

  of({ groupId }: Caller): Account[] {
    const group = this.#groups?.get(groupId);
    return this.#accounts.filter(({ settings }) => group && isAmong(group, settings.groups));
  }

  inTime<T>(signal: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    const limit = { what: 'The calendar', timeoutMs: TIMEOUT_MS, clock: this.#clock };
    return withinTime({ ...limit, signal: signal ?? new AbortController().signal }, work);
  }

  run<Name extends keyof Jobs>(
    name: Name,
    args: Parameters<Jobs[Name]>,
    signal: AbortSignal,
  ): Promise<ReturnType<Jobs[Name]>> {
    return this.#working(() =>
      runIsolated({
        module: join(import.meta.dirname, 'worker.ts'),
        input: { name, args },
        output: z.custom<ReturnType<Jobs[Name]>>(),
        maxMemoryMb: MAX_MEMORY_MB,
        tooLarge: `It holds too much to be read within ${MAX_MEMORY_MB} MB. Ask for a shorter range.`,
        signal,
      }),
    );
  }

  async agenda(accounts: Account[], query: Query, signal?: AbortSignal): Promise<Agenda> {
    const parts = await Promise.all(
      narrowed(accounts, query.calendar).map(async (account) => {
        const part = await this.inTime(signal, (limited) => this.#read(account, query, limited)).catch(
          (error: unknown): Agenda => {
            signal?.throwIfAborted();
            return { events: [], calendars: [], doubts: [], failures: [unread(account.settings.name, error)] };
          },
        );
        if (part.failures.length > 0) this.#failures.set(account, part.failures.join(' '));
        else this.#failures.delete(account);
        return part;
      }),
    );
    return {
      events: parts.flatMap(({ events }) => events).toSorted((a, b) => a.fromMs - b.fromMs || b.toMs - a.toMs),
      calendars: parts.flatMap(({ calendars }) => calendars),
      doubts: parts.flatMap(({ doubts }) => doubts),
      failures: parts.flatMap(({ failures }) => failures),
    };
  }

  async #read(account: Account, { calendar: wanted, ...search }: Query, signal: AbortSignal): Promise<Agenda> {
    const all = await account.calendars(signal);
    if (all.length === 0) throw new Refusal('The account has no calendar yet. Make one in a calendar app.');
    const failures: string[] = [];
    const fetched = await pLimit(4).map(
      all.filter((calendar) => !wanted || isCalled(calendar, wanted)),
      async (calendar) => {
        try {
          return [{ calendar, download: await account.download(calendar, search.range, signal) }];
        } catch (error) {
          failures.push(unread(calendar.name, error));
          return [];
        }
      },
    );
    const calendars = fetched.flat().map(({ calendar }) => calendar);
    const downloads = fetched.flat().map(({ download }) => download);
    const addresses = all[0]?.addresses ?? [];
    const found = downloads.length > 0 ? await this.run('read', [downloads, { ...search, addresses }], signal) : [];
    const events = calendars.flatMap((calendar, index) =>
      (found[index]?.events ?? []).map((event) => ({
        ...event,
        id: idOf(calendar, event.object, event.instance),
        calendar: calendar.name,
      })),
    );
    return { events, calendars, doubts: found.flatMap(({ doubts }) => doubts), failures };
  }

  /** The calendar of an id or a plan, if it is the caller's and can be changed. */
  async withKey(caller: Caller, key: string, signal: AbortSignal): Promise<Place> {
    const account = this.of(caller).find(({ settings }) => settings.name === key.split('.')[0]);
    const calendar = (await account?.calendars(signal))?.find((each) => each.key === key);
    if (!account || !calendar) throw new Refusal('That is no id of an event. Take one from calendar_events.');
    if (!calendar.writable) throw new Refusal('That calendar can only be read. Change the event where it comes from.');
    return { account, calendar };
  }

  /** Where a new event goes. Among several, nothing is guessed: one of them may be shared with others. */
  async forNew(caller: Caller, wanted: string | undefined, signal: AbortSignal): Promise<Place> {
    const listed = await Promise.all(
      narrowed(this.of(caller), wanted).map(async (account) => {
        try {
          return (await account.calendars(signal)).map((calendar) => ({ account, calendar }));
        } catch (error) {
          throw new Refusal(unread(account.settings.name, error));
        }
      }),
    );
    const writable = listed.flat().filter(({ calendar }) => calendar.writable);
    const [place, another] = writable.filter(({ calendar }) => !wanted || isCalled(calendar, wanted));
    if (place && !another) return place;
    if (writable.length === 0)
      throw new Refusal(
        'That calendar can only be read. The owner can add a CalDAV account with "hubbub setup calendar".',
      );
    throw new Refusal(`Say which calendar: ${writable.map(({ calendar }) => calendar.name).join(', ')}.`);
  }
}

/** A name that starts with an account's needs no other account to be up. */
function narrowed(accounts: Account[], wanted: string | undefined): Account[] {
  const named = accounts.filter(({ settings }) => settings.name === wanted?.toLowerCase().split('/')[0]);
  return named.length > 0 ? named : accounts;
}

function unread(name: string, error: unknown): string {
  return `The calendar "${name}" could not be read. ${describeError(error)}`;
}
