// The tools that change skills. Each works out the change when it is assessed, and makes that very change when it runs.
import { existsSync, statSync } from 'node:fs';
import { basename, join } from 'node:path';
import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import { labelled } from '../../hub/approvals/cards.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import { tool, type BuiltinTool, type ToolContext, type ToolOutput } from '../../hub/gateway/builtin.ts';
import type { Assessment } from '../../hub/gateway/upstream.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { counted, oneLine } from '../../hub/runtime/text.ts';
import { stampOf } from '../text-file.ts';
import { checkFiles, skillFile, type SkillFile } from './bundle.ts';
import type { FetchDeps } from './fetching.ts';
import { changeFolder, pathsIn, replaceFolder } from './folders.ts';
import { otherFields, withPlainName } from './front-matter.ts';
import { ownSkillsFolder, parseSkill, SKILL_FILE, skillsOf, splitSkill, type Skill } from './library.ts';

export interface ChangingDeps extends FetchDeps {
  directory: Directory;
  /** The skills of all groups. */
  library: () => Promise<Skill[]>;
}

export const changeSchema = z.object({
  name: z.string(),
  /** Unset for a skill of every group. */
  groupId: z.string().optional(),
  /** The folder's name, and the stamp that its SKILL.md had. Empty if it had none. */
  folder: z.string(),
  stamp: z.string(),
  files: z.array(skillFile),
  /** Set where the folder's other files stay: those that do not. */
  removed: z.array(z.string()).optional(),
  /** Files of its source that are not text. */
  leftOut: z.array(z.string()).optional(),
});
type Change = z.infer<typeof changeSchema>;

const nameInput = z.string().trim().toLowerCase().max(200);
const groupInput = z.string().trim().optional().describe('The one group that has it, or "all"');
const common = { needs: 'member', deferred: true } as const;

export function changingTools(deps: ChangingDeps): BuiltinTool[] {
  return [write(deps), install(deps), remove(deps)];
}

export function write(deps: ChangingDeps): BuiltinTool {
  return tool({
    ...common,
    name: 'write',
    description:
      'Save a skill, or change one: instructions that later turns follow for a kind of work. Its other files stay. The owner is asked.',
    input: z.object({
      name: nameInput.describe('Lower-case words with hyphens'),
      description: z.string().describe('When to use it'),
      text: z.string().trim().min(1).describe('The whole instructions, in Markdown'),
      files: z
        .array(z.object({ path: z.string(), text: z.string().optional() }))
        .optional()
        .describe('Scripts and references. One without text is removed'),
      group: groupInput,
    }),
    effect: 'changes',
    async assess({ name, description, text, files: given = [], group }, caller) {
      const { place, present, visible } = await locate(deps, name, group, caller);
      const { head, body } = splitSkill(text) ?? { head: visible?.head ?? '', body: text };
      const kept = otherFields(head);
      const lines = [
        '---',
        `name: ${name}`,
        `description: ${JSON.stringify(description)}`,
        ...kept,
        '---',
        '',
        body.trim(),
      ];
      const main = { path: SKILL_FILE, text: `${lines.join('\n')}\n` };
      if ((await parseSkill(main.text)).name !== name) throw new Refusal('Write the name like brew-tea.');
      const files = [...given.flatMap(({ path, text: own }) => (own === undefined ? [] : { path, text: own })), main];
      const before = present ? pathsIn(present.folder).filter((path) => path !== SKILL_FILE) : [];
      const removed = given.filter((file) => file.text === undefined).map(({ path }) => path);
      const unknown = removed.find((path) => !before.includes(path));
      if (unknown !== undefined) throw new Refusal(`The skill has no file "${oneLine(unknown, 100)}". Give its text.`);
      const staying = before.filter((path) => !given.some((file) => file.path === path));
      checkFiles(files, staying);
      return assessment(deps, present ? 'Change' : 'Save', { ...place, files, removed: present && removed }, caller, [
        !present && replacing(place, visible),
        labelled({
          ...(kept.length > 0 && { 'other-fields': kept.join('\n') }),
          ...(staying.length > 0 && { unchanged: staying.join('\n') }),
          ...(removed.length > 0 && { removed: removed.join('\n') }),
        }),
      ]);
    },
    run: (_, context) => carryOut(deps, 'Saved', context),
  });
}

export function install(deps: ChangingDeps): BuiltinTool {
  return tool({
    ...common,
    name: 'install',
    description: 'Install or update a skill from elsewhere. The owner is shown all of it, and asked.',
    input: z.object({
      source: z
        .string()
        .trim()
        .min(1)
        .max(2000)
        .describe(
          "A git or archive address, an attached file's name, or clawhub:NAME. Add #FOLDER to pick one of several",
        ),
      group: groupInput,
    }),
    effect: 'changes',
    async assess({ source, group }, caller, signal, { turn, plan } = {}) {
      // What was approved is installed, whatever has become of its source.
      if (plan) return assessment(deps, 'Install', changeSchema.parse(plan), caller, []);
      const { fetchSkill } = await import('./fetching.ts');
      const bundle = await fetchSkill(deps, source, { caller, turn, signal });
      const files = bundle.files.map((file): SkillFile =>
        file.path === SKILL_FILE ? { ...file, text: withPlainName(file.text) } : file,
      );
      const { name } = await parseSkill(files[0]?.text ?? '');
      const { place, visible } = await locate(deps, name, group, caller);
      return assessment(deps, 'Install', { ...place, files, leftOut: bundle.leftOut }, caller, [
        replacing(place, visible),
        `It has ${counted(files.length, 'file')}, shown whole:`,
        ...files.map(({ path, text }) => labelled({ [path]: text })),
        bundle.leftOut.length > 0 &&
          `These are not text, and are left out.\n${labelled({ files: bundle.leftOut.join('\n') })}`,
      ]);
    },
    run: (_, context) => carryOut(deps, 'Installed', context),
  });
}

function remove(deps: ChangingDeps): BuiltinTool {
  return tool({
    ...common,
    name: 'delete',
    description: 'Delete a skill with its files. The owner is asked.',
    input: z.object({ name: nameInput, group: groupInput }),
    effect: 'destructive',
    async assess({ name, group }, caller) {
      const { visible } = await locate(deps, name, group, caller);
      if (!visible) throw new Refusal(`There is no skill "${oneLine(name, 64)}" here.`);
      if (visible.shipped) throw new Refusal(`${name} comes with the hub. It can be replaced, but not deleted.`);
      const { place, present } = await locate(deps, name, group ?? visible.groupId ?? 'all', caller);
      if (!present) throw new Refusal(`${name} is a skill of every group. Leave out "group" to delete it for all.`);
      const files = labelled({ description: present.description, files: pathsIn(present.folder).join('\n') });
      return assessment(deps, 'Delete', { ...place, files: [] }, caller, [files]);
    },
    run: (_, context) => carryOut(deps, 'Deleted', context),
  });
}

interface Located {
  place: Omit<Change, 'files'>;
  /** The skill that is in that place, and the one of that name that its groups have now. */
  present?: Skill;
  visible?: Skill;
}

/** Where no group is named, a skill is the caller's group's. Only the owner's private chat makes one for all. */
async function locate(deps: ChangingDeps, name: string, group: string | undefined, caller: Caller): Promise<Located> {
  const skills = await deps.library();
  const hasOwn = skills.some((skill) => skill.name === name && skill.groupId === caller.groupId);
  const forAll = group ? ['all', '*'].includes(group) : caller.admin && caller.groupPersonId && !hasOwn;
  const groupId = forAll ? undefined : group ? groupNamed(deps, group, caller) : caller.groupId;
  const visible = skillsOf(skills, groupId).find((skill) => skill.name === name);
  const present = visible && !visible.shipped && visible.groupId === groupId ? visible : undefined;
  const path = present?.folder ?? join(ownSkillsFolder(deps.settings.hub.dataDir, groupId), name);
  const other = skills.find((skill) => skill.folder === path && skill !== present);
  if (other) throw new Refusal(`The folder ${name} holds the skill ${other.name}. Pick another name.`);
  return { place: { name, groupId, folder: basename(path), stamp: stampIn(path) }, present, visible };
}

function groupNamed({ directory }: ChangingDeps, name: string, caller: Caller): string {
  const id = directory.groups.find(name)?.id;
  if (id && (caller.admin || id === caller.groupId || caller.rooms?.includes(id))) return id;
  throw new Refusal(`"${oneLine(name, 64)}" is not a group that can be reached from here. Leave out "group".`);
}

function stampIn(folder: string): string {
  const file = join(folder, SKILL_FILE);
  return existsSync(file) ? stampOf(statSync(file)) : '';
}

function replacing({ stamp }: Located['place'], visible: Skill | undefined): string | undefined {
  if (stamp) return 'It replaces the skill of this name, with all of its files.';
  return visible && 'It takes the place of the skill of this name, which is kept.';
}

const whose = ({ directory }: ChangingDeps, { groupId }: Change): string =>
  groupId ? `the group ${directory.groups.nameOf(groupId)}` : 'every group, guests included';

function assessment(
  deps: ChangingDeps,
  verb: string,
  change: Change,
  caller: Caller,
  details: (string | false | undefined)[],
): Assessment {
  const subject = `${change.name} for ${whose(deps, change)}`;
  return {
    summary: `${verb} the skill ${subject}`,
    details: details.filter(Boolean).join('\n\n'),
    subject,
    target: subject,
    plan: change,
    effects: [{ kind: 'installs' }],
    ownerDecides: true,
    // Skills steer later turns, so they are as little to be changed by email as the hub's settings are.
    admin: change.groupId !== caller.groupId || caller.byEmail,
  };
}

function carryOut(deps: ChangingDeps, verb: string, { plan }: ToolContext): ToolOutput {
  const change = changeSchema.parse(plan);
  const { name, groupId, files, removed } = change;
  const folder = join(ownSkillsFolder(deps.settings.hub.dataDir, groupId), change.folder);
  if (stampIn(folder) !== change.stamp)
    throw new Refusal(`The skill ${name} has changed since the question was asked, so nothing was done. Ask again.`);
  if (removed) changeFolder(folder, files, removed);
  else replaceFolder(folder, files);
  return {
    text: `${verb} the skill ${name} for ${whose(deps, change)}.`,
    data: { name, group: groupId, files: files.map(({ path }) => path) },
  };
}
