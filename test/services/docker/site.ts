// An HTTPS site with a large file, a git repository, an npm registry and a Python index, each with one small package.
import { hash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createReadStream, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { run } from '../../support/install.ts';

const WHEEL = 'greet-1.0-py3-none-any.whl';
const MAKE = `
openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=site -addext "subjectAltName=IP:$1,DNS:localhost" -keyout key -out cert
git init -q source; echo from-git > source/file; git -C source add file
git -C source -c user.name=T -c user.email=t@example.org commit -qm First
git clone -q --bare source repo.git; git -C repo.git update-server-info
mkdir package greet-1.0.dist-info
echo '{"name":"greet","version":"1.0.0"}' > package/package.json; echo 'console.log("from-npm")' > package/index.js
tar -czf greet.tgz package
echo 'print("from-pip")' > greet.py
printf 'Metadata-Version: 2.1\\nName: greet\\nVersion: 1.0\\n' > greet-1.0.dist-info/METADATA
printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n' > greet-1.0.dist-info/WHEEL
touch greet-1.0.dist-info/RECORD
python3 -m zipfile -c ${WHEEL} greet.py greet-1.0.dist-info`;

/** It listens on loopback, with a certificate for `address` and for localhost, which npm expects of a proxied address. */
export async function startSite(parent: string, address: string) {
  const folder = join(parent, 'site');
  mkdirSync(folder);
  await run('sh', ['-ec', MAKE, 'make', address], { cwd: folder });
  const large = randomBytes(30_000_000);
  writeFileSync(join(folder, 'large'), large);
  const [key, cert] = ['key', 'cert'].map((name) => readFileSync(join(folder, name), 'utf8'));
  const asked: string[] = [];
  const ended = Promise.withResolvers<void>();
  const server = createServer({ key, cert }, ({ url = '', headers }, response) => {
    asked.push(url);
    const tarball = `https://${headers.host}/greet.tgz`;
    const versions = { '1.0.0': { name: 'greet', version: '1.0.0', dist: { tarball } } };
    if (url === '/endless') response.on('close', ended.resolve).write('more\n');
    else if (url === '/greet') response.end(JSON.stringify({ 'dist-tags': { latest: '1.0.0' }, versions }));
    else if (url === '/simple/greet/')
      response.setHeader('content-type', 'text/html').end(`<a href="/${WHEEL}">${WHEEL}</a>`);
    else
      createReadStream(join(folder, url.split('?')[0]!))
        .on('error', () => response.writeHead(404).end())
        .pipe(response);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return { url, cert: cert!, asked, largeHash: hash('sha256', large), endlessEnded: ended.promise };
}
