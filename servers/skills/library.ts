// Skills in the Agent Skills format: a folder with a SKILL.md that starts with a name and a description.
import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { z } from 'zod';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import type { Health } from '../../hub/runtime/health.ts';
import { PACKAGE_ROOT } from '../../hub/runtime/package.ts';
import { counted, oneLine } from '../../hub/runtime/text.ts';
import { readTextFile, stampOf } from '../text-file.ts';
import { readFrontMatter } from './front-matter.ts';

export const MAX_SKILL_BYTES = 2 ** 20;
/** YAML takes hundreds of times its size to parse. */
const MAX_HEAD_CHARS = 16_000;

export interface Skill {
  name: string;
  description: string;
  body: string;
  folder: string;
  /** Tools without which it is not worth listing. */
  needs: string[];
}

export interface Library {
  skills: Skill[];
  /** A line for each skill that was skipped. */
  problems: string[];
}

const NAME = 'It needs a name of up to 64 lower-case letters, digits and hyphens.';
const DESCRIPTION = 'It needs a description of up to 1,024 characters.';
const frontMatter = z.object(
  {
    name: z.string(NAME).regex(/^[\p{Ll}\p{Lo}\d-]{1,64}$/u, NAME),
    description: z.string(DESCRIPTION).trim().min(1, DESCRIPTION).max(1024, DESCRIPTION),
    metadata: z.object({ 'hubbub-needs': z.string().optional() }).nullish(),
  },
  'Its front matter needs a name and a description.',
);

export const ownSkillsFolder = (dataDir: string): string => join(dataDir, 'skills');

async function readSkill(folder: string): Promise<Skill> {
  const text = readTextFile(join(folder, 'SKILL.md'), 'SKILL.md', MAX_SKILL_BYTES).replaceAll('\r\n', '\n');
  const [, head, body = ''] = /^\ufeff?--- *\n(.*?)\n--- *(?:\n|$)(.*)$/s.exec(text) ?? [];
  if (head === undefined) throw new Refusal('Start SKILL.md with a name and a description between two lines of ---.');
  if (head.length > MAX_HEAD_CHARS)
    throw new Refusal(`Its front matter is over ${counted(MAX_HEAD_CHARS, 'character')}.`);
  const parsed = frontMatter.safeParse(await readFrontMatter(head));
  if (!parsed.success) throw new Refusal(parsed.error.issues.map(({ message }) => message).join(' '));
  const { name, description, metadata } = parsed.data;
  const needs = metadata?.['hubbub-needs']?.split(/\s+/).filter(Boolean) ?? [];
  return { name, description: oneLine(description, 1024), body: body.trim(), folder, needs };
}

/** Each folder's skill, as it was while its SKILL.md had this stamp. */
export type SkillCache = Map<string, { stamp: string; skill: Skill }>;

async function cachedSkill(folder: string, cache: SkillCache): Promise<Skill> {
  const stats = statSync(join(folder, 'SKILL.md'), { throwIfNoEntry: false });
  const stamp = stats ? stampOf(stats) : '';
  const known = cache.get(folder);
  if (known?.stamp === stamp) return known.skill;
  const skill = await readSkill(folder);
  cache.set(folder, { stamp, skill });
  return skill;
}

function foldersIn(root: string): string[] {
  return (existsSync(root) ? readdirSync(root, { withFileTypes: true }) : []).flatMap((entry) => {
    const path = join(root, entry.name);
    const target = entry.isSymbolicLink() && existsSync(path) ? statSync(path) : entry;
    return entry.name.startsWith('.') || target.isFile() ? [] : path;
  });
}

/** An edit holds at once, yet only changed files are parsed. The owner's skill replaces a shipped one of its name. */
export async function readLibrary(dataDir: string, cache: SkillCache = new Map()): Promise<Library> {
  const folders = [join(PACKAGE_ROOT, 'skills'), ownSkillsFolder(dataDir)].flatMap(foldersIn);
  for (const known of cache.keys()) if (!folders.includes(known)) cache.delete(known);
  const skills = new Map<string, Skill>();
  const problems: string[] = [];
  for (const folder of folders) {
    try {
      const skill = await cachedSkill(folder, cache);
      skills.set(skill.name, skill);
    } catch (error) {
      problems.push(`The skill ${basename(folder)} is skipped: ${oneLine(describeError(error), 200)}`);
    }
  }
  return { skills: [...skills.values()], problems };
}

export function libraryHealth(problems: string[]): Health {
  return { name: 'skills', state: problems.length > 0 ? 'degraded' : 'ok', detail: problems.join(' ') || undefined };
}
