// Where notes and skills go. All of them become the owner's alone, and none takes the place of a file that is there.
import { hash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { MAIN_GROUP } from '../../hub/directory/groups.ts';
import { OWNER_ID } from '../../hub/directory/people.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { pathInside, writeAtomically } from '../../hub/runtime/files.ts';
import { counted } from '../../hub/runtime/text.ts';
import { isNameable, PINNED_CHARS, uriOf, groupPlace, type Place } from '../../servers/memory/scopes.ts';
import { pathsIn, replaceFolder } from '../../servers/skills/folders.ts';
import { withPlainName } from '../../servers/skills/front-matter.ts';
import { ownSkillsFolder, parseSkill, readLibrary, SKILL_FILE, skillsOf } from '../../servers/skills/library.ts';
import type { Note } from './home.ts';
import type { Ledger } from './ledger.ts';
import type { Plan } from './plan.ts';
import { readText } from './source.ts';

/** As much as a shell is given of one skill. */
const MAX_SKILL = { files: 2000, bytes: 50 * 2 ** 20 };

/** The names under which skills' scripts keep a login beside them. */
const SECRET_FILE =
  /(^|[/_.-])(credentials?|secrets?|tokens?|cookies|passwords?|api_?keys?|service[_-]account)([_.-][^/]*)?\.(json|ya?ml|toml|ini|txt|pickle)$|(^|\/)(credentials|token|auth\.json|id_(rsa|ecdsa|ed25519))$|\.(env|pem|key|p12)$/i;

const userPlace = (path: string): Place => ({ scope: 'user', folder: `users/${OWNER_ID}`, path });
const PINS: Record<NonNullable<Note['role']>, Place> = {
  persona: groupPlace(MAIN_GROUP, 'persona.md'),
  rules: userPlace('persona.md'),
  profile: userPlace('profile.md'),
  memory: groupPlace(MAIN_GROUP, 'profile.md'),
};

export interface FilePlan extends Plan {
  writes: { key: string; write: () => void }[];
}

interface Target {
  program: string;
  dataDir: string;
  ledger: Ledger;
}

export function planNotes(notes: Note[], { program, dataDir, ledger }: Target): FilePlan {
  const plan: FilePlan = { carried: [], left: [], writes: [] };
  const fileOf = ({ folder, path }: Place): string => join(dataDir, 'memory', folder, path);
  let plain = 0;
  for (const { from, text, role } of notes) {
    const keyOf = (written: string): string => `${program} note ${hash('sha256', `${from}\n${written}`)}`;
    const key = keyOf(text);
    if (ledger.has(key)) continue;
    const content = `${text}\n`;
    const unpinned = userPlace(`${program}/${from.normalize('NFC')}`);
    // The start of a long persona still serves. A long memory serves better by search.
    const pin = role && (role !== 'memory' || text.length <= PINNED_CHARS) ? PINS[role] : undefined;
    const places = [...(pin ? [pin] : []), unpinned];
    // The old agent has written on since an earlier import, whose copy is as it was made.
    const grown = places.find((each) => {
      const here = readText(fileOf(each))?.trimEnd();
      return here && text.startsWith(here) && ledger.has(keyOf(here));
    });
    if (grown) {
      const [file, before] = [fileOf(grown), readText(fileOf(grown))];
      plan.writes.push({ key, write: () => readText(file) === before && writeAtomically(file, content) });
      plan.carried.push(`${from}: its new end, added to ${uriOf(grown)}`);
      continue;
    }
    const place = places.find((each) => !existsSync(fileOf(each)) || readText(fileOf(each)) === content);
    if (!place) plan.left.push(`${from}: ${uriOf(unpinned)} is there already with another text, and stays.`);
    else if (!place.path.split('/').every(isNameable)) plan.left.push(`${from}: a note cannot have that name.`);
    else {
      const file = fileOf(place);
      plan.writes.push({ key, write: () => existsSync(file) || writeAtomically(file, content) });
      if (!role) plain++;
      else plan.carried.push(`${from}: ${uriOf(place)}, ${howKept(text, place, pin)}`);
    }
  }
  if (plain > 0) plan.carried.push(`${counted(plain, 'note')}: under ${uriOf(userPlace(program))}/`);
  return plan;
}

function howKept(text: string, place: Place, pin: Place | undefined): string {
  if (!pin) return 'found by search, since it is too long for every prompt';
  if (place !== pin) return `found by search, since ${uriOf(pin)} is there already`;
  return text.length > PINNED_CHARS
    ? `its first ${counted(PINNED_CHARS, 'character')} in every prompt`
    : 'in every prompt';
}

export async function planSkills(
  folders: string[],
  { program, dataDir, ledger }: Target,
  withSecrets: boolean,
): Promise<FilePlan> {
  const plan: FilePlan = { carried: [], left: [], writes: [] };
  const own = skillsOf((await readLibrary(dataDir)).skills, MAIN_GROUP).filter(({ shipped }) => !shipped);
  const seen = new Set<string>();
  for (const folder of folders) {
    try {
      // A skill's paths start from its folder here.
      const text = withPlainName(readText(join(folder, SKILL_FILE)) ?? '').replace(
        /\{baseDir\}|\$\{HERMES_SKILL_DIR\}/g,
        '.',
      );
      const { name } = await parseSkill(text);
      const key = `${program} skill ${name}`;
      if (seen.has(name)) throw new Refusal(`Another one is called ${name}, and goes before ${folder}.`);
      seen.add(name);
      const target = pathInside(ownSkillsFolder(dataDir, MAIN_GROUP), name);
      const isNew = !ledger.has(key);
      if (isNew) {
        if (existsSync(target) || own.some((skill) => skill.name === name))
          throw new Refusal('Hubbub has one of that name, which stays.');
        const files = [{ path: SKILL_FILE, text }, ...otherFiles(folder)];
        plan.writes.push({ key, write: () => existsSync(target) || replaceFolder(target, files) });
        plan.carried.push(`The skill ${name}, with ${counted(files.length, 'file')}`);
        const skipped = readdirSync(folder, { recursive: true, withFileTypes: true }).filter(
          (entry) => entry.isSymbolicLink() || entry.name === '.env',
        );
        if (skipped.length > 0)
          plan.left.push(
            `Of the skill ${name}: ${skipped.map((entry) => entry.name).join(', ')}. Links and hidden files are not copied.`,
          );
      }
      if (!isNew && !existsSync(target)) continue;
      for (const path of pathsIn(folder).filter((each) => SECRET_FILE.test(each))) {
        const [fileKey, file] = [`${key} ${path}`, pathInside(target, path)];
        if (ledger.has(fileKey) || existsSync(file)) continue;
        if (withSecrets) {
          const bytes = readFileSync(join(folder, path));
          plan.writes.push({ key: fileKey, write: () => existsSync(file) || writeAtomically(file, bytes) });
          plan.carried.push(`Of the skill ${name}: ${path}, which may hold a secret`);
        } else plan.left.push(`Of the skill ${name}: only --secrets copies ${path}.`);
      }
    } catch (error) {
      plan.left.push(`The skill ${basename(folder)}: ${describeError(error)}`);
    }
  }
  return plan;
}

function otherFiles(folder: string): { path: string; text: Uint8Array }[] {
  const paths = pathsIn(folder).filter((path) => path !== SKILL_FILE);
  const bytes = paths.reduce((sum, path) => sum + statSync(pathInside(folder, path)).size, 0);
  if (paths.length > MAX_SKILL.files || bytes > MAX_SKILL.bytes)
    throw new Refusal('It has over 2,000 files or 50 MB. Take out what it has downloaded, such as node_modules.');
  return paths
    .filter((path) => !SECRET_FILE.test(path))
    .map((path) => ({ path, text: readFileSync(join(folder, path)) }));
}
