/** @import { Values } from '../controls.js' */
/** @import { Schedule } from '../form-types.js' */
import { useState } from 'preact/hooks';
import { call, dataOf } from '../api.js';
import { checkbox, field, form, select } from '../controls.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { changedFields, goTo, linesOf, linkButton, modelField, more, panel, PLAIN, side } from '../editing.js';
import { allGroups, groupName } from '../names.js';
import { notify } from '../notices.js';
import { page } from '../parts.js';
import { draftField, dropDraft } from './drafts.js';
import { TimingFields } from './timing.js';

const USUAL = { schedule_type: 'cron', schedule_value: '0 8 * * *' };

/** @param {Schedule} [schedule] */
const draftKeyOf = (schedule) => `schedule ${schedule?.id ?? 'new'}`;

/** @param {string} id A schedule's, or `new`. */
export function scheduleEditor(id) {
  const load = async () => {
    if (id === 'new') return { timing: { ...USUAL, timezone: (await dataOf('admin_timing', USUAL)).timezone } };
    const { tasks } = await dataOf('tasks_list', { include_finished: true });
    const schedule = tasks.find((each) => String(each.id) === id);
    if (!schedule) throw new Error('This schedule has been deleted.');
    const { schedule_type, schedule_value, timezone } = schedule;
    return { schedule, timing: { schedule_type, schedule_value, timezone } };
  };
  const editor = region(load, (found) => panel(h(ScheduleForm, found)), { once: true });
  return page(id === 'new' ? 'New schedule' : 'Edit schedule', 'What happens, and when.', editor);
}

/** @param {{ schedule?: Schedule, timing: import('../form-types.js').Timing }} props */
function ScheduleForm({ schedule, timing: first }) {
  const [timing, setTiming] = useState(first);
  /** @param {Values} values */
  const submit = async (values) => {
    if (!timing.schedule_value) throw new Error('Say when it runs.');
    const orders = schedule?.private ? {} : ordersOf(values);
    if (schedule) {
      const changes = changedFields({ model: '', ...schedule }, { ...orders, ...timing });
      // New orders end what was allowed for the old ones, unless the list comes with them.
      const allow = 'prompt' in changes || 'fixed_text' in changes ? linesOf(values.text('allow')) : undefined;
      await call('tasks_update', { id: schedule.id, allow, ...changes });
    } else await call('tasks_schedule', { ...orders, ...timing, to: values.text('to') });
    dropDraft(draftKeyOf(schedule));
    notify('The schedule is saved.', 'good');
    goTo('schedules');
  };
  return form(
    { label: 'Save schedule', submit, beside: linkButton('schedules', 'Back') },
    schedule?.private
      ? h('p', 'muted', `What it says is private to ${groupName(schedule.group)}. You can change when it runs.`)
      : orderFields(schedule),
    h(TimingFields, { first, timing, onTiming: setTiming }),
    !schedule?.private && runFields(schedule),
  );
}

/** @param {Values} values */
const ordersOf = ({ text, checked }) => ({
  prompt: text('prompt').trim(),
  fixed_text: checked('fixed_text'),
  context_mode: text('context_mode'),
  model: text('model').trim(),
  allow: linesOf(text('allow')),
});

/** @param {Schedule} [schedule] */
function orderFields(schedule) {
  const prompt = { name: 'prompt', rows: 4, placeholder: 'Tell me the weather, and what is in my calendar' };
  return [
    draftField(draftKeyOf(schedule), 'What to do', prompt, schedule?.prompt),
    checkbox('fixed_text', 'A plain reminder: send this text as it is, without the agent', schedule?.fixed_text),
    !schedule && field('For', select('to', allGroups(), 'main')),
  ];
}

/** @param {Schedule} [schedule] */
function runFields(schedule) {
  /** @type {[string, string][]} */
  const contexts = [
    ['group', 'The conversation so far'],
    ['isolated', 'Only this text and the notes'],
  ];
  const allow = schedule?.allow ?? [];
  return more(
    `Model and permissions${allow.length > 0 ? ` (${allow.length} allowed without asking)` : ''}`,
    side(
      modelField(schedule?.model),
      field('Each run knows', select('context_mode', contexts, schedule?.context_mode)),
    ),
    field(
      'Allowed without asking',
      h('textarea', { ...PLAIN, name: 'allow', rows: 2, defaultValue: allow.join('\n') }),
      'One a line: a tool, or a tool and a site or recipient, such as “web_fetch example.org”.',
    ),
  );
}
