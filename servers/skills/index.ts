import { existsSync } from 'node:fs';
import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import type { Turn } from '../../hub/sessions/turn.ts';
import type { ContextSource } from '../../hub/turns/context.ts';
import type { Prompts } from '../../hub/config/prompts.ts';
import { tool } from '../../hub/gateway/builtin.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { pathInside } from '../../hub/runtime/files.ts';
import type { Log } from '../../hub/runtime/log.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { pageInput, pageOf } from '../paging.ts';
import type { Server } from '../server.ts';
import { readTextFile } from '../text-file.ts';
import { changingTools, type ChangingDeps } from './changing.ts';
import { pathsIn } from './folders.ts';
import {
  libraryHealth,
  MAX_SKILL_BYTES,
  ownSkillsFolder,
  readLibrary,
  SKILL_FILE,
  skillsOf,
  type Skill,
  type SkillCache,
} from './library.ts';
import { WorkspaceCopies, type CopyDeps } from './workspace-copy.ts';

interface SkillsDeps extends Omit<ChangingDeps, 'library'>, CopyDeps {
  prompts: Prompts;
  log: Log;
}

const summary = ({ name, description }: Skill): Pick<Skill, 'name' | 'description'> => ({ name, description });
const line = ({ name, description }: Skill): string => `- ${name}: ${description}`;

export function skillsServer(deps: SkillsDeps): Server {
  const { settings, gateway, prompts, log } = deps;
  const copies = new WorkspaceCopies(deps);
  const { dataDir } = settings.hub;
  const cache: SkillCache = new Map();
  let problems: string[] = [];

  async function all(): Promise<Skill[]> {
    const library = await readLibrary(dataDir, cache);
    for (const problem of library.problems) if (!problems.includes(problem)) log.warn('system', problem);
    problems = library.problems;
    return library.skills;
  }

  const current = async ({ groupId }: Caller): Promise<Skill[]> => skillsOf(await all(), groupId);

  /** Where a turn finds the files beside a skill's SKILL.md, if it has any. */
  async function filesNote(turn: Turn, skill: Skill, skills: Skill[]): Promise<string | undefined> {
    const files = pathsIn(skill.folder).filter((path) => path !== SKILL_FILE);
    if (files.length === 0) return undefined;
    const folder = (await copies.update(turn, skills)).get(skill.name);
    return folder
      ? prompts.render('skill-files', { folder })
      : prompts.render('skill-no-shell', { files: oneLine(files.join(', '), 1000) });
  }

  /** The owner hears of a broken skill at the start, not at the first turn. */
  function start(): void {
    if (existsSync(ownSkillsFolder(dataDir))) all().catch((error: unknown) => log.warn('system', describeError(error)));
  }

  const context: ContextSource = async (turn) => {
    const had = await current(turn.caller);
    await copies.update(turn, had);
    const tools = new Set(gateway.visible(turn.caller).map(({ name }) => name));
    const skills = had.filter(({ needs }) => ['skills_read', ...needs].every((name) => tools.has(name)));
    if (skills.length === 0) return {};
    turn.label({ private: skills.some(({ groupId }) => groupId) });
    return { system: prompts.render('skills', { skills: skills.map(line).join('\n') }), skills: skills.map(summary) };
  };

  const list = tool({
    name: 'list',
    description: 'List the skills: instructions for kinds of work.',
    input: z.object({}),
    needs: 'guest',
    only: 'clients',
    effect: 'reads',
    async run(_, { caller }) {
      const skills = await current(caller);
      return { text: [...skills.map(line), ...problems].join('\n'), data: { skills: skills.map(summary), problems } };
    },
  });
  const read = tool({
    name: 'read',
    description: 'Read a skill, or a file that it names.',
    input: z.object({ name: z.string().trim(), file: z.string().optional(), page: pageInput }),
    needs: 'guest',
    effect: 'reads',
    async run({ name, file, page }, { caller, turn }) {
      const skills = await current(caller);
      const skill = skills.find((each) => each.name === name.toLowerCase());
      if (!skill)
        throw new Refusal(
          `There is no skill "${oneLine(name, 64)}". Use: ${skills.map((each) => each.name).join(', ')}.`,
        );
      if (file && /(^|\/)\.[^./]/.test(file)) throw new Refusal("A skill's hidden files cannot be read.");
      const text = file ? readTextFile(pathInside(skill.folder, file), file, MAX_SKILL_BYTES) : skill.body;
      const note = turn && !file ? await filesNote(turn, skill, skills) : undefined;
      return pageOf(note ? `${note}\n\n${text}` : text, 'skills_read', page);
    },
  });
  return {
    name: 'skills',
    tools: [list, read, ...changingTools({ ...deps, library: all })],
    adminTools: async () =>
      (await import('./admin-tools.ts')).skillAdminTools({ ...deps, library: all }, () => problems),
    context: [context],
    start,
    health: () => libraryHealth(problems),
  };
}
