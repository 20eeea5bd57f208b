import { readFamily, type Named } from './families.ts';
import type { Reader } from './reader.ts';
import { flag, pathFrom, readAs, text } from './values.ts';

export interface Area extends Named {
  path: string;
  description?: string;
  readOnly: boolean;
  /** It is a group's own checkout of a repository. Git keeps what an edit replaces, and only a push takes it further. */
  isCheckout?: boolean;
}

export interface WorkspaceSettings {
  areas: Area[];
  maxFileBytes: number;
}

const bytes = readAs(
  (written) => {
    const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) *([km]?)i?b?$/.exec(written.toLowerCase()) ?? [];
    const value = Math.floor(Number(amount) * 1024 ** ['', 'k', 'm'].indexOf(unit));
    return value >= 1 && value <= 2 ** 28 ? value : undefined;
  },
  (written) => `"${written}" is not a size up to 256MB. Write it like 500kB, 2MB or a number of bytes.`,
);

export function readWorkspace(read: Reader): WorkspaceSettings {
  const areas = readFamily(read, 'WORKSPACE_AREA_', ['', '_DESC', '_READONLY'], (variable) => {
    const path = read.get(variable, pathFrom(read.cwd));
    const description = read.get(`${variable}_DESC`, text);
    const readOnly = read.get(`${variable}_READONLY`, flag) ?? false;
    if (!path) read.problem(variable, "Set it to the area's folder: its other settings need it.");
    return path ? { path, description, readOnly } : undefined;
  });
  return { areas, maxFileBytes: read.get('WORKSPACE_MAX_FILE_SIZE', bytes) ?? 2 ** 20 };
}
