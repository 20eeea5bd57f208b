// OpenCode as a child of the hub. It runs as the hub's user, so it gets the hub's tools only: no shell, no files.
import { once } from 'node:events';
import { mkdirSync, realpathSync, rmSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { AGENT_FILE, SECRETS_FILE } from '../../../agent/contract.ts';
import type { Settings } from '../../config/settings.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import { startChild } from '../../runtime/child.ts';
import { writeAtomically } from '../../runtime/files.ts';
import type { Health } from '../../runtime/health.ts';
import type { Log } from '../../runtime/log.ts';
import { NODE_OPTIONS, PACKAGE_ROOT } from '../../runtime/package.ts';
import { listening } from '../listening.ts';
import type { AgentStart, RunningAgent, Sandbox } from '../sandbox.ts';
import { findOpenCode } from './binary.ts';

const ENTRY = join(PACKAGE_ROOT, 'agent/entry.ts');

interface ProcessDeps {
  settings: Settings;
  /** The hub's own listener. */
  url: string;
  log: Log;
}

/** Given 0, OpenCode takes the same port each time, where a connection to the agent before it may still be pooled. */
async function freePort(): Promise<number> {
  await using server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const address = server.address();
  return typeof address === 'object' && address ? address.port : 0;
}

export class ProcessSandbox implements Sandbox {
  readonly hasShell = false;
  readonly #deps: ProcessDeps;
  #binary?: Promise<string>;

  constructor(deps: ProcessDeps) {
    this.#deps = deps;
  }

  async start({ groupId, contract, secrets, signal }: AgentStart): Promise<RunningAgent> {
    const { settings, url: hubUrl, log } = this.#deps;
    this.#binary ??= findOpenCode(settings, log).catch((error: unknown) => {
      this.#binary = undefined;
      throw error;
    });
    const binary = await unlessAborted(this.#binary, signal);
    const folder = join(settings.hub.dataDir, 'agents', groupId);
    const [home, cwd] = [join(folder, 'home'), join(folder, 'workspace')];
    writeAtomically(join(folder, AGENT_FILE), JSON.stringify(contract(hubUrl), undefined, 2));
    writeAtomically(join(folder, SECRETS_FILE), JSON.stringify(secrets));
    for (const path of [home, cwd]) mkdirSync(path, { recursive: true });

    // With nothing on its PATH, OpenCode cannot take a repository around the data folder for its project.
    const env = { HOME: home, PATH: join(home, 'bin') };
    const args = ['--no-warnings', ...NODE_OPTIONS, ENTRY, folder, binary, '127.0.0.1', String(await freePort())];
    const child = startChild(process.execPath, args, { env, cwd });
    const exited = child.exited.then((how) => `OpenCode ended with ${how}`);
    try {
      return {
        url: await unlessAborted(listening(child, exited, log, groupId), signal),
        exited,
        async folder(name) {
          mkdirSync(join(home, name), { recursive: true });
          const path = realpathSync(join(home, name));
          return { path, remove: () => rmSync(path, { recursive: true, force: true }) };
        },
        stop: () => child.stop(),
      };
    } catch (error) {
      await child.stop();
      throw error;
    }
  }

  health(): Health {
    return { name: 'sandbox', state: 'ok', detail: "process: the hub's tools only, no shell" };
  }

  async close(): Promise<void> {}
}
