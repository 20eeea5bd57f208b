// A package is installed beside the old one, which holds its own dependencies, and the two folders change places.
import { existsSync, mkdtempSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import type { Source } from '../../hub/config/settings.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { PACKAGE_ROOT, VERSION } from '../../hub/runtime/package.ts';
import { parseJson } from '../../hub/runtime/text.ts';
import { attempt, run } from '../run.ts';
import type { Release } from './release.ts';

const GLOBAL = 'lib/node_modules/hubbub';
const manifest = z.object({ name: z.string(), version: z.string() });

export async function packageRelease(source: Source, wanted: string | undefined): Promise<Release> {
  if (!PACKAGE_ROOT.endsWith(GLOBAL))
    throw new Refusal(`${PACKAGE_ROOT} was not installed by "npm install --global". Upgrade it as you installed it.`);
  // npm would take any other word for the name of a stranger's package.
  const spec = wanted && (/^(git\+\w+|https?):/.test(wanted) ? wanted : [resolve(source.cwd, wanted)].find(existsSync));
  if (!spec) throw new Refusal('Name the new version: a tarball, the folder of a clone, or a git+https:// URL.');

  const stage = makeStage();
  const discard = (): void => rmSync(stage, { recursive: true, force: true });
  try {
    const flags = ['--ignore-scripts', '--loglevel=error'];
    await run('npm', ['pack', spec, '--pack-destination', stage, ...flags], source);
    const tarball = join(stage, readdirSync(stage)[0] ?? '');
    const read = async (path: string): Promise<string> =>
      (await attempt('tar', ['xzOf', tarball, `package/${path}`], source)).stdout;
    const { name, version = '' } = manifest.safeParse(parseJson(await read('package.json'))).data ?? {};
    if (name !== 'hubbub') throw new Refusal(`${wanted} is not a package of Hubbub.`);
    // A version that knows no hold would take in messages while the upgrade can still go back.
    if (version.localeCompare(VERSION, 'en', { numeric: true }) < 0 || !(await read('cmd/upgrade/hold.ts')))
      throw new Refusal(`${wanted} is older than this version. An upgrade only goes forward.`);
    const [fresh, old] = [join(stage, GLOBAL), join(stage, 'old')];
    return {
      from: VERSION,
      to: version,
      changelogs: {
        from: readFileSync(join(PACKAGE_ROOT, 'CHANGELOG.md'), 'utf8'),
        to: await read('CHANGELOG.md'),
      },
      async prepare(signal) {
        const args = ['install', '--global', '--prefix', stage, '--no-audit', '--no-fund', ...flags, tarball];
        await run('npm', args, source, signal);
      },
      async apply() {
        renameSync(PACKAGE_ROOT, old);
        renameSync(fresh, PACKAGE_ROOT);
      },
      async revert() {
        if (!existsSync(old)) return;
        if (!existsSync(fresh)) renameSync(PACKAGE_ROOT, fresh);
        renameSync(old, PACKAGE_ROOT);
      },
      discard,
    };
  } catch (error) {
    discard();
    throw error;
  }
}

function makeStage(): string {
  try {
    return mkdtempSync(join(dirname(PACKAGE_ROOT), '.hubbub-upgrade-'));
  } catch (error) {
    const mend = 'Install Hubbub under a folder of your own, with "npm install --global --prefix ~/.local".';
    throw new Refusal(`${PACKAGE_ROOT} cannot be replaced (${describeError(error)}). ${mend}`);
  }
}
