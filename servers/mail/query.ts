// A search as people and models write it, as criteria for the IMAP server. Pure.
import type { SearchObject } from 'imapflow';
import { Refusal } from '../../hub/runtime/errors.ts';

const TERM = /(-?)(?:([a-z_]+):(?=\S))?(?:["“]([^"”]*)["”]?|(\S+))/gi;
const STATES = new Map<string, SearchObject>([
  ['unread', { seen: false }],
  ['read', { seen: true }],
  ['flagged', { flagged: true }],
  ['starred', { flagged: true }],
  ['answered', { answered: true }],
]);
/** Other programs' operators. Taken as words they would find nothing, which would pass for an answer. */
const FOREIGN = /^(is|has|in|label|category|filename|after|before|since|date|(new|old)er(_than)?|larger|smaller)$/;
const GRAMMAR =
  'A query takes words, "a phrase", -word, OR, from:, to:, cc:, subject:, is:unread, is:flagged and is:answered. Dates and the folder are arguments of their own.';

export interface Query {
  criteria: SearchObject;
  /** It looks for words, and not only for a state. */
  hasWords: boolean;
}

export function parseQuery(written: string): Query {
  const alternatives: SearchObject[][] = [];
  let joins = false;
  let hasWords = false;
  for (const [whole, minus, operator = '', phrase, word = ''] of written.matchAll(TERM)) {
    if (/^\(|\)$/.test(word)) throw new Refusal(`Brackets are not understood. ${GRAMMAR}`);
    if (whole === 'OR') joins = true;
    if (['OR', 'AND', '*', '-'].includes(whole) || phrase === '') continue;
    const term = termOf(operator, phrase ?? word);
    const last = joins ? alternatives.pop() : undefined;
    alternatives.push([...(last ?? []), minus ? { not: term } : term]);
    hasWords ||= !minus && operator.toLowerCase() !== 'is';
    joins = false;
  }
  return { criteria: allOf(alternatives), hasWords };
}

function termOf(written: string, value: string): SearchObject {
  const operator = written.toLowerCase();
  if (['from', 'to', 'cc', 'bcc', 'subject', 'body'].includes(operator)) return { [operator]: value };
  const state = operator === 'is' ? STATES.get(value.toLowerCase()) : undefined;
  if (state) return state;
  if (FOREIGN.test(operator)) throw new Refusal(`"${operator}:${value}" is not understood. ${GRAMMAR}`);
  return { text: written ? `${written}:${value}` : value };
}

/** The library's criteria hold each key once. An `or` of one adds a level, and so room for the next term. */
function allOf([first, ...rest]: SearchObject[][]): SearchObject {
  if (!first) return { all: true };
  if (rest.length === 0) return { or: first };
  return { ...(first.length === 1 ? first[0] : { not: { not: { or: first } } }), or: [allOf(rest)] };
}
