// An agent as a child of the hub. It runs as the hub's user, so it gets the hub's tools only: no shell, no files.
import { once } from 'node:events';
import { mkdirSync, realpathSync, rmSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { AGENT_FILE, SECRETS_FILE } from '../../../agent/contract.ts';
import type { Settings } from '../../config/settings.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import { startChild } from '../../runtime/child.ts';
import { Refusal } from '../../runtime/errors.ts';
import { writeAtomically } from '../../runtime/files.ts';
import type { Health } from '../../runtime/health.ts';
import type { AgentStart, RunningAgent, Sandbox } from '../sandbox.ts';

interface ProcessDeps {
  settings: Settings;
  /** The hub's own listener. */
  url: string;
}

/** Given 0, an agent may take the same port each time, where a connection to the agent before it may still be pooled. */
async function freePort(): Promise<number> {
  await using server = createServer((socket) => socket.destroy()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const address = server.address();
  const port = typeof address === 'object' && address ? address.port : 0;
  // The agent takes seconds to listen. For a minute after a closed connection, Linux hands its port to nobody who asks for any.
  await once(connect(port, '127.0.0.1').resume(), 'close');
  return port;
}

export class ProcessSandbox implements Sandbox {
  readonly hasShell = false;
  readonly #deps: ProcessDeps;

  constructor(deps: ProcessDeps) {
    this.#deps = deps;
  }

  async start({ runtime, command, groupId, contract, secrets, signal }: AgentStart): Promise<RunningAgent> {
    const { settings, url: hubUrl } = this.#deps;
    if (!command) throw new Refusal(`${runtime} runs only in a container. Start Docker, and set AGENT_SANDBOX=docker.`);
    const folder = join(settings.hub.dataDir, 'agents', groupId);
    const port = await freePort();
    const [program = '', ...args] = await unlessAborted(command(folder, port), signal);
    const [home, cwd] = [join(folder, 'home'), join(folder, 'workspace')];
    writeAtomically(join(folder, AGENT_FILE), JSON.stringify(contract(hubUrl), undefined, 2));
    writeAtomically(join(folder, SECRETS_FILE), JSON.stringify(secrets));
    for (const path of [home, cwd]) mkdirSync(path, { recursive: true });

    // With nothing on its PATH, the agent cannot take a repository around the data folder for its project.
    const env = { HOME: home, PATH: join(home, 'bin') };
    const child = startChild(program, args, { env, cwd });
    return {
      ...child,
      exited: child.exited.then((how) => `its process ended with ${how}`),
      reach: async () => `http://127.0.0.1:${port}`,
      async folder(name) {
        mkdirSync(join(home, name), { recursive: true });
        const path = realpathSync(join(home, name));
        return { path, remove: () => rmSync(path, { recursive: true, force: true }) };
      },
    };
  }

  health(): Health {
    return { name: 'sandbox', state: 'ok', detail: "process: the hub's tools only, no shell" };
  }

  async close(): Promise<void> {}
}
