import { DatabaseSync } from 'node:sqlite';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { SEEDED } from '../../test/support/properties.ts';
import { anyOf, indexable, passages, TOKENIZER } from './words.ts';

test('no question is read as query syntax, and a word in it is found whatever surrounds it', async () => {
  using database = new DatabaseSync(':memory:');
  database.exec(`CREATE VIRTUAL TABLE words USING fts5(body, tokenize = "${TOKENIZER}")`);
  database.prepare('INSERT INTO words VALUES (?)').run(indexable('A walrus.'));
  const count = database.prepare('SELECT count(*) AS found FROM words WHERE words MATCH ?');
  const syntax = fc.constantFrom(...'" * ( ) : ^ - + { AND NOT NEAR body 护 \u0301 \0'.split(' '), ' ');
  const noise = fc.string({ unit: fc.oneof(syntax, fc.string({ unit: 'binary', maxLength: 1 })) });
  const property = fc.property(noise, noise, fc.boolean(), (before, after, loose) => {
    expect(count.get(anyOf(`${before} walrus ${after}`, { loose }))?.found).toBe(1);
  });
  await fc.assert(property, SEEDED);
});

test('passages are short, whole characters, and together the note', async () => {
  const run = fc.tuple(fc.constantFrom('a', ' ', '\n', '🙂', 'word '), fc.nat(1200)).map(([text, n]) => text.repeat(n));
  const property = fc.property(fc.string({ unit: run, maxLength: 5 }), (note) => {
    const cut = passages(note);
    expect(cut.join('')).toBe(note);
    expect(cut.every((passage) => passage.isWellFormed() && Array.from(passage).length <= 1001)).toBe(true);
  });
  await fc.assert(property, { ...SEEDED, numRuns: 200 });
});
