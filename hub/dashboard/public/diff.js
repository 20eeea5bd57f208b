// Two texts, line by line, with the words that differ marked.
/** @import { Child } from './types.js' */
import { diffArrays } from 'diff';
import { h } from './dom.js';
import { number, visible } from './format.js';

const CONTEXT_LINES = 3;
/** Texts that differ in more places than this count as replaced whole, so that a comparison stays quick. */
const MAX_EDITS = 1000;

/**
 * @param {string[]} before
 * @param {string[]} after
 */
function compare(before, after) {
  return (
    diffArrays(before, after, { maxEditLength: MAX_EDITS }) ?? [
      { value: before, removed: true, added: false },
      { value: after, removed: false, added: true },
    ]
  );
}

/** @param {{ before: string, after: string }} props */
function Diff({ before, after }) {
  const [old = [], now = []] = [before, after].map((text) => (text ? visible(text).split(/\r?\n/) : []));
  const parts = compare(old, now);
  const rows = parts.flatMap(({ value, added, removed }, at) => {
    if (!added && !removed) return unchanged(value, at === 0, at === parts.length - 1);
    const other = parts[removed ? at + 1 : at - 1];
    const text = value.join('\n');
    const paired = (removed ? other?.added : other?.removed) ? other?.value.join('\n') : undefined;
    return block(removed ? 'del' : 'ins', text, paired);
  });
  return h('div', 'diff', before === after ? h('div', 'skipped', 'The two texts are the same.') : rows);
}

/**
 * @param {string[]} lines
 * @param {boolean} first
 * @param {boolean} last
 * @returns {Child[]}
 */
function unchanged(lines, first, last) {
  const [head, tail] = [first ? 0 : CONTEXT_LINES, last ? 0 : CONTEXT_LINES];
  const skipped = lines.length - head - tail;
  const shown = (/** @type {string[]} */ some) => some.length > 0 && h('div', 'same', some.join('\n'));
  if (skipped < 2) return [shown(lines)];
  const note = h('div', 'skipped', `${number(skipped)} unchanged lines`);
  return [shown(lines.slice(0, head)), note, shown(lines.slice(head + skipped))];
}

/**
 * @param {'del' | 'ins'} tag
 * @param {string} text
 * @param {string} [paired] What it replaces, or is replaced by.
 */
function block(tag, text, paired = '') {
  const [own = [], other = []] = [text, paired].map((each) => each.match(/[\p{L}\p{N}]+|[^]/gu) ?? []);
  const words = tag === 'del' ? compare(own, other) : compare(other, own);
  const marked = words.map(({ value, added, removed }) => {
    if (!added && !removed) return value.join('');
    return (tag === 'del' ? removed : added) && h(tag, {}, value.join(''));
  });
  return h('div', tag, marked);
}

/**
 * @param {string} before
 * @param {string} after
 */
export const diff = (before, after) => h(Diff, { before, after });
