// A hub on a private engine's machine, and what tests ask of its agents.
import { loadSettings } from '../../../hub/config/settings.ts';
import { createLog } from '../../../hub/runtime/log.ts';
import { VERSION } from '../../../hub/runtime/package.ts';
import { calling } from '../../fakes/model.ts';
import type { Place } from '../../fakes/telegram.ts';
import { createWorld } from '../../support/start.ts';
import { until } from '../../support/until.ts';
import type { World } from '../../support/world.ts';
import type { PrivateEngine } from './engine.ts';

export const IMAGE = `hubbub-agent:${VERSION}`;

export async function worldOn(engine: PrivateEngine, env: Record<string, string> = {}) {
  const world = await createWorld({ harness: 'opencode', ownProcess: true, prefix: engine.inside });

  Object.assign(world.env, {
    AGENT_SANDBOX: 'docker',
    DOCKER_HOST: `unix://${engine.socket}`,
    AGENT_STARTUP_TIMEOUT: '3m',
    TELEGRAM_API_ROOT: await engine.bringIn(world.telegram.url),
    AI_PROVIDER_URL: await engine.bringIn(world.model.url),
    ...env,
  });
  return world;
}

export const untilBuilt = (world: World) => until(() => world.output.includes('is ready'), 'the image', 240_000);

export function depsOf(world: World) {
  const settings = loadSettings({ environment: world.env, cwd: world.folder });
  return { settings, log: createLog(settings.hub.log, settings.secrets, { write: (line) => (world.output += line) }) };
}

/** A command that prints the HTTP status of an address, or 000. */
export const status = (url: string, more = '') => `curl -s -m 3 -o /dev/null -w '%{http_code} ' ${more} ${url}`;
/** A field of the start contract, in a command. */
export const field = (file: string, name: string) => `$(node -p 'require("/contract/${file}.json").${name}')`;
export const bash = (command: string) => calling('bash', { command, description: 'A test' });

/** Has the agent run a command, and resolves with its output. */
export async function inShell(world: World, command: string, place?: Place) {
  await world.say(`${bash(command)}\nSAY Done`, place);
  return world.model.last.results.join('\n').trim();
}
