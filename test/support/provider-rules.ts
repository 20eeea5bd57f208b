// What every harness owes to providers that depart from the plain protocol, or refuse what a request holds.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import type { HarnessName } from '../../hub/config/agents.ts';
import { DIALECTS } from '../fakes/model-dialects.ts';
import { calling, MODEL_KEY } from '../fakes/model.ts';
import { awayFromMidnight } from './clock.ts';
import { createWorld } from './start.ts';
import { until } from './until.ts';
import { ROOT } from './world.ts';

export const PHOTO = {
  name: 'dot.png',
  mime: 'image/png',
  bytes: Buffer.from(
    'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==',
    'base64',
  ),
};
const PDF = { name: 'a.pdf', mime: 'application/pdf', bytes: Buffer.from('%PDF-1.4') };
const ODD_SERVER = {
  MCP_SERVER_ODD_COMMAND: `"${process.execPath}" "${join(ROOT, 'test/fakes/odd-schemas-server.js')}"`,
  MCP_SERVER_ODD_TRUST: 'trusted',
};

export async function startOn(harness: HarnessName, MODEL: string, env: Record<string, string> = {}) {
  const world = await createWorld({ harness, env: { MODEL, ANTHROPIC_WORKSPACE_ID: 'wrkspc_01', ...env } });
  const prefix = MODEL.split('/')[0]!.toUpperCase();
  Object.assign(world.env, { [`${prefix}_API_KEY`]: MODEL_KEY, [`${prefix}_BASE_URL`]: world.model.url });
  Object.assign(world.model, { dialect: DIALECTS[MODEL], jsonSchema: 'refuses' });
  await world.start();
  return world;
}

/** `placed` says where its agents run. */
export function providerRules(harness: HarnessName, placed: Record<string, string> = {}) {
  test.for(Object.keys(DIALECTS))('%s takes back its own tool call, and answers beside files', async (model) => {
    const world = await startOn(harness, model, { ...placed, ...awayFromMidnight() });
    expect(await world.say(`${calling('tasks_list')}\nSAY None.`)).toBe('None.');
    expect(world.model.last.results).toHaveLength(1);
    expect((await world.call('status_usage')).data.today_tokens).toBe(2 * 110);
    expect(world.model.last.body.max_tokens ?? 8192).toBeGreaterThan(2000);

    for (const file of [PHOTO, PDF]) {
      world.telegram.writeFile(file, 'SAY Seen.');
      expect(await world.hear()).toBe('Seen.');
    }
    const { body, everything } = world.model.last;
    const shown = {
      pdf: JSON.stringify(body).includes('"url":"data:application/pdf'),
      told: everything.includes('cannot open'),
    };
    expect(shown).toMatchObject(
      model.startsWith('gemini') ? { pdf: true } : model.startsWith('deepseek') ? { told: true } : {},
    );
  });

  test('a third-party schema that providers refuse spoils no turn, and its tool can be called', async () => {
    const world = await startOn(harness, 'anthropic/claude-sonnet-5-5', { ...placed, ...ODD_SERVER });
    await until(() => world.hub.thirdParty.all()[0]?.health().state === 'ok');
    expect(await world.say('hello')).toBe('You said: hello');
    const args = { name: 'Ann', tags: [1, 'b'], $filter: 'x' };
    expect(await world.say(calling('odd_find', args))).toContain(JSON.stringify(args));
  });
}
