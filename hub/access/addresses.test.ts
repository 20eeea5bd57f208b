import { expect, test } from 'vitest';
import { addressesIn } from './addresses.ts';

test.for([
  ['See https://a.example/x?y=1.', 'https://a.example/x?y=1'],
  ['(https://a.example/x), and', 'https://a.example/x'],
  ['[it](https://a.example/Go_\\(game\\) "title")', 'https://a.example/Go_(game)'],
  ['[https://a.example/1](https://a.example/2)', 'https://a.example/1 https://a.example/2'],
  ['<HTTP://A.example/ü>', 'http://a.example/%C3%BC'],
  ['what is on bbc.co.uk/news?', 'https://bbc.co.uk/news http://bbc.co.uk/news'],
  ['notes.md, memory://user/a.de, ann@mail.org, e.g. v1.2', ''],
])('the addresses in %s', ([text, found]) => {
  expect(addressesIn(text!, { bare: true }).join(' ')).toBe(found);
});

test('a megabyte of near misses is read at once', () => {
  const startedAt = performance.now();
  for (const piece of ['a.', 'a-', 'https://', '(']) addressesIn(piece.repeat(2 ** 20 / piece.length), { bare: true });
  expect(performance.now() - startedAt).toBeLessThan(10_000);
});
