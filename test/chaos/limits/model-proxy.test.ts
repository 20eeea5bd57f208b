// What an agent can send to the model proxy, and get from it.
import { readFileSync } from 'node:fs';
import { request } from 'node:http';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { AGENT_FILE, SECRETS_FILE } from '../../../agent/contract.ts';
import { json } from '../../support/serve.ts';
import { until } from '../../support/until.ts';
import { cappedHub } from './capped-hub.ts';
import { expectBodyLimit, expectShapeLimits, flood, MIB, times } from './flood.ts';

const { world, source } = await cappedHub();
Object.assign(world.env, { GROQ_BASE_URL: source.url, GROQ_API_KEY: 'key-of-the-source' });

/** Starts a turn whose model never answers, so that a test can speak for its agent. */
async function asAgent(work: (url: string, headers: Record<string, string>) => Promise<void>) {
  source.handle = (_, response) => json(response, 200, { data: [{ id: 'any' }] });
  await world.call('groups_update', { group: 'main', model: 'groq/any', harness: 'opencode' });
  const asked = Promise.withResolvers<void>();
  source.handle = () => asked.resolve();
  const read = (name: string) => JSON.parse(readFileSync(join(world.dataDir, 'agents/main', name), 'utf8'));

  world.telegram.write('hello');
  await asked.promise;
  try {
    await work(`${read(AGENT_FILE).models[0].url}/chat/completions`, {
      authorization: `Bearer ${read(SECRETS_FILE).token}`,
    });
  } finally {
    await world.say('/stop');
  }
}

test('a request to the model proxy of over 48 MiB is refused', () =>
  asAgent((url, headers) => expectBodyLimit(url, headers, 48)));

test('a request to the model proxy that is too deep or holds too many values is refused', () =>
  asAgent((url, headers) => expectShapeLimits(url, headers, 48)));

test("an agent's open requests hold at most 192 MiB together", () =>
  asAgent(async (url, headers) => {
    // Each stays open, since its last MiB never comes. The fifth does not fit.
    const [most, announced] = [Buffer.alloc(47 * MIB, ' '), { ...headers, 'content-length': 48 * MIB }];
    const ends: (number | string | undefined)[] = [];
    const open = times(5, () => request(url, { method: 'POST', headers: announced, agent: false }));
    for (const sent of open) {
      expect(ends).toEqual([]);
      sent.on('response', ({ statusCode }) => ends.push(statusCode)).on('error', () => ends.push('closed'));
      await new Promise((written) => sent.once('close', () => written(undefined)).write(most, written));
    }
    await until(() => ends.length > 0);
    expect([429, 'closed']).toContain(ends[0]);
    for (const sent of open) sent.destroy();
  }));

test('the model proxy ends an answer of over 32 MiB', () =>
  asAgent(async (url, headers) => {
    source.handle = (_, response) => flood(response.writeHead(200, { 'content-type': 'text/event-stream' }));
    const answer = await fetch(url, { method: 'POST', headers, body: '{"model": "any", "stream": true}' });
    let bytes = 0;
    const read = async () => {
      for await (const chunk of answer.body!) bytes += chunk.length;
    };
    await expect(read()).rejects.toThrow('terminated');
    expect(Math.round(bytes / MIB)).toBeLessThanOrEqual(32);
    expect(await world.hear()).toContain('32 MiB');
  }));
