// One import, from reading the old home to the last write. It works beside a running hub, which caches none of this.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { setInEnvFile } from '../../hub/config/env-edit.ts';
import { readSettings, type Settings } from '../../hub/config/settings.ts';
import { describeError, errorCode, Refusal } from '../../hub/runtime/errors.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { DATABASE_FILE, lockFolder, openStore } from '../../hub/store/open.ts';
import { finishRestore } from '../../hub/store/restoring.ts';
import { Store } from '../../hub/store/store.ts';
import { MIGRATIONS } from '../wiring/schema.ts';
import { Ledger } from './ledger.ts';
import { planNotes, planSkills } from './plan-files.ts';
import { planSettings } from './plan-settings.ts';
import { joined, type Plan } from './plan.ts';
import type { Program } from './programs.ts';
import { addRecords } from './records.ts';
import { liesIn } from './source.ts';

export interface Move extends Plan {
  /** Returns what the person has to do next. */
  apply(): string[];
}

export interface MoveOptions {
  secrets: boolean;
  owner: string[];
}

export async function planMove(
  program: Program,
  folder: string,
  settings: Settings,
  options: MoveOptions,
): Promise<Move> {
  const { dataDir } = settings.hub;
  const envFile = join(settings.source.cwd, '.env');
  const inside = [envFile, dataDir].find((path) => liesIn(folder, path));
  if (inside)
    throw new Refusal(
      `${inside} lies in ${folder}, which the import never changes. Run this in the hub's own folder, outside the old home.`,
    );
  const home = await program.read(folder, settings.source.environment).catch((error: unknown) => {
    throw errorCode(error)
      ? new Refusal(`${folder} cannot be read (${describeError(error)}). Import as its user.`)
      : error;
  });

  using planning = new DisposableStack();
  const store = existingStore(dataDir, planning) ?? emptyStore(planning);
  const target = { program: program.name, dataDir, ledger: new Ledger(store) };
  const files = [planNotes(home.notes, target), await planSkills(home.skills, target, options.secrets)];
  const variableKey = (name: string): string => `${program.name} variable ${name} in ${envFile}`;
  const variables = planSettings(home.settings, settings, options.secrets, (name) =>
    target.ledger.has(variableKey(name)),
  );
  const after = readSettings({
    ...settings.source,
    environment: { ...settings.source.environment, ...variables.values },
  });
  const recordOptions = { program: program.name, settings: after, owner: options.owner, nowMs: Date.now() };
  const records = rolledBack(store, () => addRecords(home, store, recordOptions));

  const apply = (): string[] => {
    using opened = new DisposableStack();
    const live = existingStore(dataDir, opened) ?? newStore(dataDir, opened);
    const ledger = new Ledger(live);
    // Each step is whole or absent, so an import that was cut off is finished by the next.
    for (const { key, write } of files.flatMap(({ writes }) => writes)) {
      write();
      live.unflushed(() => ledger.add(key));
    }
    live.transaction(() => addRecords(home, live, recordOptions));
    const changesSettings = variables.carried.length > 0;
    if (changesSettings) setInEnvFile(envFile, variables.values);
    for (const name of Object.keys(variables.values)) ledger.add(variableKey(name));
    return [
      ...(changesSettings
        ? [`Stop ${program.title}, since a bot cannot serve both. Then start or restart the hub.`]
        : []),
      ...(ledger.toResume().length > 0
        ? [`Once ${program.title} is stopped, "hubbub import resume" starts the schedules.`]
        : []),
    ];
  };
  return { ...joined(...files, variables, records, { carried: [], left: home.left }), apply: () => explained(apply) };
}

function explained(apply: () => string[]): string[] {
  try {
    return apply();
  } catch (error) {
    if (!errorCode(error)) throw error;
    throw new Refusal(
      `The import stopped half way (${describeError(error)}). Mend that, and run it again for the rest.`,
    );
  }
}

/** A list under its heading. Nothing from the old home can pose as a line of its own. */
export function listed(heading: string, lines: string[]): string {
  return [heading, ...lines.map((line) => `  - ${oneLine(line, Infinity)}`)].join('\n');
}

/** The hub's database as it is. It is not migrated here, since an older hub may be running on it. */
export function existingStore(dataDir: string, opened: DisposableStack): Store | undefined {
  const path = join(dataDir, DATABASE_FILE);
  if (!existsSync(path)) return undefined;
  const store = new Store(opened.use(new DatabaseSync(path, { timeout: 10_000 })));
  if (store.number('PRAGMA user_version') !== Math.max(...MIGRATIONS.map(({ version }) => version)))
    throw new Refusal(`${path} comes from another release of Hubbub. Start this one on it once, and import again.`);
  return store;
}

function newStore(dataDir: string, opened: DisposableStack): Store {
  opened.defer(lockFolder(dataDir));
  finishRestore(dataDir);
  const store = openStore(dataDir, MIGRATIONS);
  opened.use(store.database);
  return store;
}

/** A plan for a hub that has no data yet leaves none. */
function emptyStore(opened: DisposableStack): Store {
  const store = new Store(opened.use(new DatabaseSync(':memory:')));
  for (const { sql } of MIGRATIONS.toSorted((a, b) => a.version - b.version)) store.database.exec(sql);
  return store;
}

function rolledBack(store: Store, work: () => Plan): Plan {
  return store.transaction(() => {
    store.database.exec('SAVEPOINT plan');
    const plan = work();
    store.database.exec('ROLLBACK TO plan');
    return plan;
  });
}
