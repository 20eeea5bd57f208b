// Imports go down this list and never up. Cycles between files are the linter's to find.
import { globSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

const HUB = `oauth dashboard retention inbound schedules turns harnesses sandboxes gateway models sessions approvals access outbound
  queue channels mail documents directory store config runtime`;
const LAYERS = ['cmd/', 'servers/', ...HUB.split(/\s+/).map((name) => `hub/${name}/`), 'agent/'];

const layerOf = (path: string): number => LAYERS.findIndex((layer) => path.startsWith(layer));
/** A built-in server's or a channel's own folder, which its siblings may not reach into. */
const pluginOf = (path: string): string | undefined => /^(servers|hub\/channels)\/[^/]+\//.exec(path)?.[0];

function problemsIn(file: string): string[] {
  const source = readFileSync(file, 'utf8');
  const problems = layerOf(file) < 0 ? ['is in no layer'] : [];
  for (const [, written = ''] of source.matchAll(/(?:from |import\(|import )'(\.[^']+)'/g)) {
    const target = join(dirname(file), written);
    const [own, other] = [pluginOf(file), pluginOf(target)];
    if (layerOf(target) < layerOf(file)) problems.push(`imports ${target}, which is above it`);
    else if (own && other && own !== other && dirname(own) === dirname(other))
      problems.push(`imports its sibling ${other}`);
  }
  // The launcher and the agent's entry point run outside the hub's process.
  const mayReadEnvironment = /^(hub\/config\/|agent\/|cmd\/.*\.js$)/.test(file);
  if (!mayReadEnvironment && source.includes('process.env')) problems.push('reads process.env outside hub/config');
  return problems.map((problem) => `${file} ${problem}`);
}

const sources = globSync('{cmd,servers,hub,agent}/**/*.{ts,js}', { exclude: ['**/*.test.ts', '**/node_modules/**'] });
const problems = sources.flatMap(problemsIn);
console.log(problems.join('\n') || `${sources.length} files keep to their layers`);
process.exitCode = problems.length > 0 ? 1 : 0;
