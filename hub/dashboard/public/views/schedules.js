/** @import { Schedule } from '../types.js' */
import { dataOf } from '../api.js';
import { action } from '../controls.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { ago, clockTime } from '../format.js';
import { groupName } from '../names.js';
import { badge, card, code, empty, link, page, table } from '../parts.js';

export function schedules() {
  const list = region(
    () => dataOf('tasks_list'),
    ({ tasks }) => card('', scheduleTable(tasks)),
  );
  return page('Schedules', 'Reminders and recurring work, in every group.', list);
}

/** @param {Schedule[]} rows */
function scheduleTable(rows) {
  return table(
    rows,
    ({ id }) => id,
    {
      Prompt: ({ prompt, group }) => [h('p', 'prose', prompt), h('small', {}, `in ${groupName(group)}`)],
      Timing: (row) => [code(row.schedule_value), h('small', {}, `${row.schedule_type}, ${row.timezone}`)],
      'Next run': ({ next_run: next, state }) => (next ? [ago(next), h('small', {}, clockTime(next))] : badge(state)),
      'Last runs': ({ last_runs: runs }) =>
        runs.length > 0
          ? runs.map(({ task, at, state }) => h('p', 'run', badge(state), ' ', link(`turns/${task}`, ago(at))))
          : h('span', 'muted', 'none yet'),
      Actions: ({ id, state }) => [
        state === 'paused' ? action('Resume', 'tasks_resume', { id }) : action('Pause', 'tasks_pause', { id }),
        action('Cancel', 'tasks_cancel', { id }, { style: 'danger', confirm: `Cancel schedule ${id} for good?` }),
      ],
    },
    empty('Nothing is scheduled', 'Ask in the ', link('chat', 'chat'), ': “Every weekday at 8, tell me the weather.”'),
  );
}
