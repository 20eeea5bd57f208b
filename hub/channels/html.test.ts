import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { toHtml } from './html.ts';

test.each([
  ['**bold**, `a<b` and\na line', '<p><strong>bold</strong>, <code>a&lt;b</code> and<br>a line</p>'],
  ['<img src=x onerror=y>', '<p>&lt;img src=x onerror=y&gt;</p>'],
  ['a <code> <img/src=x b', '<p>a &lt;code&gt; &lt;img/src=x b</p>'],
  ['![cat](https://example.org/c.png)', '<p>cat (<code>https://example.org/c.png</code>)</p>'],
  ['[go](javascript:alert(1))', '<p>go (javascript:alert(1))</p>'],
  ['<ann@example.org>', '<p><code>ann@example.org</code></p>'],
  ['See https://example.org/a_(b), e.g. at 3.15.', '<p>See <code>https://example.org/a_(b)</code>, e.g. at 3.15.</p>'],
  ['secret.example.org or 192.0.2.1/x', '<p><code>secret.example.org</code> or <code>192.0.2.1/x</code></p>'],
  ['example&#46;org&sol;x', '<p><code>example.org&sol;x</code></p>'],
  ['1. a\n1. b', '<ol>\n<li>a</li>\n<li>b</li>\n</ol>'],
  ['7. a\n3. b', '<ol start="7">\n<li>a</li>\n</ol>\n<ol start="3">\n<li>b</li>\n</ol>'],
  ['~5 to~ 10', '<p>~5 to~ 10</p>'],
  ['```js\n1 < 2\n```', '<pre><code class="language-js">1 &lt; 2</code></pre>'],
  ['a | b\n-|-\n1 | 2 | 3', '<pre><code>a | b\n-|-\n1 | 2 | 3</code></pre>'],
])('%j is shown as %j', (text, html) => {
  expect(toHtml({ text })).toBe(html);
});

test('a note is shown as it is, outside whatever the text left open', () => {
  expect(toHtml({ text: '```\nopen', note: '**a** <b>\n  c' })).toBe(
    '<pre><code>open</code></pre><p>**a** &lt;b&gt;<br>&nbsp;&nbsp;c</p>',
  );
});

test('no Markdown gives a tag, an attribute or a link that is not ours, or an address outside code', async () => {
  const pieces = ['<script>', '<code>', '<img/src=x ', '<!--', '>', '"', '![', '[', '](', ')', ']: ', 'data:x'];
  const more = ['https://example.org/', '\n', '\n\n', '```', '`', '- [x] ', '|a|\n|-|\n', '*', '~', '\\', ' ', '&lt;'];
  const ours =
    /<\/?(p|br|hr|h\d|em|strong|del|pre|code|blockquote|ul|ol|li|table|thead|tbody|tr|th|td)( (class="language-|start="|align=")[^"<>]*")?>/g;
  await fc.assert(
    fc.property(fc.array(fc.constantFrom(...pieces, ...more), { maxLength: 30, size: 'max' }), (parts) => {
      const html = toHtml({ text: parts.join(''), note: parts.join('') });
      expect(html.replace(ours, '')).not.toContain('<');
      expect(html.replace(/<code.*?<\/code>/gs, '')).not.toContain('example.org');
    }),
    { seed: 1, numRuns: 2000 },
  );
});
