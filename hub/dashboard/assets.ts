// The page's own files. A request is looked up in a list of them, and never becomes a path.
import { hash } from 'node:crypto';
import { globSync, readFileSync } from 'node:fs';
import { extname, join, posix } from 'node:path';
import { fileURLToPath } from 'node:url';
import { HttpError, type Route } from '../runtime/http.ts';
import { PACKAGE_ROOT } from '../runtime/package.ts';

const FOLDER = join(PACKAGE_ROOT, 'hub/dashboard/public');
const TYPES: Record<string, string> = {
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.css': 'text/css',
  '.svg': 'image/svg+xml',
};

/** The packages that the page imports, and where each is served. */
const LIBRARIES = new Map([
  ['preact', '/assets/lib/preact.js'],
  ['preact/hooks', '/assets/lib/preact-hooks.js'],
  ['marked', '/assets/lib/marked.js'],
]);
/** `diff` comes as many modules. These are the one that the page imports, and those that it needs. */
const DIFF_MODULES = ['diff/array.js', 'diff/base.js', 'util/yield.js'];

export const PAGE_HEADERS = new Map([
  [
    'content-security-policy',
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; media-src blob:; connect-src 'self'; " +
      "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
  ],
  ['x-content-type-options', 'nosniff'],
  ['x-frame-options', 'DENY'],
  ['referrer-policy', 'same-origin'],
  ['cross-origin-resource-policy', 'same-origin'],
  ['cache-control', 'no-store'],
]);

/** A browser finds a package by its name only through an import map, and that is an inline script. */
function linked(source: string, path: string): string {
  return source.replace(/\bfrom ?["']([\w/]+)["']/g, (written, name: string) => {
    const library = name === 'diff' ? `/assets/lib/${DIFF_MODULES[0]}` : LIBRARIES.get(name);
    return library ? `from './${posix.relative(posix.dirname(path), library)}'` : written;
  });
}

export function assets(): Route {
  const files = new Map(
    globSync(`**/*{${Object.keys(TYPES).join(',')}}`, { cwd: FOLDER }).map((file) => [
      file === 'index.html' ? '/' : `/assets/${file}`,
      join(FOLDER, file),
    ]),
  );
  for (const [name, path] of LIBRARIES) files.set(path, fileURLToPath(import.meta.resolve(name)));
  for (const path of DIFF_MODULES)
    files.set(`/assets/lib/${path}`, fileURLToPath(new URL(path, import.meta.resolve('diff'))));
  return (request, response, path) => {
    const file = files.get(path);
    if (!file) throw new HttpError(404, 'There is nothing here. The dashboard is at /.');
    const type = extname(path) || '.html';
    const body = type === '.js' ? Buffer.from(linked(readFileSync(file, 'utf8'), path)) : readFileSync(file);
    const etag = `"${hash('sha256', body, 'base64url')}"`;
    const headers = { etag, 'cache-control': 'no-cache', 'content-type': `${TYPES[type]}; charset=utf-8` };
    if (request.headers['if-none-match'] === etag) response.writeHead(304, headers).end();
    else response.writeHead(200, { ...headers, 'content-length': body.length }).end(body);
  };
}
