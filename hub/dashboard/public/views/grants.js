/** @import { Grant } from '../form-types.js' */
import { dataOf } from '../api.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { change } from '../editing.js';
import { ago, visible } from '../format.js';
import { callerName, groupName } from '../names.js';
import { card, code, empty, link, page, table, taskLink } from '../parts.js';

/** @type {Record<string, string>} */
const REASONS = {
  '*': 'for any reason',
  calls: 'to call it',
  reading: 'to read, while the tool stays as it is',
  sends: 'to send words out',
  acts: 'to act in your name',
  lasts: 'to make a lasting change',
  destroys: 'to delete or overwrite',
  mails: 'to send mail in your name',
  operates: 'to change a machine, a database or a repository',
  connects: 'to connect from its shell',
  shares: 'to change what everyone reads',
};

export function grants() {
  const list = region(
    () => dataOf('admin_grants'),
    (found) => card('', grantTable(found.grants)),
  );
  return page('Grants', 'What agents may do without asking.', list);
}

/** @param {Grant} grant */
function lasts({ task, schedule, hook }) {
  if (task) return ['for ', taskLink(task)];
  if (schedule) return ['for ', link(`schedules/${schedule}`, 'one schedule')];
  return hook ? ['for the ', link('hooks', callerName(`hook:${hook}`))] : 'until withdrawn';
}

/** @param {Grant} grant */
function where({ tool, destination }) {
  if (destination === '*') return h('span', 'muted', 'anywhere');
  return h(
    'span',
    'prose',
    /^(messaging|tasks|groups|hooks|memory)_/.test(tool) ? groupName(destination) : visible(destination),
  );
}

/** @param {Grant[]} rows */
function grantTable(rows) {
  return table(
    rows,
    ({ id }) => id,
    {
      Tool: ({ tool, reason }) => [code(tool), h('small', {}, REASONS[reason] ?? reason)],
      Where: where,
      Agent: ({ group }) => groupName(group),
      Lasts: lasts,
      Given: ({ by, at }) => [ago(at), h('small', {}, `by ${callerName(by)}`)],
      Actions: ({ id }) => change('Withdraw', ['admin_withdraw', { grant: id }], { done: 'The agent will ask again.' }),
    },
    empty('Nothing is granted', 'Answering “always” to an approval makes a grant.'),
  );
}
