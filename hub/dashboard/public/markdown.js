// A model's Markdown as elements. Only the tokens are taken from the parser, never its HTML: raw HTML stays text, an
// image becomes a link, and a link leads only to the web or to mail, and says where.
/** @import { MarkedToken, Token, Tokens } from 'marked' */
/** @import { Child } from './types.js' */
import { Lexer } from 'marked';
import { useMemo } from 'preact/hooks';
import { h } from './dom.js';

/** A longer or more deeply nested text could stall the page or overflow its stack, so it is shown as it is written. */
const MOST = { chars: 50_000, depth: 60 };
const SCHEMES = ['http:', 'https:', 'mailto:'];
const ENTITIES = new Map(Object.entries({ amp: '&', lt: '<', gt: '>', quot: '"', apos: "'", nbsp: '\u00a0' }));

/** @param {string} text */
export const markdown = (text) => h(Markdown, { text });

/** @param {{ text: string }} props */
function Markdown({ text }) {
  return useMemo(() => h('div', { class: 'markdown', dir: 'auto' }, parsed(text) ?? h('p', 'prose', text)), [text]);
}

/** @param {string} text */
function parsed(text) {
  try {
    if (text.length > MOST.chars) return undefined;
    const tokens = Lexer.lex(text, { gfm: true, breaks: true });
    return isWithin(MOST.depth, tokens) ? all(tokens) : undefined;
  } catch {
    // The parser's own stack has overflowed.
    return undefined;
  }
}

/**
 * @param {number} depth
 * @param {unknown} value
 * @returns {boolean}
 */
function isWithin(depth, value) {
  if (typeof value !== 'object' || value === null) return true;
  return depth > 0 && Object.values(value).every((inner) => isWithin(depth - 1, inner));
}

/**
 * @param {Token[]} tokens Without extensions, these are all of the parser's own kinds.
 * @returns {Child[]}
 */
const all = (tokens = []) => /** @type {MarkedToken[]} */ (tokens).map(element);

/** @param {MarkedToken} token */
function element(token) {
  switch (token.type) {
    case 'paragraph':
      return h('p', {}, all(token.tokens));
    case 'heading':
      return h(token.depth <= 2 ? 'h3' : 'h4', {}, all(token.tokens));
    case 'blockquote':
    case 'strong':
    case 'em':
    case 'del':
      return h(token.type, {}, all(token.tokens));
    case 'code':
      return h('pre', {}, token.text);
    case 'codespan':
      return h('code', {}, token.text);
    case 'list':
      return token.ordered ? numbered(token) : h('ul', {}, all(token.items));
    case 'list_item':
      return h('li', {}, all(token.tokens));
    case 'checkbox':
      return token.checked ? '☑ ' : '☐ ';
    case 'table':
      return grid(token);
    case 'link':
      return anchor(token.href, all(token.tokens), token.text);
    case 'image':
      return anchor(token.href, `Image: ${token.text || 'untitled'}`, '');
    case 'br':
    case 'hr':
      return h(token.type, {});
    case 'text':
      return token.tokens ? all(token.tokens) : decoded(token.text);
    case 'escape':
      return token.text;
    case 'html':
      return token.block ? h('p', 'prose', token.raw.trim()) : token.raw;
    case 'space':
    case 'def':
      return undefined;
  }
}

/**
 * Counting on from the first number would change ids and dates. Only a list that repeats one number is counted.
 * @param {Tokens.List} list
 */
function numbered({ items, start }) {
  const written = items.map(({ raw }) => Number.parseInt(raw, 10));
  const counted = new Set(written).size === 1;
  const lines = items.map(({ tokens }, index) => h('li', counted ? {} : { value: written[index] }, all(tokens)));
  return h('ol', { start: start || 0 }, lines);
}

/** @param {Tokens.Table} token */
function grid({ header, rows }) {
  /** @param {Tokens.TableCell[]} cells */
  const row = (cells) =>
    h(
      'tr',
      {},
      cells.map((cell) => h(cell.header ? 'th' : 'td', { style: { textAlign: cell.align } }, all(cell.tokens))),
    );
  return h(
    'div',
    { class: 'grid', tabIndex: 0 },
    h('table', {}, h('thead', {}, row(header)), h('tbody', {}, rows.map(row))),
  );
}

/**
 * @param {string} written
 * @param {Child} label
 * @param {string} labelText
 */
function anchor(written, label, labelText) {
  const url = URL.parse(decoded(written));
  if (!url || !SCHEMES.includes(url.protocol)) return [label, written && written !== labelText && ` (${written})`];
  const place = url.host || url.pathname;
  const plain = URL.parse(labelText)?.href === url.href || labelText === place;
  const attributes = { href: url.href, title: url.href, target: '_blank', rel: 'noopener noreferrer' };
  // An address with a user name in it can begin like another site's.
  return [h('a', attributes, label), (!plain || url.username) && h('span', 'muted', ` (${place})`)];
}

/** @param {string} text */
function decoded(text) {
  return text.replace(/&(?:#(\d{1,6})|#(x[\da-f]{1,5})|(\w+));/gi, (written, decimal, hex, name) =>
    name ? (ENTITIES.get(name) ?? written) : String.fromCodePoint(Number(decimal ?? `0${hex}`)),
  );
}
