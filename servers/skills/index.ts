import { existsSync } from 'node:fs';
import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import type { ContextSource } from '../../hub/turns/context.ts';
import type { Prompts } from '../../hub/config/prompts.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { tool } from '../../hub/gateway/builtin.ts';
import type { Gateway } from '../../hub/gateway/gateway.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { pathInside } from '../../hub/runtime/files.ts';
import type { Log } from '../../hub/runtime/log.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { pageInput, pageOf } from '../paging.ts';
import type { Server } from '../server.ts';
import { readTextFile } from '../text-file.ts';
import {
  libraryHealth,
  MAX_SKILL_BYTES,
  ownSkillsFolder,
  readLibrary,
  type Skill,
  type SkillCache,
} from './library.ts';

interface SkillsDeps {
  settings: Settings;

  gateway: Gateway;
  prompts: Prompts;
  log: Log;
}

const summary = ({ name, description }: Skill): Pick<Skill, 'name' | 'description'> => ({ name, description });
const line = ({ name, description }: Skill): string => `- ${name}: ${description}`;

export function skillsServer({ settings, gateway, prompts, log }: SkillsDeps): Server {
  const { dataDir } = settings.hub;
  const cache: SkillCache = new Map();
  let problems: string[] = [];

  async function current(): Promise<Skill[]> {
    const library = await readLibrary(dataDir, cache);
    for (const problem of library.problems) if (!problems.includes(problem)) log.warn('system', problem);
    problems = library.problems;
    return library.skills;
  }

  async function usableBy(caller: Caller): Promise<Skill[]> {
    const tools = new Set(gateway.visible(caller).map(({ name }) => name));
    return (await current()).filter(({ needs }) => ['skills_read', ...needs].every((name) => tools.has(name)));
  }

  /** The owner hears of a broken skill at the start, not at the first turn. */
  function start(): void {
    if (existsSync(ownSkillsFolder(dataDir)))
      current().catch((error: unknown) => log.warn('system', describeError(error)));
  }

  const context: ContextSource = async ({ caller }) => {
    const skills = await usableBy(caller);
    if (skills.length === 0) return {};
    return { system: prompts.render('skills', { skills: skills.map(line).join('\n') }), skills: skills.map(summary) };
  };

  const list = tool({
    name: 'list',
    description: 'List the skills: instructions for kinds of work.',
    input: z.object({}),
    needs: 'guest',
    only: 'clients',
    effect: 'reads',
    async run() {
      const skills = await current();
      return { text: [...skills.map(line), ...problems].join('\n'), data: { skills: skills.map(summary), problems } };
    },
  });
  const read = tool({
    name: 'read',
    description: 'Read a skill, or a file that it names.',
    input: z.object({ name: z.string().trim(), file: z.string().optional(), page: pageInput }),
    needs: 'guest',
    effect: 'reads',
    async run({ name, file, page }) {
      const skills = await current();
      const skill = skills.find((each) => each.name === name.toLowerCase());
      if (!skill)
        throw new Refusal(
          `There is no skill "${oneLine(name, 64)}". Use: ${skills.map((each) => each.name).join(', ')}.`,
        );
      if (file && /(^|\/)\.[^./]/.test(file)) throw new Refusal("A skill's hidden files cannot be read.");
      const text = file ? readTextFile(pathInside(skill.folder, file), file, MAX_SKILL_BYTES) : skill.body;
      return pageOf(text, 'skills_read', page);
    },
  });
  return { name: 'skills', tools: [list, read], context: [context], start, health: () => libraryHealth(problems) };
}
