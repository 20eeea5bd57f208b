// The sources without their types, kept on disk by content. Node's own stripping would not do: it refuses files under
// node_modules, and its compiler stays in memory, at 30 MB. Nor would a build step: npm cannot install a package that
// has one globally from a git URL.
import { hash, randomUUID } from 'node:crypto';
import { globSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { stripTypeScriptTypes } from 'node:module';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { isClone, root } from './root.js';

const CACHE = isClone()
  ? join(root, 'node_modules', '.cache', 'hubbub')
  : join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'hubbub', 'stripped');

/** @param {string | NodeJS.ArrayBufferView} content */
const digest = (content) => hash('sha256', content);
const DIGEST_LENGTH = 64;

/**
 * A file starts with the digest of its code, so that one which a power cut has damaged counts as missing.
 * @param {string} source
 */
export function cached(source) {
  try {
    const kept = readFileSync(join(CACHE, digest(source)));
    const code = kept.subarray(DIGEST_LENGTH);
    return kept.toString('latin1', 0, DIGEST_LENGTH) === digest(code) ? code.toString() : undefined;
  } catch {
    return undefined;
  }
}

/**
 * @param {string} source
 * @param {string} url
 */
export function strip(source, url) {
  const code = quietly(() => stripTypeScriptTypes(source), url);
  try {
    const temporary = join(CACHE, randomUUID());
    mkdirSync(CACHE, { recursive: true, mode: 0o755 });
    writeFileSync(temporary, digest(code) + code, { mode: 0o644 });
    renameSync(temporary, join(CACHE, digest(source)));
  } catch {
    // Without a cache, every start is a little slower.
  }
  return code;
}

/**
 * Node calls the function experimental, although it runs the same code on any `.ts` file without a word.
 * @param {() => string} work
 * @param {string} url
 */
function quietly(work, url) {
  const emitWarning = process.emitWarning.bind(process);
  process.emitWarning = () => {};
  try {
    return work();
  } catch (cause) {
    throw new SyntaxError(`${url} cannot be read as TypeScript.`, { cause });
  } finally {
    process.emitWarning = emitWarning;
  }
}

// Run as a program, it fills the cache.
if (import.meta.main) {
  mkdirSync(CACHE, { recursive: true, mode: 0o755 });
  for (const path of globSync('{agent,cmd,hub,servers}/**/*.ts', { cwd: root, exclude: ['**/*.{test,d}.ts'] })) {
    const source = readFileSync(join(root, path), 'utf8');
    if (cached(source) === undefined) strip(source, path);
  }
}
