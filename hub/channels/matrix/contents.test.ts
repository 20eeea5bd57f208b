import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX_CONTENT_BYTES, textContents } from './contents.ts';

const bytesOf = (content: object) => Buffer.byteLength(JSON.stringify(content));
const words = (text: string) => text.match(/[字😀]/gu) ?? [];

test('a code block that is cut is code in every part', () => {
  const parts = textContents({ text: `\`\`\`js\n${'a < b\n'.repeat(9000)}\`\`\`` });
  expect(parts.length).toBeGreaterThan(1);
  for (const part of parts) {
    expect(part.formatted_body).toMatch(/^<pre><code class="language-js">(a &lt; b\n?)+<\/code><\/pre>$/);
    expect(bytesOf(part)).toBeLessThanOrEqual(MAX_CONTENT_BYTES);
  }
});

test('neither the HTML nor the plain copy holds an address that an app would preview', () => {
  const [part] = textContents({
    text: '[a](https://example.org/a) `HTTP://example.org/b`',
    note: 'https://example.org/c',
  });
  expect(part!.body).not.toContain('://');
  expect(part!.formatted_body).toBe(
    '<p>a (<code>https://example.org/a</code>) <code>HTTP://example.org/b</code></p><p><code>https://example.org/c</code></p>',
  );
});

test('any Markdown gives parts that fit, whose tags are closed, and that lose no text', async () => {
  const marks = ['\n', '\n\n', '\r\n', ' ', '\t', '\n```\n', '`', '**', '~~', '> ', '- ', '1. ', '# ', '|', '|-|\n'];
  const piece = fc.constantFrom(...marks, '<b>', '[', '](', ')', ']: ', '![', '"', '字', '😀', '字😀'.repeat(40));
  const markdown = fc.array(piece, { maxLength: 80, size: 'max' }).map((pieces) => pieces.join(''));
  await fc.assert(
    fc.property(markdown, markdown, (text, note) => {
      const parts = textContents({ text, note }, 800);
      for (const part of parts) {
        expect(bytesOf(part)).toBeLessThanOrEqual(800);
        expect(part.body.isWellFormed()).toBe(true);
        const tags = (pattern: RegExp) =>
          [...part.formatted_body.matchAll(pattern)].map(([, name]) => name!).toSorted();
        expect(tags(/<(?!br|hr)(\w+)/g)).toEqual(tags(/<\/(\w+)/g));
      }
      expect(words(parts.map((part) => part.body).join(''))).toEqual(words(text + note));
      expect(words(parts.map((part) => part.formatted_body).join(''))).toEqual(words(text + note));
    }),
    { seed: 1, numRuns: 150 },
  );
});
