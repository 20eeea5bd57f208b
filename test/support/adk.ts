// What the checks of agent/adk/ share.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from './install.ts';
import { ROOT } from './world.ts';

const FOLDER = join(ROOT, 'agent/adk');
export const MYPY = 'mypy==2.5.0';

/** The lines of its requirements.txt, with their versions. */
export function adkRequirements() {
  const versions = JSON.parse(readFileSync(join(ROOT, 'agent/versions.json'), 'utf8'));
  const lines = readFileSync(join(FOLDER, 'requirements.txt'), 'utf8').match(/^\w.*/gm)!;
  return lines.map((line) => line.replace(/\$\{(\w+)\}/, (_, name) => versions[name]));
}

/** What a checker has against it. */
export function findings(program: string, args: string[]) {
  return run(program, args, { cwd: FOLDER }).then(
    () => '',
    (error) => `${error.message}\n${error.stdout}`,
  );
}
