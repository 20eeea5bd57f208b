// The agents that can be imported, and where each keeps its home.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Environment } from '../../hub/config/reader.ts';
import type { Home } from './home.ts';

export interface Program {
  name: string;
  title: string;
  /** The variable that moves its home. */
  variable: string;
  /** A folder that has none of these is not its home. */
  marks: string[];
  read(folder: string, environment: Environment): Promise<Home>;
}

export const PROGRAMS: Program[] = [
  {
    name: 'openclaw',
    title: 'OpenClaw',
    variable: 'OPENCLAW_STATE_DIR',
    marks: ['openclaw.json', 'workspace', 'state/openclaw.sqlite'],
    read: async (...place) => (await import('./openclaw.ts')).readOpenClaw(...place),
  },
  {
    name: 'hermes',
    title: 'Hermes',
    variable: 'HERMES_HOME',
    marks: ['config.yaml', 'memories'],
    read: async (...place) => (await import('./hermes.ts')).readHermes(...place),
  },
];

export function usualFolder({ name, variable }: Program, environment: Environment): string | undefined {
  const { HOME } = environment;
  return environment[variable]?.replace(/^~/, HOME ?? '~') || (HOME && join(HOME, `.${name}`));
}

export function isHome({ marks }: Program, folder: string): boolean {
  return marks.some((mark) => existsSync(join(folder, mark)));
}
