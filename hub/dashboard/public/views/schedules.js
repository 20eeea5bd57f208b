/** @import { Schedule } from '../form-types.js' */
/** @import { Place } from '../types.js' */
import { dataOf } from '../api.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { change, linkButton } from '../editing.js';
import { ago } from '../format.js';
import { callerName, groupName } from '../names.js';
import { badge, card, empty, link, page, table } from '../parts.js';
import { scheduleEditor } from './schedule-editor.js';
import { inZone } from './timing.js';

/** @param {Place} place */
export function schedules({ id, query }) {
  if (id) return scheduleEditor(id);
  const finished = query.has('finished');
  const list = region(
    () => dataOf('tasks_list', { include_finished: finished }),
    // By age, so that a row stays where it is when it runs or is paused.
    ({ tasks }) => card('', scheduleTable(tasks.toSorted((a, b) => b.id - a.id))),
  );
  const toolbar = h(
    'div',
    'row toolbar',
    linkButton('schedules/new', 'New schedule', {}, 'primary'),
    finished ? link('schedules', 'Hide finished ones') : link('schedules', 'Show finished ones', { finished: 1 }),
  );
  return page('Schedules', 'Reminders and recurring work, in every group.', toolbar, list);
}

/** @param {Schedule[]} rows */
function scheduleTable(rows) {
  return table(
    rows,
    ({ id }) => id,
    {
      What: ({ prompt, group, by, fixed_text: fixed }) => [
        h('p', 'prose clip brief-text', prompt),
        h('small', {}, `${fixed ? 'Reminder' : 'Task'} for ${groupName(group)}, set by ${callerName(by)}`),
      ],
      When: ({ timing, timezone }) => [timing, h('small', {}, timezone)],
      'Next run': ({ next_run: next, state, timezone }) =>
        next ? [ago(next), h('small', {}, inZone(next, timezone))] : badge(state),
      'Last runs': ({ last_runs: runs }) =>
        runs.length > 0
          ? runs.map(({ task, at, state }) => h('p', 'run', badge(state), ' ', link(`turns/${task}`, ago(at))))
          : h('span', 'muted', 'none yet'),
      Actions: ({ id, state }) => [
        linkButton(`schedules/${id}`, 'Edit'),
        state === 'paused' && change('Resume', ['tasks_resume', { id }], { done: 'The schedule runs again.' }),
        state === 'active' && change('Pause', ['tasks_pause', { id }], { done: 'The schedule is paused.' }),
        change('Delete', ['tasks_cancel', { id }], {
          done: 'The schedule is deleted.',
          style: 'danger',
          confirm: 'Delete this schedule for good?',
        }),
      ],
    },
    empty(
      'Nothing is scheduled',
      'Make one, or ask in the ',
      link('chat', 'chat'),
      ': “Every weekday at 8, tell me the weather.”',
    ),
  );
}
