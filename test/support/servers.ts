import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { FakeMcpServer } from '../fakes/mcp-server.ts';
import { startWorld } from './start.ts';
import { until } from './until.ts';
import { ROOT, type World } from './world.ts';

/** A hub that is connected to `fake` as the server `ext`. `variables` are written without `MCP_SERVER_EXT_`. */
export async function worldWith(fake: FakeMcpServer, variables: Record<string, string> = {}, env = {}) {
  const own = Object.entries({ URL: fake.url, ...variables }).map(([name, value]) => [`MCP_SERVER_EXT_${name}`, value]);
  const world = await startWorld({ env: { ...Object.fromEntries(own), ...env } });
  await world.hub.thirdParty.started();
  await until(() => fake.streams > 0);
  return world;
}

export function tokenFor(world: World, tools: string[], more: { expiresAt?: number } = {}) {
  const name = `client-${world.hub.tokens.list().length}`;
  return world.hub.tokens.create({ name, tools, groupId: 'main', ask: false, ...more });
}

export const healthOf = (world: World, name = 'ext') => world.hub.thirdParty.named(name).health();

export const FILE_SERVER = `node ${JSON.stringify(join(ROOT, 'test/fakes/file-server.js'))}`;

/** Sets what `FILE_SERVER` offers under this name, and reads what it has noted. */
export function fileServer(world: World, name: string, first: object) {
  const home = join(world.dataDir, 'servers', name);
  const lines = (file: string) =>
    existsSync(join(home, file)) ? readFileSync(join(home, file), 'utf8').trim().split('\n') : [];
  const offer = (offered: object | string) =>
    writeFileSync(join(home, 'offer.json'), typeof offered === 'string' ? offered : JSON.stringify(offered));
  mkdirSync(home, { recursive: true });
  offer(first);
  return { offer, pids: () => lines('starts').map(Number), calls: () => lines('calls') };
}
