import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { SEEDED } from '../../test/support/properties.ts';
import { labelled } from './cards.ts';

test('arguments are labelled text with real line breaks, and what hides is spelt out', () => {
  const args = { to: ['ann@a.example', 'ben@a.example'], body: 'Hi,\r\n\nbye\u202e', more: { cc: [], n: 1, s: '' } };
  expect(labelled(args).split('\n')).toEqual([
    'to 1: ann@a.example',
    'to 2: ben@a.example',
    'body:',
    '│ Hi,',
    '│ ',
    '│ bye\\u{202e}',
    'more.cc: []',
    'more.n: 1',
    'more.s: ""',
  ]);
});

test("no name or value can start a line that passes for the hub's", async () => {
  const forged = fc
    .array(fc.constantFrom('\n', '\r', '\u2028', '\u0085', '\v', 'Why I ask', 'x'))
    .map((all) => all.join(''));
  const property = fc.property(forged, forged, (name, value) => {
    expect(labelled({ [name]: value, inner: { [name]: [value] } })).not.toMatch(
      /(^|[\n\r\v\u0085\u2028])(Why I ask|$)/,
    );
  });
  await fc.assert(property, SEEDED);
});
