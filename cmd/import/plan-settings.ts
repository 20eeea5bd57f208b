// Which variables go into .env. None that is set changes, and none is written that would keep the hub from starting.
import { join } from 'node:path';
import { envLine } from '../../hub/config/env-edit.ts';
import { parseEnvFile } from '../../hub/config/env-file.ts';
import { readSettings, type Settings } from '../../hub/config/settings.ts';
import type { Values } from '../setup/interview.ts';
import type { Setting } from './home.ts';
import type { Plan } from './plan.ts';
import { readText } from './source.ts';

export function planSettings(
  wanted: Setting[],
  settings: Settings,
  withSecrets: boolean,
  wasImported: (name: string) => boolean,
): Plan & { values: Values } {
  const { cwd, environment } = settings.source;
  const inFile = parseEnvFile(readText(join(cwd, '.env')) ?? '').values;
  const plan: Plan & { values: Values } = { carried: [], left: [], values: {} };
  const current = (name: string): string | undefined =>
    plan.values[name] || environment[name]?.trim() || inFile[name]?.trim();
  const unset = (values: Values): Values =>
    Object.fromEntries(Object.entries(values).filter(([name]) => !current(name)));

  /** Why the hub could not start with these too. */
  const problemWith = (values: Values): string | undefined => {
    const tried = readSettings({ cwd, environment: { ...environment, ...plan.values, ...values } });
    return tried.problems.find((problem) => !settings.problems.includes(problem));
  };

  for (const { label, values = {}, secrets = {}, rivals = [] } of wanted) {
    const differing = Object.entries({ ...values, ...secrets }).find(
      ([name, value]) => current(name) && current(name) !== value.trim(),
    );
    const taken = rivals.find(current) ?? differing?.[0];
    if (taken) {
      plan.left.push(`${label}: ${taken} is set already, and stays.`);
      continue;
    }
    const removed = Object.keys(unset({ ...values, ...secrets })).find(wasImported);
    if (removed) {
      plan.left.push(`${label}: ${removed} was imported before, and has been removed since.`);
      continue;
    }
    const held = withSecrets ? [] : Object.keys(unset(secrets));
    if (held.length > 0) plan.left.push(`${label}: only --secrets copies ${held.join(', ')}.`);
    const fresh = unset(withSecrets ? { ...values, ...secrets } : values);
    if (Object.keys(fresh).length === 0) continue;
    const shown = Object.entries(fresh).map(([name, value]) => envLine(name, name in secrets ? '...' : value));
    const problem = settings.compose
      ? `Under Compose the hub cannot write to .env. Put there: ${shown.join(' ')}`
      : problemWith(fresh);
    if (problem) plan.left.push(`${label}: ${problem}`);
    else {
      plan.carried.push(`${label}: ${shown.join(' ')}`);
      Object.assign(plan.values, fresh);
    }
  }
  return plan;
}
