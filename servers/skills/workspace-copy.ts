// Keeps a copy of a group's skills in its workspace, where a shell can run their scripts. The hub never reads it back.
import { statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { WORKSPACE_FOLDER } from '../../agent/contract.ts';
import { mayUseShell } from '../../hub/access/shell.ts';
import type { Settings } from '../../hub/config/settings.ts';
import type { Directory } from '../../hub/directory/directory.ts';
import { MINUTE_MS } from '../../hub/runtime/clock.ts';
import { describeError } from '../../hub/runtime/errors.ts';
import type { Sandbox } from '../../hub/sandboxes/sandbox.ts';
import type { Turn } from '../../hub/sessions/turn.ts';
import { stampOf } from '../text-file.ts';
import { pathsIn } from './folders.ts';
import type { Skill } from './library.ts';

const COPY = `${WORKSPACE_FOLDER}/.skills`;
const REPLACE = 'rm -rf -- "$1"; mkdir -- "$1"; tar -xf - -C "$1"';
/** A skill that was put there by hand may hold anything. */
const MAX_COPIED = { files: 2000, bytes: 50 * 2 ** 20 };

export interface CopyDeps {
  settings: Settings;
  directory: Directory;
  sandbox: Sandbox;
}

interface Copied {
  skill: string;
  path: string;
  file: string;
  stamp: string;
}

export class WorkspaceCopies {
  readonly #deps: CopyDeps;
  /** By group, the files of the last copy, and whether it was made. */
  readonly #last = new Map<string, { stamp: string; made: Promise<boolean> }>();

  constructor(deps: CopyDeps) {
    this.#deps = deps;
  }

  /** Brings the copy up to date, if the turn has a shell. Resolves with the folder of each skill that is in it. */
  async update(turn: Turn, skills: Skill[]): Promise<Map<string, string>> {
    const { settings, directory, sandbox } = this.#deps;
    const group = directory.groups.named(turn.caller.groupId);
    const lite = (group.harness ?? settings.agents.harness) === 'lite';
    if (!sandbox.hasShell || lite || !mayUseShell(turn.caller, group)) return new Map();
    const files = skills.flatMap(filesOf);
    const stamp = files.map((each) => `${each.file} ${each.stamp}`).join('\n');
    let last = this.#last.get(group.id) ?? { stamp: '', made: Promise.resolve(true) };
    if (last.stamp !== stamp) {
      const failed = (error: unknown): false => {
        turn.log.warn('system', describeError(error));
        this.#last.set(group.id, { stamp: 'failed', made: Promise.resolve(false) });
        return false;
      };
      last = { stamp, made: last.made.then(() => this.#copy(group.id, files)).then(() => true, failed) };
      this.#last.set(group.id, last);
    }
    return new Map((await last.made) ? files.map(({ skill }) => [skill, `${COPY}/${skill}`]) : []);
  }

  async #copy(groupId: string, files: Copied[]): Promise<void> {
    const tar = (await import('tar-stream')).pack();
    for (const { skill, path, file } of files) {
      const bytes = await readFile(file);
      tar.entry({ name: `${skill}/${path}`, mode: bytes.toString('latin1', 0, 2) === '#!' ? 0o755 : 0o644 }, bytes);
    }
    tar.finalize();
    await this.#deps.sandbox.workspaces?.run(groupId, {
      command: ['sh', '-ec', REPLACE, 'copy', COPY],
      input: Readable.from([await buffer(tar)]),
      failure: 'The skills cannot be copied into the workspace',
      limitMs: MINUTE_MS,
    });
  }
}

/** None for a skill that is only its SKILL.md, or is too large. */
function filesOf({ name, folder }: Skill): Copied[] {
  const paths = pathsIn(folder);
  if (paths.length === 1 || paths.length > MAX_COPIED.files) return [];
  const files = paths.map((path) => ({ path, file: join(folder, path), stats: statSync(join(folder, path)) }));
  if (files.reduce((sum, { stats }) => sum + stats.size, 0) > MAX_COPIED.bytes) return [];
  return files.map(({ path, file, stats }) => ({ skill: name, path, file, stamp: stampOf(stats) }));
}
