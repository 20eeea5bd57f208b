/** @import { Results } from '../types.js' */
import { dataOf } from '../api.js';
import { action } from '../controls.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { ago } from '../format.js';
import { chatName, groupName } from '../names.js';
import { badge, card, empty, page, table } from '../parts.js';
import { requestCell, stateBadge } from './turns.js';

export function queue() {
  return page(
    'Queue',
    'Work in progress, and what failed and can be tried again.',
    region(() => dataOf('admin_queue'), draw),
  );
}

/** @param {Results['admin_queue']} found */
function draw({ tasks, sends, more }) {
  const open = table(
    tasks.filter(({ state }) => state !== 'failed'),
    ({ id }) => id,
    {
      Request: requestCell,
      Group: ({ group }) => groupName(group),
      State: ({ state }) => stateBadge(state),
      Since: ({ created }) => ago(created),
      Actions: ({ id }) => action('Stop', 'tasks_stop', { id }, { style: 'danger' }),
    },
    empty('Nothing is running', 'Messages and schedules wait here until their group is free.'),
  );
  const setAside = table(
    tasks.filter(({ state }) => state === 'failed'),
    ({ id }) => id,
    {
      Request: (task) => [requestCell(task), h('small', 'bad prose', task.result)],
      Group: ({ group }) => groupName(group),
      When: ({ created }) => ago(created),
      Actions: ({ id }) => [
        action('Retry', 'admin_retry', { task: id }),
        action('Dismiss', 'admin_dismiss', { task: id }),
      ],
    },
    empty('No task is set aside', 'A task that fails is kept here, for you to retry once its cause is mended.'),
  );
  const unsent = table(
    sends,
    ({ id }) => id,
    {
      To: ({ chat }) => chatName(chat),
      Message: ({ text, error }) => [text, error && h('small', 'bad', error)],
      State: ({ state }) => badge(state),
      Actions: ({ id, state }) =>
        state === 'failed' && [
          action('Send again', 'admin_retry', { send: id }),
          action('Dismiss', 'admin_dismiss', { send: id }, { confirm: 'Give this message up? It will never be sent.' }),
        ],
    },
    empty('Everything has been sent', 'A message that a platform refuses is kept here, for you to send again.'),
  );
  return [
    card('Running and waiting', open),
    card('Set aside', setAside),
    card('Not sent', unsent),
    more && h('small', {}, 'Only the newest are shown. Older ones follow as you retry or dismiss these.'),
  ];
}
