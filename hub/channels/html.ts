// Markdown as HTML that is safe to show: every tag is written here, nothing is a link or fetched, and no word is lost.
import { Marked, type RendererObject } from 'marked';
import { addressesAsCode } from './addresses.ts';
import type { Outgoing } from './channel.ts';
import { numbersOf } from './list-numbers.ts';

/** `text` is Markdown. `note` follows it exactly as it is, outside anything that `text` opened. */
export function toHtml({ text = '', note = '' }: Pick<Outgoing, 'text' | 'note'>): string {
  return addressesAsCode(fromMarkdown(text) + verbatim(note));
}

function fromMarkdown(markdown: string): string {
  try {
    return new Marked({ gfm: true, breaks: true, renderer }).parse(markdown, { async: false }).trim();
  } catch {
    // The parser gives up on thousands of nested quotes. The words still have to arrive.
    return verbatim(markdown);
  }
}

export function escapeHtml(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;').replaceAll('"', '&quot;');
}

function lines(text: string): string {
  return escapeHtml(text).replace(/\r?\n/g, '<br>');
}

function verbatim(text: string): string {
  const indented = lines(text).replace(/(?<=^|<br>) +| {2,}/g, (spaces) => '&nbsp;'.repeat(spaces.length));
  return text.trim() ? `<p>${indented}</p>` : '';
}

function writtenOut(href: string, label: string, title?: string | null): string {
  const shown = label === escapeHtml(href) ? label : `${label}${href && ` (${escapeHtml(href)})`}`;
  return title ? `${shown} ${escapeHtml(title)}` : shown;
}

/** Returning `false` leaves a token to marked's own renderer. */
const renderer: RendererObject = {
  html: ({ text, block }) => (block ? verbatim(text.trimEnd()) : lines(text)),
  def: ({ raw }) => verbatim(raw.trimEnd()),
  // After an inline <code> or <script>, marked takes the text for HTML and would leave it as it is.
  text: (token) => (token.type === 'text' && token.escaped && !token.tokens ? lines(token.text) : false),
  checkbox: ({ checked }) => (checked ? '☑ ' : '☐ '),
  // One tilde on each side is more often "about 5 to about 10" than a strike.
  del: ({ raw }) => (raw.startsWith('~~') ? false : lines(raw)),
  image: ({ href, text, title }) => writtenOut(href, escapeHtml(text), title),
  link({ raw, href, tokens, title }) {
    if (raw.startsWith('[')) return writtenOut(href, this.parser.parseInline(tokens), title);
    return escapeHtml(raw.replace(/^<(.*)>$/, '$1'));
  },
  // Matrix allows no `value` on an item, so each number that is out of step starts a list.
  list(token) {
    const numbers = token.ordered ? numbersOf(token) : [];
    if (numbers.every((number, index) => number === Number(token.start) + index)) return false;
    return token.items.map((item, index) => `<ol start="${numbers[index]}">\n${this.listitem(item)}</ol>\n`).join('');
  },
  code({ text, lang = '' }) {
    if (!/^[\w+#.-]*$/.test(lang)) return `<pre><code>${escapeHtml(`${lang}\n${text}`)}</code></pre>`;
    return `<pre><code${lang && ` class="language-${lang}"`}>${escapeHtml(text)}</code></pre>`;
  },
  // The parser drops cells beyond the header's, so a ragged table is shown as it was written.
  table({ raw, header }) {
    const ragged = raw
      .split('\n')
      .some((row) => row.replace(/^\s*\||\|\s*$/g, '').split(/(?<!\\)\|/).length > header.length);
    return ragged ? `<pre><code>${escapeHtml(raw.trimEnd())}</code></pre>` : false;
  },
};
