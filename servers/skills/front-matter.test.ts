import { expect, test } from 'vitest';
import { oneLine } from '../../hub/runtime/text.ts';
import { readFrontMatter } from './front-matter.ts';
import { parseSkill } from './library.ts';

test.for([
  ['Brew tea. Use when: a guest comes'],
  ['Use when:'],
  ['Fix issue #12 and its kin'],
  ['[beta] Brew tea'],
  ['"Tea" means: black'],
  ['**Tea** for `guests`'],
  ['@tea: brew it'],
  ['Brew tea.\n  Use when: a guest comes', 'Brew tea. Use when: a guest comes'],
  ['"Brew: \\"tea\\"" # why not', 'Brew: "tea"'],
  ['>-\n  Brew tea.\n\n  Use when: asked', 'Brew tea. Use when: asked'],
  ['\n  Brew tea.', 'Brew tea.'],
])('the description %j is read as its writer meant it', async ([written, meant = written]) => {
  const head = `name: 2048\nargument-hint: [a] [b]\ndescription: ${written}\n# A comment\nmetadata:\n  hubbub-needs: web_fetch`;
  const { name, description, metadata } = await readFrontMatter(head);
  expect([name, oneLine(String(description), 99), metadata]).toEqual(['2048', meant, { 'hubbub-needs': 'web_fetch' }]);
});

test.for([
  '\n---\nname: tea\ndescription: Brew\n---\nBoil.',
  '\ufeff \r\n---\t\r\nname: tea\r\ndescription: Brew\r\n--- \t\r\nBoil.',
  '---\rname:\ttea\rdescription: Brew\r---\rBoil.',
])('white space around the front matter of %j does not matter', async (text) => {
  expect(await parseSkill(text)).toMatchObject({ name: 'tea', description: 'Brew', body: 'Boil.' });
});
