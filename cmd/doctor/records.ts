// What the data folder says. It is only read, and never made.
import { accessSync, constants, existsSync, statfsSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { z } from 'zod';
import type { Settings } from '../../hub/config/settings.ts';
import { Directory } from '../../hub/directory/directory.ts';
import type { Group } from '../../hub/directory/groups.ts';
import { budgetNotice, isLow, moneyBudgets } from '../../hub/models/budgets.ts';
import { totalTokens, Usage } from '../../hub/models/usage.ts';
import { Outbox } from '../../hub/outbound/outbox.ts';
import { Tasks } from '../../hub/queue/tasks.ts';
import { systemClock } from '../../hub/runtime/clock.ts';
import { describeError } from '../../hub/runtime/errors.ts';
import { counted, oneLine } from '../../hub/runtime/text.ts';
import { DATABASE_FILE } from '../../hub/store/open.ts';
import { Store } from '../../hub/store/store.ts';
import { MIGRATIONS } from '../wiring/schema.ts';
import { fail, ok, warn, type Finding } from './finding.ts';

const LEAST_FREE_BYTES = 100 * 2 ** 20;
const MOST_COUNTED = 1000;

export interface Records {
  findings: Finding[];
  groups: Group[];
  /** Unset where the database cannot say. */
  hasOwner?: boolean;
}

export function readRecords(settings: Settings): Records {
  const { dataDir } = settings.hub;
  const folder = checkFolder(dataDir);
  const nothing = { findings: [folder], groups: [] };
  const path = join(dataDir, DATABASE_FILE);
  if (!existsSync(path)) return { ...nothing, hasOwner: false };
  try {
    using database = new DatabaseSync(path, { readOnly: true, timeout: 2000 });
    const store = new Store(database);
    const format = store.number('PRAGMA user_version') ?? 0;
    const latest = Math.max(...MIGRATIONS.map(({ version }) => version));
    if (format > latest)
      return { ...nothing, findings: [fail('data', `${path} comes from a newer release. Upgrade Hubbub.`)] };
    const damage = store.get(z.object({ quickCheck: z.string() }), 'PRAGMA quick_check(1)')?.quickCheck;
    if (damage !== 'ok') throw new Error(oneLine(damage ?? '', 200));
    // The next start brings an older format up to date.
    if (format < latest) return nothing;
    const directory = new Directory(store, () => true);
    const groups = directory.groups.list();
    const findings = [folder, ...checkQueue(store), ...checkBudgets(store, groups, settings)];
    return { findings, groups, hasOwner: directory.people.hasOwner() };
  } catch (error) {
    const text = `${path} cannot be read (${describeError(error)}). Check the disk, or restore a backup into an empty folder.`;
    return { ...nothing, findings: [fail('data', text)] };
  }
}

function checkFolder(dataDir: string): Finding {
  let nearest = dataDir;
  while (!existsSync(nearest)) nearest = dirname(nearest);
  try {
    if (!statSync(nearest).isDirectory()) throw new Error(`${nearest} is a file`);
    accessSync(nearest, constants.W_OK | constants.X_OK);
    const { bavail, bsize } = statfsSync(nearest);
    if (bavail * bsize < LEAST_FREE_BYTES)
      return fail('data', `The disk of ${dataDir} is nearly full. Free some space.`);
    const state =
      nearest === dataDir ? `${((bavail * bsize) / 2 ** 30).toFixed(1)} GB free` : 'made at the first start';
    return ok('data', `${dataDir} (${state})`);
  } catch (error) {
    return fail('data', `${dataDir} cannot be used (${describeError(error)}). Set DATA_DIR to a folder of yours.`);
  }
}

function checkQueue(store: Store): Finding[] {
  const tasks = new Tasks(store, systemClock).failed(MOST_COUNTED);
  const sends = new Outbox(store, systemClock).unsent(MOST_COUNTED).filter(({ error }) => error);
  const [[task], [send]] = [tasks, sends];
  return [
    task && `${counted(tasks.length, 'task')} set aside. See "hubbub trace ${task.id}", and retry in the dashboard.`,
    send &&
      `${counted(sends.length, 'message')} not sent (${send.chat}: ${oneLine(send.error ?? '', 200)}). See the dashboard's queue.`,
  ].flatMap((text) => (text ? [warn('queue', text)] : []));
}

function checkBudgets(store: Store, groups: Group[], { hub, models }: Settings): Finding[] {
  const usage = new Usage(store, systemClock, hub.timeZone);
  const spent = (budget: number | undefined, groupId?: string): boolean =>
    budget !== undefined && totalTokens(usage.since(usage.today(), groupId)) >= budget;
  return [
    ...moneyBudgets(models, usage, groups).filter(isLow).map(budgetNotice),
    ...(spent(models.dailyTokenBudget) ? ["Today's tokens are spent. Raise DAILY_TOKEN_BUDGET, or wait a day."] : []),
    ...groups
      .filter(({ id, dailyTokens }) => spent(dailyTokens, id))
      .map(({ name }) => `${name} has spent today's tokens. Raise its budget with groups_update, or wait a day.`),
  ].map((text) => warn('budget', text));
}
