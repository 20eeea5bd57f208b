// What each runtime costs in its container, on a private Docker engine and with an instant model. It needs what
// `npm run test:runtimes` needs.
import { readFile } from 'node:fs/promises';
import { setTimeout as pause } from 'node:timers/promises';
import { shippedImage } from '../hub/config/images.ts';
import { RuntimeEngine } from '../test/runtimes/engine.ts';
import { World } from '../test/support/world.ts';
import { median } from './measure.ts';
import { turnMs } from './turns.ts';

const RUNTIMES = ['opencode', 'claude-code', 'codex', 'adk'] as const;
const ROUNDS = 5;
/** What a start leaves running in the background has ended by then. */
const SETTLE_MS = 5000;

/** Of all the processes in the one agent's container, the tunnel among them. A page that several share is split between them. */
async function memoryMb(engine: RuntimeEngine) {
  const [container] = await engine.list('ps', 'hubbub.role=agent');
  const pids = (await engine.docker('top', container!, '-o', 'pid')).match(/\d+/g)!;
  // One may have ended since.
  const maps = await Promise.all(
    pids.map((pid) => readFile(`/proc/${pid}/smaps_rollup`, 'utf8').catch(() => 'Pss: 0')),
  );
  const sizes = maps.map((map) => Number(/^Pss: +(\d+)/m.exec(map)?.[1] ?? 0));
  return sizes.reduce((sum, kb) => sum + kb) / 1024;
}

async function measure(engine: RuntimeEngine, harness: (typeof RUNTIMES)[number]) {
  await using opened = new AsyncDisposableStack();
  const world = opened.adopt(await World.create({ harness, env: engine.settings }), (each) => each.close());
  world.model.script = () => ({ text: 'Hello.' });
  await world.start();
  // The first start also makes the volumes, and reads the image from the disk.
  await turnMs(world);
  const requestKb = world.model.last.bytes / 1000;
  const [cold, warm, memory]: [number[], number[], number[]] = [[], [], []];
  for (let round = 0; round < ROUNDS; round++) {
    await world.hub.harnesses.release('main');
    cold.push(await turnMs(world));
    await pause(SETTLE_MS);
    memory.push(await memoryMb(engine));
    warm.push(await turnMs(world));
  }
  return { coldSeconds: median(cold) / 1000, warmMs: median(warm), memoryMb: median(memory), requestKb };
}

export async function* runtimes() {
  const engine = new RuntimeEngine();
  const shown = (value: number) => value.toLocaleString('en', { maximumSignificantDigits: 3 });
  const sizeMb = async (image: string) => Number(await engine.docker('inspect', '--format={{.Size}}', image)) / 2 ** 20;
  try {
    await engine.open(...RUNTIMES);
    yield "| runtime | memory | cold start to reply | warm reply | a greeting's request | image, without its base |";
    yield '| --- | --- | --- | --- | --- | --- |';
    for (const runtime of RUNTIMES) {
      const { coldSeconds, warmMs, memoryMb: mb, requestKb } = await measure(engine, runtime);
      const imageMb = (await sizeMb(shippedImage(runtime))) - (await sizeMb(shippedImage('base')));
      yield `| \`${runtime}\` | ${shown(mb)} MB | ${shown(coldSeconds)} s | ${shown(warmMs)} ms | ${shown(requestKb)} kB | ${shown(imageMb)} MB |`;
    }
  } finally {
    await engine.close();
  }
}
