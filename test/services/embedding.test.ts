// The real default model, fetched from Hugging Face as a new hub fetches it.
import { existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { REWORDED } from '../../bench/recall/reworded.ts';
import { DEFAULT_EMBEDDING_MODEL } from '../../hub/config/memory.ts';
import { loadSettings } from '../../hub/config/settings.ts';
import { MINUTE_MS } from '../../hub/runtime/clock.ts';
import { checkEmbedding } from '../../servers/memory/embedding/check.ts';
import { fetchRuntime, findRuntime, RUNTIME } from '../../servers/memory/embedding/runtime.ts';
import { run } from '../support/install.ts';
import { byHand, embedded, fileOf, found } from '../support/memory.ts';
import { serve } from '../support/serve.ts';
import { createWorld } from '../support/start.ts';
import { ROOT } from '../support/world.ts';

test('reworded questions find their notes, and the model leaves no process behind when it is idle', async () => {
  const network = Object.entries(process.env).filter(([name]) =>
    /^(HF_ENDPOINT|NODE_EXTRA_CA_CERTS|\w+_proxy)$/i.test(name),
  );
  const world = await createWorld({ env: { ...(Object.fromEntries(network) as object), EMBEDDING_MODEL: '' } });
  // A checkout has the runtime among its development dependencies, and one that has been fetched goes first.
  expect(await fetchRuntime(world.dataDir, AbortSignal.timeout(4 * MINUTE_MS))).toBe(findRuntime(world.dataDir));
  const { packages } = JSON.parse(readFileSync(join(ROOT, 'package-lock.json'), 'utf8'));
  expect(packages['node_modules/onnxruntime-web']).toMatchObject({ ...RUNTIME, dev: true });
  await world.start();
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
  // The minute starts with its last answer, for which a turn may not have waited.
  await expect.poll(() => (world.clock.advance(MINUTE_MS), running())).toBe(false);
  expect(await found(world, 'physician')).toContain('memory://user/notes/gp.md');

  // Another model, which has only unquantized weights, from a mirror; and then the same from its folder.
  const mirror = await serve(({ url = '' }, response) => {
    const file = url.replace('/some/model/resolve/main/', '');
    const path = join(folder, file.replace('model.onnx', 'model_quantized.onnx'));
    if (file.includes('quantized') || !existsSync(path)) response.writeHead(404).end();
    else response.end(readFileSync(path));
  });
  onTestFinished(() => mirror.close().then(() => {}));
  Object.assign(world.env, { EMBEDDING_MODEL: 'some/model', HF_ENDPOINT: mirror.url });
  rmSync(fileOf(world, 'users/owner/notes'), { recursive: true });
  byHand(world, 'users/owner/notes/gp.md', REWORDED[0]![1]);
  await world.restart();
  await expect.poll(() => found(world, 'physician')).toContain('memory://user/notes/gp.md');
  const environment = { ...world.env, EMBEDDING_MODEL: './data/cache/models/some/model' };
  const { detail } = await checkEmbedding(
    loadSettings({ environment, cwd: world.folder }),
    AbortSignal.timeout(MINUTE_MS),
  );
  expect(detail).toContain('words and meaning');
});
