// `hubbub import PROGRAM`: the plan, a question, and what was left behind.
import { resolve } from 'node:path';
import { loadCommandSettings } from '../../hub/config/settings.ts';
import { account, listOf } from '../../hub/config/values.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { print } from '../output.ts';
import { inTerminal } from '../serve.ts';
import { listed, planMove } from './move.ts';
import { isHome, usualFolder, type Program } from './programs.ts';

export interface ImportOptions {
  dryRun?: boolean;
  secrets?: boolean;
  yes?: boolean;
  owner?: string;
}

export async function importHome(program: Program, given: string | undefined, options: ImportOptions): Promise<void> {
  const settings = loadCommandSettings();
  const { title, name, marks } = program;
  const folder = resolve(given ?? usualFolder(program, settings.source.environment) ?? `.${name}`);
  if (!isHome(program, folder))
    throw new Refusal(`${folder} is no home of ${title}: it has no ${marks[0]}. Name the folder that has.`);
  const owner = listOf(account).safeParse(options.owner ?? '');
  if (!owner.success) throw new Refusal(`--owner: ${owner.error.issues[0]?.message}`);

  const move = await planMove(program, folder, settings, { secrets: options.secrets ?? false, owner: owner.data });
  const tellLeft = (): void =>
    print(move.left.length > 0 ? listed('\nLeft behind:', move.left) : '\nNothing is left behind.');
  if (move.carried.length === 0) {
    print(`${folder} has nothing new to import.`);
    return tellLeft();
  }
  print(listed(`The plan for ${folder}:`, move.carried));
  if (options.dryRun) {
    print('\nThis was a dry run, and nothing is changed.');
    return tellLeft();
  }
  if (!options.yes && !(await agrees())) return print('Nothing is changed.');
  print(['\nImported.', ...move.apply()].join('\n'));
  tellLeft();
}

async function agrees(): Promise<boolean> {
  if (!inTerminal()) throw new Refusal('Nothing is changed: there is no terminal to ask in. Add --yes to import this.');
  const { confirm } = await import('@clack/prompts');
  return (await confirm({ message: 'Import this?' })) === true;
}
