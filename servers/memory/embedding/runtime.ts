// ONNX Runtime, which runs a local model. Its package is 145 MB, of which two files and 15 MB are used. So it is no
// dependency: those two are taken from npm when a model first runs.
import { execFile } from 'node:child_process';
import { hash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { createGunzip } from 'node:zlib';
import { describeError } from '../../../hub/runtime/errors.ts';
import { writeAtomically } from '../../../hub/runtime/files.ts';
import { PACKAGE_ROOT } from '../../../hub/runtime/package.ts';

/** As in package-lock.json, where the package is a development dependency. */
export const RUNTIME = {
  version: '1.31.1',
  integrity: 'sha512-5GeH+bWQ+HxM10z7erGlsWqryrwMbSvm/1tkIsKTT48g0fI19VXVVC435t4t7VsPdSQeS7NmuZPXrQ73k82URw==',
};
export const SCRIPT = 'ort.wasm.bundle.min.mjs';
export const WASM = 'ort-wasm-simd-threaded.wasm';

const cacheIn = (dataDir: string): string => join(dataDir, 'cache', `onnxruntime-${RUNTIME.version}`);

/** The folder that has both files, if there is one yet. */
export function findRuntime(dataDir: string): string | undefined {
  return [cacheIn(dataDir), join(PACKAGE_ROOT, 'node_modules/onnxruntime-web/dist')].find((folder) =>
    [SCRIPT, WASM].every((file) => existsSync(join(folder, file))),
  );
}

/** Resolves with the folder. npm does the download, since it knows the owner's registry and proxy. */
export async function fetchRuntime(dataDir: string, signal: AbortSignal): Promise<string> {
  const folder = cacheIn(dataDir);
  const download = join(folder, 'download');
  const spec = `onnxruntime-web@${RUNTIME.version}`;
  mkdirSync(download, { recursive: true, mode: 0o700 });
  try {
    const args = ['pack', spec, '--pack-destination', download, '--cache', download, '--ignore-scripts'];
    await promisify(execFile)('npm', [...args, '--loglevel=error'], { cwd: download, signal }).catch(
      (error: unknown) => {
        const reason = /npm error ((?!code |syscall |errno ).+)/.exec(describeError(error))?.[1];
        throw new Error(`npm could not fetch ${spec}, which runs it: ${reason ?? describeError(error)}`);
      },
    );
    const tarball = readFileSync(join(download, `onnxruntime-web-${RUNTIME.version}.tgz`));
    if (`sha512-${hash('sha512', tarball, 'base64')}` !== RUNTIME.integrity)
      throw new Error(`${spec} from npm does not have the expected hash`);
    await unpack(tarball, folder);
    return folder;
  } finally {
    rmSync(download, { recursive: true, force: true });
  }
}

async function unpack(tarball: Buffer, folder: string): Promise<void> {
  const { extract } = await import('tar-stream');
  const files = new Map<string, Promise<Buffer>>();
  const entries = extract().on('entry', ({ name }, content, next) => {
    const file = [SCRIPT, WASM].find((each) => name === `package/dist/${each}`);
    if (file) files.set(file, buffer(content));
    else content.resume();
    content.on('end', next);
  });
  await pipeline([tarball], createGunzip(), entries);
  for (const [file, bytes] of files) writeAtomically(join(folder, file), await bytes);
}
