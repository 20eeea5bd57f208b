/** @import { Place, Turn } from '../types.js' */
import { dataOf } from '../api.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { ago, duration, number } from '../format.js';
import { groupName } from '../names.js';
import { badge, card, empty, link, page, pager, table } from '../parts.js';

/** @param {Place} place */
export function turns({ query }) {
  const found = region(
    () => dataOf('admin_turns', { limit: 50, before: query.get('before') }),
    ({ turns: rows, next }) => [card('', turnTable(rows)), pager('turns', query, next)],
  );
  return page('Turns', 'Everything that an agent was asked. Open one to see it step by step.', found);
}

/** @param {Turn[]} rows */
export function turnTable(rows, brief = false) {
  /** @type {Record<string, (turn: Turn) => string>} */
  const costs = brief ? {} : { Took: (turn) => duration(turn.duration_ms), Tokens: (turn) => number(turn.tokens) };
  return table(
    rows,
    ({ id }) => id,
    {
      Request: ({ id, request }) => h('div', 'clip', link(`turns/${id}`, request || `Task ${id}`)),
      Group: ({ group }) => groupName(group),
      State: ({ state }) => badge(state),
      ...costs,
      When: ({ created }) => ago(created),
    },
    empty('No turns yet', 'Say something in the ', link('chat', 'chat'), ', or write to the bot from your phone.'),
  );
}
