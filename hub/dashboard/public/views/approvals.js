/** @import { Results } from '../types.js' */
import { dataOf } from '../api.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { groupName } from '../names.js';
import { card, empty, link, list, page, table } from '../parts.js';
import { outcomeOf, questionCard } from './question.js';

export function approvals() {
  return page(
    'Approvals',
    'Calls and questions that wait for an answer. A call runs exactly as it is shown.',
    region(() => dataOf('admin_approvals', { closed: 10 }), draw),
  );
}

/** @param {Results['admin_approvals']} found */
function draw({ approvals: open, closed }) {
  const nothing = empty(
    'Nothing waits for you',
    'When an agent needs a yes, answer here or in the chat where it asked.',
  );
  /** @param {(typeof open)[number]} question A card that is held under the pointer shows its outcome. */
  const current = (question) => questionCard(closed.find(({ id }) => id === question.id) ?? question);
  const decided = table(closed, ({ id }) => id, {
    Request: ({ id, task, summary, text }) => {
      const label = `#${id} ${summary ?? text}`;
      return h('div', 'clip', task ? link(`turns/${task}`, label) : label);
    },
    Group: ({ group }) => groupName(group),
    Outcome: outcomeOf,
  });
  return [list(open, ({ id }) => id, current, card('', nothing)), closed.length > 0 && card('Lately decided', decided)];
}
