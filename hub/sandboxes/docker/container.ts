// Every container that the hub starts is made here, so all are hardened alike.
import { Duplex, PassThrough, Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import type Docker from 'dockerode';
import { z } from 'zod';

import type { Child } from '../../runtime/child.ts';
import { describeError } from '../../runtime/errors.ts';
import type { Exec } from '../sandbox.ts';
import { unlessStatus, type Engine, type Role } from './engine.ts';

const MAX_PIDS = 512;

export interface ContainerPlan {
  role: Role;
  /** The group or the server that it is for. */
  owner: string;
  image: string;
  entrypoint?: string[];
  command?: string[];
  env?: Record<string, string>;
  mounts?: Docker.MountSettings[];
  /** Without one it has only loopback. */
  network?: string;
  logged?: boolean;
}

export function createContainer(engine: Engine, plan: ContainerPlan): Promise<Docker.Container> {
  const { role, owner, network } = plan;
  const { memoryBytes, cpus } = engine.settings;
  return engine.docker.createContainer({
    name: engine.freshName(role, owner),
    Image: plan.image,
    Entrypoint: plan.entrypoint,
    Cmd: plan.command,
    Env: Object.entries(plan.env ?? {}).map((pair) => pair.join('=')),
    Labels: engine.labels(role, owner),
    User: '1000:1000',
    // Its input ends when the hub does, however the hub ends.
    OpenStdin: true,
    StdinOnce: true,
    HostConfig: {
      ReadonlyRootfs: true,
      Tmpfs: { '/tmp': 'rw,exec,nosuid,nodev,size=512m' },
      Mounts: plan.mounts,
      CapDrop: ['ALL'],
      SecurityOpt: ['no-new-privileges'],
      Init: true,
      Memory: memoryBytes,
      MemorySwap: memoryBytes,
      NanoCpus: engine.info.CpuCfsQuota ? Math.round(Math.min(cpus, engine.info.NCPU) * 1e9) : undefined,
      PidsLimit: MAX_PIDS,
      LogConfig: plan.logged
        ? { Type: 'json-file', Config: { 'max-size': '5m', 'max-file': '2' } }
        : { Type: 'none', Config: {} },
      NetworkMode: network ?? 'none',
    },
  });
}

/** Starts a container as a child of the hub. Once it has ended it is removed, and `cleanUp` has run. */
export async function runContainer(
  engine: Engine,
  container: Docker.Container,
  cleanUp = async (): Promise<void> => {},
): Promise<Child> {
  const remove = (): Promise<void> => engine.removeContainer(container.id).finally(cleanUp);
  try {
    const connection = await attach(container);
    const stdin = new PassThrough();
    stdin.pipe(connection);
    const output = splitOutput(engine, connection);
    await container.start();
    const exited = howItEnds(engine, container).then(async (how) => {
      // What cannot be removed now is a leftover at the next start.
      await remove().catch(() => {});
      return how;
    });
    const stop = async (): Promise<void> => {
      await container.stop({ t: 2 }).catch(() => {});
      await exited;
    };
    return { pid: undefined, stdin, ...output, exited, stop };
  } catch (error) {
    await remove().catch(() => {});
    throw error;
  }
}

/** dockerode's own `attach` sends its options as a body too, which can end up in the container's input. */
function attach({ id, modem }: Docker.Container): Promise<Duplex> {
  const request = {
    path: `/containers/${id}/attach?`,
    method: 'POST',
    options: { stream: true, stdin: true, stdout: true, stderr: true },
    file: Buffer.alloc(0),
    hijack: true,
    openStdin: true,
    statusCodes: { 404: 'no such container', 500: 'server error' },
  };
  return new Promise((resolve, reject) =>
    modem.dial(request, (error: unknown, connection: unknown) =>
      connection instanceof Duplex ? resolve(connection) : reject(error),
    ),
  );
}

/** The engine sends both outputs of a process down one connection. */
function splitOutput(engine: Engine, connection: NodeJS.ReadWriteStream): { stdout: Readable; stderr: Readable } {
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  engine.docker.modem.demuxStream(connection, stdout, stderr);
  const end = (): void => [stdout, stderr].forEach((stream) => stream.end());
  void finished(connection, { writable: false }).then(end, end);
  return { stdout, stderr };
}

export async function execIn(engine: Engine, container: Docker.Container, Cmd: string[], Tty = false): Promise<Exec> {
  const exec = await container.exec({ Cmd, Tty, AttachStdin: true, AttachStdout: true, AttachStderr: true });
  const connection = await exec.start({ hijack: true, stdin: true, Tty });
  const output = Tty ? { stdout: connection, stderr: Readable.from([]) } : splitOutput(engine, connection);
  const exitCode = finished(connection, { writable: false })
    .then(() => connection.destroy())
    .then(() => exec.inspect())
    .then(
      ({ ExitCode }) => ExitCode ?? 1,
      () => 1,
    );
  // A command that has ended has no size.
  const resize: Exec['resize'] = ({ rows, columns }) => void exec.resize({ h: rows, w: columns }).catch(() => {});
  return { stdin: connection, ...output, exitCode, resize };
}

async function howItEnds(engine: Engine, container: Docker.Container): Promise<string> {
  try {
    const { StatusCode: code } = z.object({ StatusCode: z.number() }).parse(await container.wait());
    const details = code === 0 ? undefined : await container.inspect().catch(unlessStatus(404));
    if (details?.State.OOMKilled)
      return `too little memory (AGENT_MEMORY is ${Math.round(engine.settings.memoryBytes / 2 ** 20)}m)`;
    return code === 137 ? 'signal SIGKILL' : `exit code ${code}`;
  } catch (error) {
    return `the loss of the Docker engine (${describeError(error)})`;
  }
}
