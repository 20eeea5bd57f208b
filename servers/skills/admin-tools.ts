// Skills as the owner manages them: those of every group, saves that overwrite nothing unseen, and a look before an install.
import { hash } from 'node:crypto';
import { z } from 'zod';
import { PRIVATE } from '../../hub/directory/groups.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { canonicalJson } from '../../hub/runtime/text.ts';
import { changeSchema, install, write, type ChangingDeps } from './changing.ts';
import { pathsIn } from './folders.ts';
import { SKILL_FILE, skillsOf, type Skill } from './library.ts';

const group = z.string().trim().default('all').describe('The one group that has it, or "all"');
const digestOf = (value: unknown): string => hash('sha256', canonicalJson(value)).slice(0, 16);
const versionOf = ({ head, body }: Skill): string => digestOf([head, body]);

export function skillAdminTools(deps: ChangingDeps, problems: () => string[]): BuiltinTool[] {
  const { groups } = deps.directory;
  const [writing, installing] = [write(deps), install(deps)];
  const isHidden = ({ groupId }: Skill): boolean => groupId !== undefined && groups.isPrivate(groupId);
  /** The skill of that name in that place. For all groups, it may be a shipped one. */
  const find = async (name: string, where: string): Promise<Skill | undefined> => {
    const groupId = where === 'all' ? undefined : groups.named(where).id;
    return skillsOf(await deps.library(), groupId).find((skill) => skill.name === name && skill.groupId === groupId);
  };
  const name = z.string().trim().toLowerCase();
  return [
    tool({
      name: 'skills',
      description: 'List the skills of all groups.',
      input: z.object({}),
      needs: 'operator',
      effect: 'reads',
      async run() {
        const all = await deps.library();
        const own = all.filter(({ groupId }) => groupId && groups.get(groupId));
        const skills = [...skillsOf(all, undefined), ...own].map((skill) => ({
          name: skill.name,
          description: isHidden(skill) ? PRIVATE : skill.description,
          group: skill.groupId,
          shipped: skill.shipped ?? false,
          private: isHidden(skill),
        }));
        const lines = skills.map((each) => `${each.name} (${each.group ?? 'all'}): ${each.description}`);
        return { text: [...lines, ...problems()].join('\n'), data: { skills, problems: problems() } };
      },
    }),
    tool({
      name: 'skill',
      description: 'Read a skill whole, with its version.',
      input: z.object({ name, group }),
      needs: 'operator',
      effect: 'reads',
      async run(input) {
        const skill = await find(input.name, input.group);
        if (!skill) throw new Refusal(`There is no skill ${input.name} there.`);
        if (isHidden(skill)) throw new Refusal("That skill is in somebody else's personal group, and stays theirs.");
        const { description, body: text } = skill;
        const files = pathsIn(skill.folder).filter((path) => path !== SKILL_FILE);
        return { text, data: { description, text, files, version: versionOf(skill) } };
      },
    }),
    tool({
      name: 'skill_save',
      description: 'Save a skill, unless it has changed since that version. Without a version, make a new one.',
      input: z.object({ name, description: z.string(), text: z.string(), group, version: z.string().optional() }),
      needs: 'operator',
      effect: 'changes',
      async run({ version, ...args }, context) {
        const { plan } = await writing.assess(args, context.caller);
        const present = await find(args.name, args.group);
        if (present && !version)
          throw new Refusal(`There is already a skill ${args.name}. Pick another name, or edit that one.`);
        if (version !== (present && versionOf(present)))
          throw new Refusal(
            'This skill has changed since you opened it, so nothing was saved. Copy your text, and open it again.',
          );
        return writing.run(args, { ...context, plan });
      },
    }),
    tool({
      name: 'skill_install',
      description: 'Show the files of a skill from elsewhere. With the digest of that showing, install them.',
      input: z.object({ source: z.string(), group, digest: z.string().optional() }),
      needs: 'operator',
      effect: 'changes',
      async run({ digest, ...args }, context) {
        const { plan, details = '' } = await installing.assess(args, context.caller, context.signal);
        const change = changeSchema.parse(plan);
        const { files, leftOut } = change;
        const shown = { name: change.name, files, left_out: leftOut, replaces: change.stamp !== '' };
        if (!digest) return { text: details, data: { ...shown, digest: digestOf(change) } };
        if (digest !== digestOf(change))
          throw new Refusal('The skill has changed since it was shown, so nothing was installed. Look at it again.');
        return installing.run(args, { ...context, plan });
      },
    }),
  ];
}
