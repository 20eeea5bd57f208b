// Numbers, times and text as people read them.
import { h } from './dom.js';

/** @type {[Intl.RelativeTimeFormatUnit, number][]} */
const UNITS = [
  ['day', 86_400_000],
  ['hour', 3_600_000],
  ['minute', 60_000],
];

/** @param {number} count */
export const number = (count) => count.toLocaleString('en');

/** @param {number} count */
export const compact = (count) => count.toLocaleString('en', { notation: 'compact', maximumFractionDigits: 1 });

/**
 * @param {number} count
 * @param {string} noun
 */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 2 ** 10) return counted(bytes, 'byte');
  return bytes < 2 ** 20 ? `${Math.round(bytes / 2 ** 10)} kB` : `${Math.ceil((10 * bytes) / 2 ** 20) / 10} MB`;
}

/** @param {number} amount */
export function dollars(amount) {
  const digits = amount > 0 && amount < 0.01 ? { maximumSignificantDigits: 2 } : {};
  return amount.toLocaleString('en-US', { style: 'currency', currency: 'USD', ...digits });
}

/**
 * A sum with calls of unknown price in it says so.
 * @param {{ cost: number | null, unpriced_calls: number }} usage
 */
export function cost({ cost: known, unpriced_calls: unpriced }) {
  if (unpriced === 0) return dollars(known ?? 0);
  return known ? `at least ${dollars(known)}` : 'unknown';
}

/** @param {number | undefined} ms */
export function duration(ms) {
  if (ms === undefined) return '';
  if (ms < 1000) return `${ms} ms`;
  return ms < 120_000 ? `${(ms / 1000).toFixed(1)} s` : `${Math.round(ms / 60_000)} min`;
}

/** @param {string} iso */
export const clockTime = (iso) => new Date(iso).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

/** @param {string} iso */
function relative(iso) {
  const ms = Date.parse(iso) - Date.now();
  const [unit, size] = UNITS.find(([, each]) => Math.abs(ms) >= each) ?? [];
  if (!unit || !size) return ms > 5000 ? 'within a minute' : 'just now';
  return new Intl.RelativeTimeFormat('en').format(Math.round(ms / size), unit);
}

/** @param {string} iso */
export const ago = (iso) => h('time', { dateTime: iso, title: clockTime(iso) }, relative(iso));

/**
 * Spells out the characters that hide or reorder text.
 * @param {string} text
 */
export const visible = (text) =>
  text.replace(/[\p{Cf}\p{Zl}\p{Zp}\x7f-\x9f]/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);
