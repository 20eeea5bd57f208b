// Chooses the sandbox. Nothing of Docker's client is loaded until an engine has answered, nor of a cluster's unless it is named.
import type { Driver } from '../../hub/sandboxes/containers/driver.ts';
import type { ContainerDeps } from '../../hub/sandboxes/containers/index.ts';
import type { Engine } from '../../hub/sandboxes/docker/engine.ts';
import { ProcessSandbox } from '../../hub/sandboxes/process/index.ts';
import type { Sandbox, Workspaces } from '../../hub/sandboxes/sandbox.ts';
import type { Settings } from '../../hub/config/settings.ts';
import type { ServerContainer } from '../../hub/gateway/third-party/launch.ts';
import type { Child } from '../../hub/runtime/child.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { createLog, type Log } from '../../hub/runtime/log.ts';

export async function openEngine(settings: Settings): Promise<Engine> {
  const address = await (await import('../../hub/sandboxes/docker/probe.ts')).findEngine(settings.containers.addresses);
  return (await import('../../hub/sandboxes/docker/engine.ts')).Engine.open(address, settings);
}

/** Refuses, with the cause, where there are no containers. It removes nothing, so it needs no hub. */
export async function openDriver(settings: Settings, log: Log): Promise<Driver> {
  if (settings.agents.sandbox === 'process')
    throw new Refusal('With AGENT_SANDBOX=process, agents have no container and no workspace. Set it to docker.');
  if (settings.agents.sandbox === 'kubernetes')
    return new (await import('../../hub/sandboxes/kubernetes/index.ts')).KubernetesDriver(settings, log);
  const engine = await openEngine(settings);
  return new (await import('../../hub/sandboxes/docker/index.ts')).DockerDriver(engine, log);
}

export async function openSandbox(deps: ContainerDeps & { url: string }): Promise<Sandbox> {
  const { settings, log } = deps;
  const { sandbox } = settings.agents;
  if (sandbox === 'process') return new ProcessSandbox(deps);
  try {
    const driver = await openDriver(settings, log);
    return await (await import('../../hub/sandboxes/containers/index.ts')).ContainerSandbox.open(driver, deps);
  } catch (error) {
    const why = describeError(error);
    if (sandbox !== 'auto') throw new Refusal(`AGENT_SANDBOX=${sandbox} cannot be used. ${why}`);
    log.info('system', `Agents run in the process sandbox, with no shell or files. ${why}`);
    return new ProcessSandbox(deps);
  }
}

/** For a command that works with or without a running hub. Progress goes to standard error. */
export async function openWorkspaces(settings: Settings): Promise<Workspaces> {
  const driver = await openDriver(settings, createLog(settings.hub.log, settings.secrets, process.stderr));
  return new (await import('../../hub/sandboxes/containers/workspaces.ts')).ContainerWorkspaces(driver, settings);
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
