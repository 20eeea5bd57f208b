// A running pod as a container of the hub's: one program is its work, and when that ends the pod is removed.
import { setTimeout as pause } from 'node:timers/promises';
import { describeError } from '../../runtime/errors.ts';
import type { Container, ExecOptions } from '../containers/driver.ts';
import type { Api } from './api.ts';
import { CONTAINER } from './manifests.ts';
import { hasEnded, lossOf, ranOutOfMemory } from './pod-state.ts';
import type { Pods } from './pods.ts';
import { newSeal, sealed } from './seal.ts';
import { streamsOf, type Streams } from './streams.ts';

/** A node that is lost closes no connection, so the pod is looked at this often. */
const WATCH_MS = 20_000;
const STOP_MS = 3000;
const KILLED = 137;

export interface Work extends ExecOptions {
  pod: string;
  command: string[];
  memoryBytes: number;
}

export async function runInPod(api: Api, pods: Pods, work: Work): Promise<Container> {
  const { pod } = work;
  const open = new Set<Streams>();
  const connect = async (verb: string, query: [string, string][], seal?: string): Promise<Streams> => {
    const search = new URLSearchParams([['container', CONTAINER], ['stdin', 'true'], ['stdout', 'true'], ...query]);
    const streams = await api.stream(`pods/${pod}/${verb}?${search.toString()}`, (socket) => streamsOf(socket, seal));
    open.add(streams);
    void streams.ended.then(() => open.delete(streams));
    return streams;
  };
  const exec = (command: string[], { terminal, whole }: ExecOptions = {}): Promise<Streams> => {
    const seal = whole && !terminal ? newSeal() : undefined;
    const words = (seal ? sealed(command, seal) : command).map((word): [string, string] => ['command', word]);
    return connect('exec', [[terminal ? 'tty' : 'stderr', 'true'], ...words], seal);
  };
  const cut = (): void => open.forEach((streams) => streams.cut());

  let keeper: Streams, main: Streams;
  try {
    keeper = await connect('attach', []);
    keeper.stdin.write('\n');
    main = await exec(work.command, work);
  } catch (error) {
    const loss = await pods.look(pod).then(lossOf, () => undefined);
    cut();
    await pods.remove(pod);
    throw loss ? new Error(`its start ended with ${loss}`) : error;
  }

  let insisting: NodeJS.Timeout | undefined;
  const release = (): void => {
    if (insisting) return;
    keeper.stdin.end();
    insisting = setTimeout(cut, STOP_MS).unref();
  };
  // While the cluster does not answer, the connections decide.
  const watch = (): Promise<void> => pods.look(pod).then((now) => (lossOf(now) ? cut() : undefined));
  const watching = setInterval(() => void watch().catch(() => {}), WATCH_MS).unref();

  const exited = main.ended.then(async (code) => {
    clearInterval(watching);
    release();
    const how = await howItEnded(pods, work, code);
    cut();
    await pods.remove(pod);
    return how;
  });

  return {
    pid: undefined,
    stdin: main.stdin,
    stdout: main.stdout,
    stderr: main.stderr,
    exited,
    async stop() {
      release();
      await exited;
    },
    async exec(command, options) {
      const streams = await exec(command, options);
      return { ...streams, exitCode: streams.ended.then((code) => code ?? 1) };
    },
  };
}

/** It is asked before the hub deletes the pod, so a deletion is somebody else's. */
async function howItEnded(pods: Pods, { pod, memoryBytes }: Work, code: number | undefined): Promise<string> {
  if (code !== undefined && code !== KILLED) return `exit code ${code}`;
  try {
    let now = await pods.look(pod);
    // The kubelet tells of a lack of memory only once the whole container has ended.
    for (let tries = 0; !lossOf(now) && !hasEnded(now) && tries < 20; tries++)
      now = await pause(250).then(() => pods.look(pod));
    if (ranOutOfMemory(now)) return `too little memory (AGENT_MEMORY is ${Math.round(memoryBytes / 2 ** 20)}m)`;
    return lossOf(now) ?? (code === KILLED ? 'signal SIGKILL' : 'the loss of its connection to the hub');
  } catch (error) {
    return `the loss of the cluster (${describeError(error)})`;
  }
}
