// Starts OpenCode in any sandbox, and waits until it listens.
import { join } from 'node:path';
import type { Settings } from '../../config/settings.ts';
import { unlessAborted } from '../../runtime/abort.ts';
import type { Log } from '../../runtime/log.ts';
import { NODE_OPTIONS, PACKAGE_ROOT } from '../../runtime/package.ts';
import type { AgentStart, Sandbox } from '../../sandboxes/sandbox.ts';
import { startAgent, type Started } from '../agents/contract.ts';
import { findOpenCode } from './binary.ts';
import { listening } from './listening.ts';

const ENTRY = join(PACKAGE_ROOT, 'agent/opencode/entry.ts');

interface LauncherDeps {
  settings: Settings;
  sandbox: Sandbox;
  log: Log;
}

export type Listening = Started & { url: string };

export class Launcher {
  readonly #deps: LauncherDeps;
  #binary?: Promise<string>;

  constructor(deps: LauncherDeps) {
    this.#deps = deps;
  }

  async launch(start: AgentStart): Promise<Listening> {
    const { sandbox, log } = this.#deps;
    const command = (folder: string, port: number): Promise<string[]> => this.#command(folder, port);
    const running = await startAgent(sandbox, { ...start, command });
    try {
      await unlessAborted(listening(running, log, start.groupId), start.signal);
      return { ...running, url: await running.reach() };
    } catch (error) {
      await running.stop();
      throw error;
    }
  }

  async #command(folder: string, port: number): Promise<string[]> {
    this.#binary ??= findOpenCode(this.#deps.settings, this.#deps.log).catch((error: unknown) => {
      this.#binary = undefined;
      throw error;
    });
    const binary = await this.#binary;
    return [process.execPath, '--no-warnings', ...NODE_OPTIONS, ENTRY, folder, binary, '127.0.0.1', String(port)];
  }
}
