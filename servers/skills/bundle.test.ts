import { gzipSync } from 'node:zlib';
import { zipSync } from 'fflate';
import { expect, test } from 'vitest';
import { skillText, tarOf, zipOf } from '../../test/support/skills.ts';
import { entriesOf } from './archive.ts';
import { bundleOf } from './bundle.ts';
import { withPlainName } from './front-matter.ts';
import { parseSkill } from './library.ts';
import { sourceOf } from './source.ts';

const TEA = { 'SKILL.md': skillText('tea') };
const open = async (archive: Buffer | Promise<Buffer>, folder?: string) =>
  bundleOf(await entriesOf(await archive), folder);
const pathsOf = async (...args: Parameters<typeof open>) => (await open(...args)).files.map(({ path }) => path);

test("a Mac's zip, a Windows zip and a tar of `.` give the same skill", async () => {
  const wanted = ['SKILL.md', 'scripts/a.sh'];
  const litter = { '__MACOSX/tea/._SKILL.md': 'x', 'tea/.DS_Store': 'x', 'tea/.git/config': 'x' };
  expect(await pathsOf(zipOf({ 'tea/scripts/a.sh': 'x', 'tea/SKILL.md': TEA['SKILL.md'], ...litter }))).toEqual(wanted);
  const utf16 = Buffer.from(`\ufeff${TEA['SKILL.md']}`, 'utf16le');
  const windows = await open(zipOf({ 'tea\\skill.md': utf16, 'tea\\scripts\\a.sh': 'x' }));
  expect(windows.files).toEqual([
    { path: 'SKILL.md', text: TEA['SKILL.md'] },
    { path: 'scripts/a.sh', text: 'x' },
  ]);
  expect(await pathsOf(tarOf({ './SKILL.md': TEA['SKILL.md'], './scripts/a.sh': 'x' }))).toEqual(wanted);
});

test('of several skills one has to be named, and a link elsewhere then does not count', async () => {
  const files = { 'r/skills/tea/SKILL.md': 'x', 'r/skills/jam/SKILL.md': 'x', 'r/skills/jam/a': 'x' };
  const archive = await tarOf(files, { name: 'r/CLAUDE.md', type: 'symlink', linkname: 'AGENTS.md' });
  await expect(open(archive)).rejects.toThrow(
    'holds 2 skills. Add # and one folder to the source: r/skills/tea, r/skills/jam',
  );
  expect(await pathsOf(archive, 'jam')).toEqual(['SKILL.md', 'a']);
  await expect(open(archive, 'am')).rejects.toThrow('holds 2 skills');
});

const zeros = gzipSync(Buffer.alloc(2 ** 20, 'a'));
/** A zip whose directory gives its second file another size. */
function claiming(size: number) {
  const zip = zipOf({ ...TEA, big: 'a'.repeat(100_000) });
  zip.writeUInt32LE(size, zip.lastIndexOf('PK\x01\x02') + 24);
  return zip;
}
function counting(files: number) {
  const zip = zipOf(TEA);
  zip.writeUInt16LE(files, zip.lastIndexOf('PK\x05\x06') + 10);
  return zip;
}
async function tarBomb() {
  const head = (await tarOf({ a: '' })).subarray(0, 512);
  head.write('07777777777', 124);
  head.fill(' ', 148, 156).write(
    `${head
      .reduce((sum, byte) => sum + byte, 0)
      .toString(8)
      .padStart(6, '0')}\0`,
    148,
  );
  return Buffer.concat([gzipSync(head), ...Array.from({ length: 1000 }, () => zeros)]);
}

test.for<[string, () => Buffer | Promise<Buffer>, RegExp]>([
  ['a tar with ..', () => tarOf({ ...TEA, 'a/../../b': 'x' }), /leads out/],
  ['a tar with an absolute path', () => tarOf({ ...TEA, '/b': 'x' }), /leads out/],
  ['a zip with ..', () => zipOf({ ...TEA, '..\\b': 'x' }), /refused.*relative path/],
  ['a tar with a link', () => tarOf(TEA, { name: 'a', type: 'symlink', linkname: 'b' }), /"a" is a link/],
  ['a tar with a hard link', () => tarOf(TEA, { name: 'a', type: 'link', linkname: 'SKILL.md' }), /"a" is a link/],
  [
    'a zip with a link',
    () => Buffer.from(zipSync({ 'SKILL.md': [Buffer.from('b'), { os: 3, attrs: 0o120777 << 16 }] })),
    /is a link/,
  ],
  ['a zip bomb', () => claiming(2 ** 30), /unpacks to over 64 MB/],
  ['a zip that lies about a size', () => claiming(10), /refused.*too many bytes/],
  ['a zip of too many files', () => counting(20_001), /20,000 files/],
  ['a tar bomb', tarBomb, /unpacks to over 64 MB/],
  ['a tar that was cut short', async () => gzipSync(await tarOf(TEA)).subarray(0, 60), /refused/],
  ['names that differ by case', () => tarOf({ ...TEA, 'run.sh': 'x', 'RUN.sh': 'y' }), /Two files/],
  ['a file that is a folder too', () => tarOf({ ...TEA, a: 'x', 'a/b': 'y' }), /Two files/],
  ['a name that reads backwards', () => tarOf({ ...TEA, 'a\u202etxt.sh': 'x' }), /cannot be a skill's file/],
  ['a file of over 1 MB', () => tarOf({ ...TEA, a: 'x'.repeat(2 ** 20 + 1) }), /too large/],
  ['an archive without a skill', () => tarOf({ a: 'x' }), /no SKILL.md/],
])('%s is refused', async ([, archive, why]) => {
  await expect(open(archive())).rejects.toThrow(why);
});

test('a name with capitals and spaces is made plain, and any other line is left alone', async () => {
  expect((await parseSkill(withPlainName(skillText('"Brew Tea"')))).name).toBe('brew-tea');
  for (const text of [skillText('"tea"'), skillText('tea').replaceAll('\n', '\r\n')])
    expect(withPlainName(text)).toBe(text);
});

const web = (url: string, more = {}) => ({ kind: 'web', repository: { url: new URL(url), ...more } });
test.for<[string, object]>([
  ['tea', { kind: 'clawhub', slug: 'tea' }],
  ['clawhub:ann/tea', { kind: 'clawhub', owner: 'ann', slug: 'tea' }],
  ['@ann/tea@1.2.0', { kind: 'clawhub', owner: 'ann', slug: 'tea', version: '1.2.0' }],
  ['https://hub.example/ann/skills/tea', { kind: 'clawhub', owner: 'ann', slug: 'tea' }],
  ['https://hub.example/skills/tea', { kind: 'clawhub', owner: undefined, slug: 'tea' }],
  ['m12f1', { kind: 'attached', name: 'm12f1' }],
  ['inbox/12-1-tea.zip', { kind: 'attached', name: 'tea.zip' }],
  ['git@git.example:ann/tea.git', { ...web('https://git.example/ann/tea.git'), file: undefined }],
  ['git.example/ann/skills#tea', { ...web('https://git.example/ann/skills'), folder: 'tea' }],
  ['https://git.example/a/b/blob/v1/x/tea/SKILL.md', web('https://git.example/a/b', { ref: 'v1', path: 'x/tea' })],
  ['https://git.example/a/b/c/-/tree/main/tea/', web('https://git.example/a/b/c', { ref: 'main', path: 'tea' })],
  ['https://git.example/tea.tgz', { file: new URL('https://git.example/tea.tgz'), repository: undefined }],
])('the source %s is understood', ([written, source]) => {
  expect(sourceOf(written, 'https://hub.example')).toMatchObject(source);
});

test.each(['/srv/tea', 'file:///srv/tea.git', 'ext::sh -c id', 'https://ann:pw@git.example/tea.git'])(
  '%s is no source',
  (written) => {
    expect(() => sourceOf(written, 'https://hub.example')).toThrow(/no source|not a web address|with a login/);
  },
);
