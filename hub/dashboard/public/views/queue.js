/** @import { Results } from '../types.js' */
import { dataOf } from '../api.js';
import { action } from '../controls.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { ago } from '../format.js';
import { groupName } from '../names.js';
import { badge, card, empty, page, table, taskLink } from '../parts.js';

export function queue() {
  return page(
    'Queue',
    'Work in progress, and what failed and can be tried again.',
    region(() => dataOf('admin_queue'), draw),
  );
}

/** @param {Results['admin_queue']} found */
function draw({ tasks, sends }) {
  const open = table(
    tasks.filter(({ state }) => state !== 'failed'),
    ({ id }) => id,
    {
      Task: ({ id }) => taskLink(id),
      Kind: ({ kind }) => kind,
      Group: ({ group }) => groupName(group),
      State: ({ state }) => badge(state),
      Since: ({ created }) => ago(created),
      Actions: ({ state, group }) =>
        state === 'running' &&
        action(
          'Stop',
          'admin_stop',
          { group },
          { style: 'danger', confirm: `Stop the turn in ${group}, and your own messages that wait there?` },
        ),
    },
    empty('Nothing is running', 'Messages and schedules wait here until their group is free.'),
  );
  const setAside = table(
    tasks.filter(({ state }) => state === 'failed'),
    ({ id }) => id,
    {
      Task: ({ id }) => taskLink(id),
      Group: ({ group }) => groupName(group),
      Cause: ({ result }) => result,
      When: ({ created }) => ago(created),
      Actions: ({ id }) => action('Retry', 'admin_retry', { task: id }),
    },
    empty('No task is set aside', 'A task that fails is kept here, for you to retry once its cause is mended.'),
  );
  const unsent = table(
    sends,
    ({ id }) => id,
    {
      To: ({ chat }) => chat,
      Message: ({ text, error }) => [text, error && h('small', 'bad', error)],
      State: ({ state }) => badge(state),
      Actions: ({ id, state }) => state === 'failed' && action('Send again', 'admin_retry', { send: id }),
    },
    empty('Everything has been sent', 'A message that a platform refuses is kept here, for you to send again.'),
  );
  return [card('Running and waiting', open), card('Set aside', setAside), card('Not sent', unsent)];
}
