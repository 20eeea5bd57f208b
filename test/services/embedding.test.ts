// The real default model, fetched from Hugging Face as a new hub fetches it.
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { REWORDED } from '../../bench/recall/reworded.ts';
import { DEFAULT_EMBEDDING_MODEL } from '../../hub/config/memory.ts';
import { MINUTE_MS } from '../../hub/runtime/clock.ts';
import { checkEmbedding } from '../../servers/memory/embedding/check.ts';
import { run } from '../support/install.ts';
import { byHand, embedded, found } from '../support/memory.ts';
import { startWorld } from '../support/start.ts';

test('reworded questions find their notes, and the model leaves no process behind when it is idle', async () => {
  const network = Object.entries(process.env).filter(([name]) =>
    /^(HF_ENDPOINT|NODE_EXTRA_CA_CERTS|\w+_proxy)$/i.test(name),
  );
  const world = await startWorld({ env: { ...(Object.fromEntries(network) as object), EMBEDDING_MODEL: '' } });
  for (const [name, note] of REWORDED) byHand(world, `users/owner/notes/${name}.md`, note);
  for (const [at, note] of ['Паспорт лежит в столе', 'Кошка любит рыбу'].entries())
    byHand(world, `shared/${at}.md`, note);
  await embedded(world, 4 * MINUTE_MS);

  const asked = REWORDED.filter(([, , question]) => question);
  let hits = 0;
  for (const [name, , question] of asked)
    if ((await found(world, question!)).slice(0, 3).includes(`memory://user/notes/${name}.md`)) hits++;
  expect(hits / asked.length).toBeGreaterThanOrEqual(0.75);
  expect(await found(world, 'где паспорт')).toEqual(['memory://shared/0.md']);
  await world.say('Who is my doctor?');
  expect(world.model.last.prompt).toContain('Elm Street');
  await world.say('Prove that there are infinitely many primes.');
  expect(world.model.last.prompt).not.toContain('<memory');

  const folder = join(world.dataDir, 'cache/models', DEFAULT_EMBEDDING_MODEL);
  const running = async () => (await run('ps', ['-eww', '-o', 'args'])).includes(folder);
  expect(await running()).toBe(true);
  world.clock.advance(MINUTE_MS);
  await expect.poll(running).toBe(false);
  expect(await found(world, 'physician')).toContain('memory://user/notes/gp.md');

  const { settings } = world.hub;
  const fromFolder = { ...settings, memory: { ...settings.memory, embedding: { model: folder } } };
  expect((await checkEmbedding(fromFolder, AbortSignal.timeout(MINUTE_MS))).detail).toContain('words and meaning');
});
