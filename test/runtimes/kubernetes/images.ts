// The shipped images, built on a private engine as docs/kubernetes.md says, and saved for the cluster to load.
import { join } from 'node:path';
import { shippedImage } from '../../../hub/config/images.ts';
import { VERSION } from '../../../hub/runtime/package.ts';
import { recipeOf } from '../../../hub/sandboxes/docker/recipes.ts';
import { PrivateEngine } from '../../services/docker/engine.ts';
import { cached, run } from '../../support/install.ts';
import { ROOT } from '../../support/world.ts';

async function onEngine(work: (engine: PrivateEngine) => Promise<unknown>) {
  const engine = new PrivateEngine();
  try {
    await engine.createNamespace();
    await engine.start();
    await work(engine);
  } finally {
    await engine.close();
  }
}

export async function agentArchive() {
  const folder = await cached('kubernetes-agent', [VERSION, recipeOf('opencode').digest], (into) =>
    onEngine(async (engine) => {
      const env = { ...engine.env, DATA_DIR: join(engine.folder, 'hub') };
      await run(process.execPath, [join(ROOT, 'cmd/hubbub.js'), 'image', 'build', 'opencode'], { cwd: into, env });
      await engine.docker('save', '-o', join(into, 'image.tar'), shippedImage('opencode'));
    }),
  );
  return join(folder, 'image.tar');
}

/** It changes with every source file, and so is not cached. */
export async function hubArchive(folder: string) {
  const archive = join(folder, 'hub.tar');
  await onEngine(async (engine) => {
    await engine.docker('build', '-t', `hubbub:${VERSION}`, ROOT);
    await engine.docker('save', '-o', archive, `hubbub:${VERSION}`);
  });
  return archive;
}
