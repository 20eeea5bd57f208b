import { buffer } from 'node:stream/consumers';
import { zipSync } from 'fflate';
import { pack, type Headers } from 'tar-stream';

type Files = Record<string, string | Buffer>;

export const skillText = (name: string, body = 'Steep it.') => `---\nname: ${name}\ndescription: Brew.\n---\n${body}\n`;

export const zipOf = (files: Files) =>
  Buffer.from(
    zipSync(Object.fromEntries(Object.entries(files).map(([name, content]) => [name, Buffer.from(content)]))),
  );

export function tarOf(files: Files, ...others: Headers[]) {
  const tar = pack();
  for (const [name, content] of Object.entries(files)) tar.entry({ name }, content);
  for (const header of others) tar.entry(header);
  tar.finalize();
  return buffer(tar);
}
