// The page's own files. A request is looked up in a list of them, and never becomes a path.
import { hash } from 'node:crypto';
import { globSync, readFileSync } from 'node:fs';
import { extname, join } from 'node:path';
import { HttpError, type Route } from '../runtime/http.ts';
import { PACKAGE_ROOT } from '../runtime/package.ts';

const FOLDER = join(PACKAGE_ROOT, 'hub/dashboard/public');
const TYPES: Record<string, string> = {
  '.html': 'text/html',
  '.js': 'text/javascript',
  '.css': 'text/css',
  '.svg': 'image/svg+xml',
};

export const PAGE_HEADERS = new Map([
  [
    'content-security-policy',
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; " +
      "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'",
  ],
  ['x-content-type-options', 'nosniff'],
  ['x-frame-options', 'DENY'],
  ['referrer-policy', 'same-origin'],
  ['cross-origin-resource-policy', 'same-origin'],
  ['cache-control', 'no-store'],
]);

export function assets(): Route {
  const files = new Map(
    globSync(`**/*{${Object.keys(TYPES).join(',')}}`, { cwd: FOLDER }).map((file) => [
      file === 'index.html' ? '/' : `/assets/${file}`,
      join(FOLDER, file),
    ]),
  );
  return (request, response, path) => {
    const file = files.get(path);
    if (!file) throw new HttpError(404, 'There is nothing here. The dashboard is at /.');
    const body = readFileSync(file);
    const etag = `"${hash('sha256', body, 'base64url')}"`;
    const headers = { etag, 'cache-control': 'no-cache', 'content-type': `${TYPES[extname(file)]}; charset=utf-8` };
    if (request.headers['if-none-match'] === etag) response.writeHead(304, headers).end();
    else response.writeHead(200, { ...headers, 'content-length': body.length }).end(body);
  };
}
