// `hubbub upgrade`. From the old hub's stop until the hold is released nothing is acknowledged, so until then
// the backup is all that there is, and going back to it loses nothing.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { confirm } from '@clack/prompts';
import { loadCommandSettings, type Settings } from '../../hub/config/settings.ts';
import { SECOND_MS, sleep, systemClock } from '../../hub/runtime/clock.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { IS_CLONE } from '../../hub/runtime/package.ts';
import { DATABASE_FILE, isLocked, LOCK_FILE, lockFolder } from '../../hub/store/open.ts';
import { keepBackup } from '../backup/rotate.ts';
import { print } from '../output.ts';
import { inTerminal } from '../serve.ts';
import type { Manager } from '../service/manager.ts';
import { answers, belongsHere, findManager, waitFor } from '../service/watch.ts';
import { cloneRelease } from './clone.ts';
import { formatOf, revertData } from './data.ts';
import { takeHold, type Hold } from './hold.ts';
import { doctorsFailures, launchOnce, temporaryHub } from './installed.ts';
import { packageRelease } from './package.ts';
import { upgradeSteps, type Release } from './release.ts';

const KEPT_BACKUPS = 2;
/** How long the new hub has to stay up once it is at work. */
const STEADY_MS = 3 * SECOND_MS;

export interface UpgradeOptions {
  yes?: boolean;
  from?: string;
  doctor: boolean;
}

interface Upgrade {
  settings: Settings;
  release: Release;
  /** Unset if the hub is not running. */
  service?: Manager;
  hold: Hold;
  signal: AbortSignal;
}

export async function upgrade(wanted: string | undefined, options: UpgradeOptions): Promise<void> {
  const settings = loadCommandSettings();
  const { hub, source } = settings;
  if (!existsSync(join(hub.dataDir, DATABASE_FILE)))
    throw new Refusal(`No hub has run on ${hub.dataDir}. Run this in the folder with your .env.`);
  if (options.from && !IS_CLONE) throw new Refusal('--from is for a clone. Leave it out.');
  const service = await runningService(settings);
  const release = await (IS_CLONE ? cloneRelease(source, wanted, options.from) : packageRelease(source, wanted));
  if (!release) return print('Hubbub is up to date.');

  using cleanUp = new DisposableStack();
  cleanUp.defer(() => release.discard());
  await agree(release, options);
  const hold = takeHold(hub.dataDir);
  cleanUp.defer(() => hold.release());
  const interrupted = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP'])
    process.on(name, () => interrupted.abort(new Refusal('The upgrade was interrupted.')));
  // The old version of one that is pulled already cannot be asked what was wrong before.
  const withDoctor = options.doctor && !options.from;
  await carryOut({ settings, release, service, hold, signal: interrupted.signal }, withDoctor);
  if (!withDoctor) print('"hubbub doctor" checks the model, the channels and the servers.');
}

async function runningService(settings: Settings): Promise<Manager | undefined> {
  const manager = findManager(settings);
  const state = await manager?.state();
  const { dataDir } = settings.hub;
  const inUse = isLocked(join(dataDir, LOCK_FILE));
  if (state?.active && belongsHere(state, settings)) {
    if (inUse || !state.pid) return manager;
    throw new Refusal(`The service does not use ${dataDir}. Run this with the service's DATA_DIR.`);
  }
  if (!inUse) return undefined;
  const mend = state?.active
    ? `Run this in ${state.folder}, the service's folder.`
    : 'Stop it first. After "hubbub service install", an upgrade restarts it for you.';
  throw new Refusal(`The hub is running, and not as this folder's service. ${mend}`);
}

async function agree({ from, to, changelogs }: Release, { yes }: UpgradeOptions): Promise<void> {
  const steps = upgradeSteps(changelogs);
  print(`From ${from} to ${to}, the changelog has ${steps.length > 0 ? 'these' : 'no'} upgrade steps.`);
  if (steps.length > 0) print(`\n${steps.join('\n\n')}\n`);
  if (yes) return;
  if (!inTerminal()) throw new Refusal('Nothing was changed. Add --yes to upgrade.');
  if ((await confirm({ message: 'Upgrade now?' })) !== true) throw new Refusal('Nothing was changed.');
}

async function carryOut(deps: Upgrade, withDoctor: boolean): Promise<void> {
  const { settings, release, service, hold, signal } = deps;
  const { source } = settings;
  print('Getting ready.');
  await release.prepare?.(signal);
  const failing = withDoctor ? (await doctorsFailures(source, signal)).map(({ area }) => area) : undefined;

  const hub = service ?? temporaryHub(source);
  let backup: string | undefined;
  let format: number | undefined;
  let started = false;
  try {
    await service?.stop();
    {
      // No other hub may start between the backup and the new code.
      using locked = new DisposableStack();
      locked.defer(lockFolder(settings.hub.dataDir));
      format = formatOf(settings.hub);
      ({ path: backup } = await keepBackup('before-upgrade', KEPT_BACKUPS, { workspaces: false, signal }, settings));
      print(`Backed up to ${backup}. Installing ${release.to}.`);
      await release.apply();
    }
    await launchOnce(source, signal);
    if (failing) await demandNoNewFailure(deps, failing);
    started = true;
    await hub.start();
    await waitFor(hub, () => hold.isReached(), signal);
    if (!service) await hub.stop();
  } catch (error) {
    await hub.stop();
    return goBack(deps, signal.aborted ? signal.reason : error, started ? backup : undefined);
  }

  hold.release();
  try {
    if (service) await waitUntilSteady(service, settings);
  } catch (error) {
    // It may have acknowledged messages by now, so its data stays.
    if (formatOf(settings.hub) !== format)
      throw new Refusal(
        `${describeError(error)}\n${release.to} stays, because it may have taken in messages, and ${release.from} cannot read its data. Run "hubbub doctor". The data from before is in ${backup}.`,
      );
    await hub.stop();
    return goBack(deps, error, undefined);
  }
  print(`Upgraded to ${release.to}. ${service ? 'The hub answers.' : 'The hub started, and is stopped as it was.'}`);
}

async function waitUntilSteady(service: Manager, settings: Settings): Promise<void> {
  await waitFor(service, () => answers(settings));
  await sleep(systemClock, STEADY_MS);
  await waitFor(service, () => answers(settings));
}

async function demandNoNewFailure({ settings, signal }: Upgrade, failing: string[]): Promise<void> {
  const found = (await doctorsFailures(settings.source, signal)).filter(({ area }) => !failing.includes(area));
  if (found.length === 0) return;
  const lines = found.map(({ area, text }) => `  ${area}: ${text}`);
  throw new Refusal(['Doctor finds what it did not find before (--no-doctor upgrades anyway):', ...lines].join('\n'));
}

/** With a `backup`, the data goes back too. */
async function goBack({ settings, release, service, hold }: Upgrade, cause: unknown, backup?: string): Promise<never> {
  print(`${describeError(cause)}\nGoing back to ${release.from}.`, process.stderr);
  try {
    await release.revert();
    const changed = backup && (await revertData(backup, settings.hub));
    if (changed) print(`Files that changed during the upgrade are saved in ${changed}.`);
    await launchOnce(settings.source);
    hold.release();
    await service?.start();
    if (service) await waitFor(service, () => answers(settings));
  } catch (error) {
    const data = backup ? ` The data from before is in ${backup}.` : '';
    throw new Refusal(`Going back failed too: ${describeError(error)}\nRun "hubbub doctor".${data}`);
  }
  throw new Refusal(`The upgrade failed. ${release.from} is back${service ? ' and answers' : ''}, with all its data.`);
}
