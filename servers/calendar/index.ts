// The owner's calendars, over CalDAV or read from an ICS address.
import type { Settings } from '../../hub/config/settings.ts';
import { isAmong, type Groups } from '../../hub/directory/groups.ts';
import { DAY_MS, systemClock, type Clock } from '../../hub/runtime/clock.ts';
import type { Health } from '../../hub/runtime/health.ts';
import type { Server } from '../server.ts';
import { Account } from './account.ts';
import { Calendars, namesOf } from './calendars.ts';
import { changingTools } from './changing.ts';
import { readingTools } from './reading.ts';
import { Seen } from './seen.ts';

interface CalendarDeps {
  settings: Settings;
  groups: Groups;
  clock: Clock;
}

function accountsOf({ calendar, hub, secrets }: Settings, clock: Clock): Account[] {
  return calendar.accounts.map((each) => new Account(each, { dataDir: hub.dataDir, secrets, clock }));
}

export function server({ settings, groups, clock }: CalendarDeps): Server {
  const accounts = accountsOf(settings, clock);
  const calendars = new Calendars(accounts, clock, groups);
  const deps = { calendars, seen: new Seen(), timeZone: settings.hub.timeZone, clock };
  return {
    name: 'calendar',
    deferred: true,
    tools: [...readingTools(deps), ...changingTools(deps)],
    offeredTo: (group) => settings.calendar.accounts.some((each) => isAmong(group, each.groups)),
    health: () => calendars.health(),
  };
}

/** Reads the coming week of each account. */
export function check(settings: Settings): Promise<Health[]> {
  const accounts = accountsOf(settings, systemClock);
  const all = new Calendars(accounts, systemClock);
  const range = { fromMs: systemClock.now(), toMs: systemClock.now() + 7 * DAY_MS };
  return Promise.all(
    accounts.map(async (account): Promise<Health> => {
      const agenda = await all.agenda([account], { range, timeZone: settings.hub.timeZone });
      if (agenda.failures.length > 0) return { name: 'calendar', state: 'down', detail: agenda.failures.join(' ') };
      return { name: 'calendar', state: 'ok', detail: namesOf(agenda) };
    }),
  );
}
