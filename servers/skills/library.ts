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

export const SKILL_FILE = 'SKILL.md';
const GROUPS_FOLDER = 'group-skills';
export const MAX_SKILL_BYTES = 2 ** 20;
/** YAML takes hundreds of times its size to parse. */
const MAX_HEAD_CHARS = 16_000;

interface SkillText {
  name: string;
  description: string;
  /** The front matter as it is written, and the rest. */
  head: string;
  body: string;
  /** Tools without which it is not worth listing. */
  needs: string[];
}

interface SkillPlace {
  folder: string;
  /** The one group that has it. */
  groupId?: string;
  shipped?: boolean;
}

export type Skill = SkillText & SkillPlace;

export interface Library {
  /** Those of every group, and those that another replaces. */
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

export function ownSkillsFolder(dataDir: string, groupId?: string): string {
  return groupId ? join(dataDir, GROUPS_FOLDER, groupId) : join(dataDir, 'skills');
}

/** `undefined` for a text without front matter. */
export function splitSkill(text: string): Pick<Skill, 'head' | 'body'> | undefined {
  const [, head, body = ''] =
    /^---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)(.*)$/s.exec(text.trimStart().replace(/\r\n?/g, '\n')) ?? [];
  return head === undefined ? undefined : { head, body };
}

export async function parseSkill(text: string): Promise<SkillText> {
  const parts = splitSkill(text);
  if (!parts) throw new Refusal('Start SKILL.md with a name and a description between two lines of ---.');
  const { head, body } = parts;
  if (head.length > MAX_HEAD_CHARS)
    throw new Refusal(`Its front matter is over ${counted(MAX_HEAD_CHARS, 'character')}.`);
  const parsed = frontMatter.safeParse(await readFrontMatter(head));
  if (!parsed.success) throw new Refusal(parsed.error.issues.map(({ message }) => message).join(' '));
  const { name, description, metadata } = parsed.data;
  const needs = metadata?.['hubbub-needs']?.split(/\s+/).filter(Boolean) ?? [];
  return { name, description: oneLine(description, 1024), head, body: body.trim(), needs };
}

/** Each folder's skill, as it was while its SKILL.md had this stamp. */
export type SkillCache = Map<string, { stamp: string; skill: Skill }>;

async function cachedSkill(place: SkillPlace, cache: SkillCache): Promise<Skill> {
  const { folder } = place;
  const file = join(folder, SKILL_FILE);
  const stats = statSync(file, { throwIfNoEntry: false });
  const stamp = stats ? stampOf(stats) : '';
  const known = cache.get(folder);
  if (known?.stamp === stamp) return known.skill;
  const skill = { ...(await parseSkill(readTextFile(file, SKILL_FILE, MAX_SKILL_BYTES))), ...place };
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

/** An edit holds at once, yet only changed files are parsed. */
export async function readLibrary(dataDir: string, cache: SkillCache = new Map()): Promise<Library> {
  const places: SkillPlace[] = [
    ...foldersIn(join(PACKAGE_ROOT, 'skills')).map((folder) => ({ folder, shipped: true })),
    ...foldersIn(ownSkillsFolder(dataDir)).map((folder) => ({ folder })),
    ...foldersIn(join(dataDir, GROUPS_FOLDER)).flatMap((root) =>
      foldersIn(root).map((folder) => ({ folder, groupId: basename(root) })),
    ),
  ];
  const folders = new Set(places.map(({ folder }) => folder));
  for (const known of cache.keys()) if (!folders.has(known)) cache.delete(known);
  const skills: Skill[] = [];
  const problems: string[] = [];
  for (const place of places) {
    try {
      skills.push(await cachedSkill(place, cache));
    } catch (error) {
      problems.push(`The skill ${basename(place.folder)} is skipped: ${oneLine(describeError(error), 200)}`);
    }
  }
  return { skills, problems };
}

/** A group's skill replaces the owner's of its name, and that a shipped one. Without a group, those that all have. */
export function skillsOf(skills: Skill[], groupId: string | undefined): Skill[] {
  const had = skills.filter((skill) => !skill.groupId || skill.groupId === groupId);
  return [...new Map(had.map((skill) => [skill.name, skill])).values()];
}

export function libraryHealth(problems: string[]): Health {
  return { name: 'skills', state: problems.length > 0 ? 'degraded' : 'ok', detail: problems.join(' ') || undefined };
}
