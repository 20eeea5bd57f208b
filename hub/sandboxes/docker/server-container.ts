// A third-party stdio server in a container: hardened like an agent's, with no volume, and no network unless granted.
import type { ServerContainer } from '../../gateway/third-party/launch.ts';
import type { Child } from '../../runtime/child.ts';
import { createContainer, runContainer } from './container.ts';
import { unlessStatus, type Engine } from './engine.ts';
import { pullImage } from './images.ts';

export async function startServerContainer(engine: Engine, server: ServerContainer): Promise<Child> {
  const { name: owner, image, command } = server;
  if (!(await engine.docker.getImage(image).inspect().catch(unlessStatus(404)))) await pullImage(engine, image);
  const network = server.network ? await engine.createNetwork('server', owner) : undefined;
  const cleanUp = async (): Promise<void> => (network ? engine.removeNetwork(network) : undefined);
  const env = { HOME: '/tmp', ...server.env };
  try {
    const container = await createContainer(engine, { role: 'server', owner, image, command, env, network });
    return await runContainer(engine, container, cleanUp);
  } catch (error) {
    await cleanUp();
    throw error;
  }
}
