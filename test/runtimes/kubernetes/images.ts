// The shipped images, built on a private engine as docs/kubernetes.md says, and saved for the cluster to load.
import { join } from 'node:path';
import { shippedImage } from '../../../hub/config/images.ts';
import { VERSION } from '../../../hub/runtime/package.ts';
import { recipeOf } from '../../../hub/sandboxes/docker/recipes.ts';
import { cached } from '../../support/install.ts';
import { ROOT } from '../../support/world.ts';
import { RuntimeEngine } from '../engine.ts';

async function onEngine(runtimes: Shipped[], work: (engine: RuntimeEngine) => Promise<unknown>) {
  const engine = new RuntimeEngine();
  try {
    await engine.open(...runtimes);
    await work(engine);
  } finally {
    await engine.close();
  }
}

type Shipped = 'opencode' | 'codex';

export async function agentArchive(runtime: Shipped) {
  const folder = await cached('kubernetes-agent', [VERSION, recipeOf(runtime).digest], (into) =>
    onEngine([runtime], (engine) => engine.docker('save', '-o', join(into, 'image.tar'), shippedImage(runtime))),
  );
  return join(folder, 'image.tar');
}

/** It changes with every source file, and so is not cached. */
export async function hubArchive(folder: string) {
  const archive = join(folder, 'hub.tar');
  await onEngine([], async (engine) => {
    await engine.docker('build', '-t', `hubbub:${VERSION}`, ROOT);
    await engine.docker('save', '-o', archive, `hubbub:${VERSION}`);
  });
  return archive;
}
