// `hubbub service`: the hub of this folder, run by systemd or launchd.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { delimiter, dirname, isAbsolute, join } from 'node:path';
import { loadCommandSettings, loadSettings, readSettings, type Settings } from '../../hub/config/settings.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { writeAtomically } from '../../hub/runtime/files.ts';
import { PACKAGE_ROOT } from '../../hub/runtime/package.ts';
import { askHub } from '../doctor/live.ts';
import { hubUrl } from '../hub-client.ts';
import { print } from '../output.ts';
import { MARK, type Definition, type Manager } from './manager.ts';
import { answers, belongsHere, findManager, waitFor } from './watch.ts';

/** What a service takes from this shell besides PATH. None is a secret, and .env cannot set them all. */
const CARRIED = ['XDG_DATA_HOME', 'XDG_CACHE_HOME', 'NODE_EXTRA_CA_CERTS', 'LANG'];
const NONE = 'No service is installed. "hubbub service install" makes one.';

export async function installService(): Promise<void> {
  const own = loadSettings();
  const manager = demandManager(own);
  const definition = define(own);
  const settings = settingsOfService(own, definition);
  const before = await manager.state();
  if (before && existsSync(before.folder) && !belongsHere(before, settings))
    throw new Refusal(`The service runs the hub in ${before.folder}. Run "hubbub service uninstall" first.`);
  if (!before?.active && (await askHub(settings)).running)
    throw new Refusal(
      `Something already runs at ${hubUrl(settings)}. If that is this hub, stop it with Ctrl-C in its terminal. If not, change HUB_PORT in .env.`,
    );

  const replaced = before && readFileSync(manager.file, 'utf8');
  if (before?.active) await manager.stop();
  writeAtomically(manager.file, manager.render(definition), 0o644);
  try {
    const when = await manager.enable();
    await manager.start();
    await waitFor(manager, () => answers(settings));
    print(`The hub answers at ${hubUrl(settings)}, run by ${manager.name}. ${when}\nIts log: ${manager.logCommand}`);
  } catch (error) {
    await manager.stop().catch(() => {});
    if (replaced === undefined) await manager.remove().catch(() => rmSync(manager.file, { force: true }));
    else {
      writeAtomically(manager.file, replaced, 0o644);
      await manager.enable();
      if (before?.active) await manager.start();
    }
    throw new Refusal(`${describeError(error)}\n${before ? 'The service is as it was.' : 'No service was installed.'}`);
  }
  if (replaced !== undefined && !replaced.includes(MARK)) {
    writeAtomically(`${manager.file}.before`, replaced);
    print(`Your own file is kept as ${manager.file}.before.`);
  }
}

export async function uninstallService(): Promise<void> {
  const manager = demandManager(readSettings());
  const state = await manager.state();
  if (!state) return print(NONE);
  await manager.stop();
  await manager.remove();
  print(`The service of ${state.folder} is stopped and removed. Its settings and data are kept.`);
}

export async function serviceStatus(): Promise<void> {
  const own = loadCommandSettings();
  const manager = demandManager(own);
  const state = await manager.state();
  if (!state) throw new Refusal(NONE);
  print(`${manager.name} has the hub in ${state.folder} (${manager.file}).\nIts log: ${manager.logCommand}`);
  if (!state.active && !state.crashed) throw new Refusal('It is stopped. "hubbub service install" there starts it.');
  const { live, finding } = await askHub(readSettings({ environment: define(own).environment, cwd: state.folder }));
  if (!live || !state.pid) throw new Refusal(`It does not answer. Its log ends:\n${await manager.lastLines()}`);
  print(`It is ${finding.text}, as process ${state.pid}.`);
}

function demandManager(settings: Settings): Manager {
  const manager = findManager(settings);
  if (manager) return manager;
  throw new Refusal('This machine has neither systemd nor launchd. Have its own supervisor run "hubbub start".');
}

function define({ hub, source }: Settings): Definition {
  // Node is looked up at each start, since its own path may hold a version that an update removes.
  const folders = [...hub.searchPath.split(delimiter), dirname(process.execPath)];
  const path = new Set(folders.filter((folder) => isAbsolute(folder) && !folder.endsWith('node_modules/.bin')));
  const carried = CARRIED.flatMap((name) => (source.environment[name] ? [[name, source.environment[name]]] : []));
  return {
    command: ['/usr/bin/env', 'node', join(PACKAGE_ROOT, 'cmd/hubbub.js'), 'start'],
    folder: source.cwd,
    environment: { PATH: [...path].join(delimiter), ...Object.fromEntries(carried) },
  };
}

/** A service reads .env and not this shell, and must still be the same hub. */
function settingsOfService(own: Settings, { command, folder, environment }: Definition): Settings {
  if ([folder, ...command, ...Object.values(environment)].some((text) => /\p{Cc}|[\s\\]$/u.test(text)))
    throw new Refusal(
      'A service cannot have a path with a line break, or one that ends in a space or "\\". Rename it.',
    );
  const settings = readSettings({ environment, cwd: folder });
  const unseen = [...own.variables].filter((name) => own.source.environment[name]?.trim() && !(name in environment));
  const lacking = `A service reads ${join(folder, '.env')}, and not this shell's ${unseen.join(', ')}.`;
  const essence = ({ hub, models, problems, telegram, discord, matrix, email }: Settings): string =>
    JSON.stringify([
      hub.dataDir,
      hub.host,
      hub.port,
      hub.token,
      models.model,
      problems,
      telegram,
      discord,
      matrix,
      email,
    ]);
  if (essence(settings) !== essence(own)) throw new Refusal(`${lacking} Put there what the hub needs.`);
  if (!settings.models.model)
    throw new Refusal(`No model is set in ${folder}. Run this in the folder with your .env, or "hubbub setup" first.`);
  if (unseen.length > 0) print(lacking);
  return settings;
}
