// Chooses the sandbox. Nothing of Docker's client is loaded until an engine has answered.
import type { Engine } from '../../hub/sandboxes/docker/engine.ts';
import type { DockerDeps } from '../../hub/sandboxes/docker/index.ts';
import type { StandaloneDocker } from '../../hub/sandboxes/docker/standalone.ts';
import { ProcessSandbox } from '../../hub/sandboxes/process/index.ts';
import type { Sandbox } from '../../hub/sandboxes/sandbox.ts';
import type { Settings } from '../../hub/config/settings.ts';
import type { ServerContainer } from '../../hub/gateway/third-party/launch.ts';
import type { Child } from '../../hub/runtime/child.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import type { Log } from '../../hub/runtime/log.ts';

async function openEngine(settings: Settings): Promise<Engine> {
  const address = await (await import('../../hub/sandboxes/docker/probe.ts')).findEngine(settings.docker.addresses);
  return (await import('../../hub/sandboxes/docker/engine.ts')).Engine.open(address, settings);
}

export async function openSandbox(deps: DockerDeps & { url: string }): Promise<Sandbox> {
  const { settings, log } = deps;
  if (settings.agents.sandbox === 'process') return new ProcessSandbox(deps);
  try {
    const engine = await openEngine(settings);
    return await (await import('../../hub/sandboxes/docker/index.ts')).DockerSandbox.open(engine, deps);
  } catch (error) {
    const why = describeError(error);
    if (settings.agents.sandbox === 'docker') throw new Refusal(`AGENT_SANDBOX=docker cannot be used. ${why}`);
    log.info('system', `Agents run in the process sandbox, with no shell or files. ${why}`);
    return new ProcessSandbox(deps);
  }
}

/** The Docker sandbox without a hub, for a shell, a backup or a check. Refuses, with the cause, where there is none. */
export async function openStandaloneDocker(settings: Settings, log: Log): Promise<StandaloneDocker> {
  if (settings.agents.sandbox === 'process')
    throw new Refusal('With AGENT_SANDBOX=process, agents have no container and no workspace. Set it to docker.');
  const engine = await openEngine(settings);
  return new (await import('../../hub/sandboxes/docker/standalone.ts')).StandaloneDocker(engine, settings, log);
}

/** Starts third-party servers in containers, whichever sandbox the agents use. The first one opens the engine. */
export function serverContainers(settings: Settings): (server: ServerContainer) => Promise<Child> {
  let opening: Promise<Engine> | undefined;
  const open = async (): Promise<Engine> => {
    const engine = await openEngine(settings);
    await engine.removeLeftovers(['server']);
    return engine;
  };
  return async (server) => {
    const engine = await (opening ??= open()).catch((error: unknown) => {
      opening = undefined;
      throw error;
    });
    return (await import('../../hub/sandboxes/docker/server-container.ts')).startServerContainer(engine, server);
  };
}
