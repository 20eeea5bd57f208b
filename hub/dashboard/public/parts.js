// The pieces that views are made of.
/** @import { Child } from './types.js' */
import { h } from './dom.js';
import { SteadyRows } from './pointer.js';

const TONES = {
  good: ['ok', 'done', 'sent', 'active', 'trusted'],
  busy: ['running', 'starting', 'owner', 'admin'],
  warn: ['degraded', 'parked', 'open', 'paused', 'started', 'untrusted', 'outside data'],
  bad: ['down', 'failed', 'error', 'refused', 'set aside'],
};

/**
 * @param {string} title
 * @param {Child} lead
 * @param {Child[]} sections
 */
export function page(title, lead, ...sections) {
  return h('div', 'page', h('header', {}, h('h1', { tabIndex: -1 }, title), h('p', 'muted', lead)), ...sections);
}

/**
 * @param {Child} title
 * @param {Child[]} content
 */
export const card = (title, ...content) => h('section', 'card', title && h('h2', {}, title), ...content);

/**
 * @param {string} what
 * @param {Child[]} advice
 */
export const empty = (what, ...advice) => h('div', 'empty', h('strong', {}, what), h('p', {}, advice));

/** @param {string} text */
export const code = (text) => h('code', {}, text);

/** @param {string} state */
export function badge(state, label = state) {
  const [tone = ''] = Object.entries(TONES).find(([, states]) => states.includes(state)) ?? [];
  return h('span', `badge ${tone}`, label);
}

/**
 * @param {string} path
 * @param {Child} label
 * @param {Record<string, string | number | undefined>} query
 */
export function link(path, label, query = {}) {
  return h('a', { href: addressOf(path, query) }, label);
}

/**
 * @param {string} path
 * @param {Record<string, string | number | undefined>} query
 */
export function addressOf(path, query) {
  const given = Object.entries(query).flatMap(([name, value]) => (value ? [[name, String(value)]] : []));
  return `#/${path}${given.length > 0 ? `?${new URLSearchParams(given)}` : ''}`;
}

/** @param {number} id */
export const taskLink = (id) => link(`turns/${id}`, `Task ${id}`);

/**
 * On a phone each row becomes a block, and each cell gets its column's name.
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string | number} keyOf
 * @param {Record<string, (row: Row) => Child>} columns
 * @param {Child} [whenEmpty]
 */
export function table(rows, keyOf, columns, whenEmpty) {
  const names = Object.keys(columns).map((name) => h('th', { scope: 'col', 'data-label': name }, name));
  /** @param {Row} row */
  const cells = (row) =>
    Object.entries(columns).map(([name, cell]) => h('td', { 'data-label': name }, h('div', {}, cell(row))));
  /** @param {import('./pointer.js').Placed<Row>[]} placed */
  const draw = (placed) => {
    const body = placed.map(({ row, attributes }) => h('tr', attributes, cells(row)));
    return body.length === 0
      ? whenEmpty
      : h('table', 'records', h('thead', {}, h('tr', {}, names)), h('tbody', {}, body));
  };
  return h(SteadyRows, { rows, keyOf, draw });
}

/**
 * A column of cards, or the like.
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string | number} keyOf
 * @param {(row: Row) => Child} item
 * @param {Child} [whenEmpty]
 */
export function list(rows, keyOf, item, whenEmpty) {
  /** @param {import('./pointer.js').Placed<Row>[]} placed */
  const draw = (placed) =>
    placed.length === 0 ? whenEmpty : placed.map(({ row, attributes }) => h('div', attributes, item(row)));
  return h(SteadyRows, { rows, keyOf, draw, class: 'stack' });
}

/**
 * Links to the newest page and to the next older one.
 * @param {string} path
 * @param {URLSearchParams} query
 * @param {number | undefined} next
 */
export function pager(path, query, next) {
  const { before, ...filter } = Object.fromEntries(query);
  const links = [
    before && link(path, '← Newest', filter),
    next !== undefined && link(path, 'Older →', { ...filter, before: next }),
  ];
  return links.some(Boolean) && h('p', 'row pager', links.filter(Boolean));
}
