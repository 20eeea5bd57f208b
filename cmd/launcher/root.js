// Where this copy of Hubbub lies.
import { sep } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));

/** @returns {boolean} False in the installed package. */
export function isClone() {
  return !root.split(sep).includes('node_modules');
}
