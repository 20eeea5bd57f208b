// Which files a caller may reach: those in the areas of their group, and never the hub's own.
import { existsSync, realpathSync, statSync } from 'node:fs';
import { basename, dirname, join, sep } from 'node:path';
import type { Settings } from '../hub/config/settings.ts';
import type { Area } from '../hub/config/workspace.ts';
import { MAIN_GROUP, type Groups } from '../hub/directory/groups.ts';
import { errorCode, Refusal } from '../hub/runtime/errors.ts';
import { pathInside, segmentsOf } from '../hub/runtime/files.ts';
import { PACKAGE_ROOT } from '../hub/runtime/package.ts';
import { oneLine } from '../hub/runtime/text.ts';

/** Checkouts that lie on the hub. The workspace server offers them beside the owner's areas. */
export interface AreaSource {
  of(groupId: string): Area[];
  /** Resolves once the area's folder is there and `way` in it can be used, or refuses with the cause. */
  ready(groupId: string, name: string, way: string, signal?: AbortSignal): Promise<void>;
}

export interface Place {
  /** On the hub's machine. */
  path: string;
  /** As callers write it: the area's name, then the way from there. */
  label: string;
  isCheckout?: boolean;
  isOffLimits(path: string): boolean;
}

/** Where a path leads, or will once it is made. */
const real = (path: string): string =>
  existsSync(path) ? realpathSync(path) : join(real(dirname(path)), basename(path));
// Case is ignored because some file systems ignore it.
const within = (folder: string, path: string): boolean =>
  join(path, sep).toLowerCase().startsWith(join(folder, sep).toLowerCase());

/** Git would take such a folder for a repository, and obey its settings. Some file systems ignore what is left out here. */
const isGitFolder = (segment: string): boolean => /^(\.git|git~1)[. ]*$/i.test(segment.replace(/\p{Cf}/gu, ''));
const partsOf = (written: string): string[] =>
  segmentsOf(written).filter((segment) => segment !== '' && segment !== '.');

export function missingFolder({ name, path }: Area): string | undefined {
  if (existsSync(path) && statSync(path).isDirectory()) return undefined;
  return `The folder of the area ${name} is missing. Create it, or mend WORKSPACE_AREA_${name.toUpperCase()}.`;
}

/** Whether it holds, or lies in, a folder in which tools can write. */
export function meetsWritableFolder({ hub, workspace, servers }: Settings, path: string): boolean {
  const folders = [
    hub.dataDir,
    ...workspace.areas.flatMap((area) => (area.readOnly ? [] : area.path)),
    ...servers.flatMap(({ reach }) => (reach.kind === 'command' ? reach.folders : [])),
  ];
  return folders.map(real).some((folder) => within(folder, real(path)) || within(real(path), folder));
}

export class Areas {
  readonly #settings: Settings;
  readonly #groups: Groups;
  readonly #checkouts?: AreaSource;

  constructor(settings: Settings, groups: Groups, checkouts?: AreaSource) {
    this.#checkouts = checkouts;
    this.#settings = settings;
    this.#groups = groups;
  }

  of(groupId: string): Area[] {
    const means = (name: string): boolean => name === '*' || this.#groups.find(name)?.id === groupId;
    const own = this.#settings.workspace.areas.filter(({ groups }) => groupId === MAIN_GROUP || groups.some(means));
    return [...own, ...(this.#checkouts?.of(groupId) ?? [])];
  }

  /** Waits for the checkout that the path lies in, if it lies in one. */
  async ready(written: string, groupId: string, signal?: AbortSignal): Promise<void> {
    const [name, ...way] = partsOf(written);
    const area = this.#checkouts?.of(groupId).find((each) => each.name === name?.toLowerCase());
    if (area) await this.#checkouts?.ready(groupId, area.name, way.join('/'), signal);
  }

  /** Where `area/folder/file` lies. The file need not exist. */
  locate(written: string, groupId: string, access: 'read' | 'write'): Place {
    const [name = '', ...way] = partsOf(written);
    const areas = this.of(groupId);
    const area = areas.find((each) => each.name === name.toLowerCase());
    if (!area) {
      const names = areas.map((each) => each.name).join(', ');
      throw new Refusal(`"${oneLine(name, 60)}" is not an area. A path starts with one of: ${names}.`);
    }
    const missing = missingFolder(area);
    if (missing) throw new Refusal(missing);
    const root = real(area.path);
    const label = [area.name, ...way].join('/');
    const path = inside(root, way.join('/'), label);
    const { isCheckout } = area;
    if (isCheckout && way.some(isGitFolder))
      throw new Refusal(`${label} is git's own, and is out of reach. Use the repos tools.`);
    const hubFiles = isCheckout ? [] : this.#hubFiles(root);
    const isOffLimits = (candidate: string): boolean => hubFiles.some((own) => within(own, candidate));
    if (isOffLimits(path)) throw new Refusal(`${label} belongs to the hub itself, and is out of reach.`);
    if (access === 'write' && (area.readOnly || this.#readOnlyBelow(root).some((folder) => within(folder, path))))
      throw new Refusal(`${label} is read-only. Only the owner can change that.`);
    return { path, label, isCheckout, isOffLimits };
  }

  /** An area such as a home folder can hold the hub's keys, prompts and skills. */
  #hubFiles(root: string): string[] {
    const { hub, source } = this.#settings;
    const always = [
      join(source.cwd, '.env'),
      hub.promptsDir,
      hub.backupDir,
      ...['skills', 'repos', 'cache'].map((name) => join(hub.dataDir, name)),
    ];
    const shipped = ['prompts', 'skills'].map((name) => join(PACKAGE_ROOT, name));
    const dataDir = real(hub.dataDir);
    return [...always, ...shipped, ...(within(root, dataDir) ? [dataDir] : [])].map(real);
  }

  /** A read-only area stays so when a wider one contains it, and so does the hub's code. */
  #readOnlyBelow(root: string): string[] {
    const areas = this.#settings.workspace.areas.filter(({ readOnly }) => readOnly);
    return [PACKAGE_ROOT, ...areas.map(({ path }) => path)].map(real).filter((folder) => within(root, folder));
  }
}

function inside(root: string, way: string, label: string): string {
  try {
    return pathInside(root, way);
  } catch (error) {
    if (error instanceof Refusal) throw error;
    throw new Refusal(`${oneLine(label, 200)} cannot be reached (${errorCode(error)}). Check each part of the path.`);
  }
}
