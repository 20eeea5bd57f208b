import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { checkText } from '../../test/fakes/telegram.ts';
import { fromMarkdown, splitStyled, withUrls } from './styled-text.ts';

const RUNS = { seed: 20_261_225, numRuns: 1000 };
const MARKUP = [
  ['*', '**', '***', '_', '__', '~', '~~', '`', '``', '\n```\n', '\n```', '\n~~~\n', '\\', '&amp;', '<', '>'],
  [
    '\n',
    '\n\n',
    ' ',
    '  \n',
    '\t',
    '\n    ',
    '\n# ',
    '\n> ',
    '\n- ',
    '\n  - ',
    '\n- [x] ',
    '\n1. ',
    '\n---\n',
    '\n==\n',
  ],
  ['|', ' | ', '\n|-|-|\n', '\n|-|\n', '[', ']', '](', ')', '![', '](https://example.org/', ' "', '")', '\n[', ']: '],
  ['<b>', '</b>', '<!--', '-->', '\n<div>', '<tg-button>', '😀', '👨‍👩‍👧', '漢字'],
].flat();

/** Markup in any order, between words that are all different. */
const markdown = fc
  .array(fc.option(fc.constantFrom(...MARKUP), { freq: 3 }), { maxLength: 80, size: 'max' })
  .map((pieces) => pieces.map((piece, index) => piece ?? `w${index}w`).join(''));

test('any Markdown, split at any length, gives valid parts that together hold all of its text', async () => {
  const anyText = fc.oneof(markdown, fc.string({ unit: 'binary', maxLength: 200 }));
  const property = fc.property(anyText, fc.integer({ min: 4, max: 200 }), (source, maxChars) => {
    const whole = fromMarkdown(source);
    const parts = splitStyled(whole, maxChars, ({ spans }) => spans.length < 5);
    for (const { text, spans } of parts) {
      checkText({ text, entities: spans });
      expect(text.length).toBeLessThanOrEqual(maxChars);
    }
    expect(parts.map(({ text }) => text.replace(/\s/g, '')).join('')).toBe(whole.text.replace(/\s/g, ''));
  });
  await fc.assert(property, RUNS);
});

test('rendering any Markdown loses no word: each is shown, or is the address of a link or the language of a block', async () => {
  const property = fc.property(markdown, (source) => {
    const rendered = fromMarkdown(source);
    const shown = withUrls(rendered) + rendered.spans.map((span) => (span.type === 'pre' ? span.language : '')).join();
    expect(source.match(/w\d+w/g)?.filter((word) => !shown.includes(word)) ?? []).toEqual([]);
  });
  await fc.assert(property, RUNS);
});

test.each(['<ann@example.org>', 'a_b*c', '1 < 2', 'about ~5 to ~10', '<tg-button data="1:yes">Yes</tg-button>'])(
  '%s is shown as it was written',
  (text) => expect(fromMarkdown(text)).toEqual({ text, spans: [] }),
);

test.each(['22. tea\n24. bins\n23. rent', '3. März\n17. April', '3. c\n2. b\n1. a'])('%j keeps its numbers', (text) =>
  expect(fromMarkdown(text).text).toBe(text),
);

test('a list that repeats one number is counted', () => expect(fromMarkdown('1. a\n1. b').text).toBe('1. a\n2. b'));

test('a table is laid out in columns, and an image is only a link', () => {
  expect(fromMarkdown('| a | bb |\n|-|-|\n| ccc | d |').text).toBe('a   | bb\nccc | d');
  expect(fromMarkdown('![cat](https://example.org/cat.png)')).toEqual({
    text: 'cat',
    spans: [{ type: 'text_link', url: 'https://example.org/cat.png', offset: 0, length: 3 }],
  });
});

test('a part ends early rather than not fit, and keeps its ranges', () => {
  const parts = splitStyled(
    fromMarkdown('[a](https://example.org) '.repeat(250)),
    4000,
    (part) => part.spans.length <= 100,
  );
  expect(parts).toHaveLength(3);
  expect(Math.max(...parts.map(({ spans }) => spans.length))).toBeLessThanOrEqual(100);
  expect(parts.flatMap(({ spans }) => spans)).toHaveLength(250);
});
