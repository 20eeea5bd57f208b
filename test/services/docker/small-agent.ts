// The small agent of docs/own-agent.md, built from that page.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../../support/world.ts';
import type { PrivateEngine } from './engine.ts';

export const PAGE = readFileSync(join(ROOT, 'docs/own-agent.md'), 'utf8');
export const SMALL_AGENT = 'my-agent';

const blockIn = (language: string) => new RegExp(`\`\`\`${language}\n([^]*?)\`\`\``).exec(PAGE)![1]!;

/** The engine must have the base image. */
export async function buildSmallAgent(engine: PrivateEngine) {
  const folder = join(engine.folder, SMALL_AGENT);
  mkdirSync(folder);
  writeFileSync(join(folder, 'Dockerfile'), blockIn('dockerfile'));
  writeFileSync(join(folder, 'agent.mjs'), blockIn('js'));
  await engine.docker('build', '-t', SMALL_AGENT, folder);
}
