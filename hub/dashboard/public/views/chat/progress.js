// What is under way. Each button ends its own task and nothing else.
/** @import { OpenTask } from '../../../chat.ts' */
import { action } from '../../controls.js';
import { h } from '../../dom.js';
import { counted } from '../../format.js';
import { markdown } from '../../markdown.js';
import { link } from '../../parts.js';

/** @param {OpenTask[]} tasks */
export function drafts(tasks) {
  return tasks
    .filter(({ draft, checklist }) => draft || checklist)
    .map(({ id, draft, checklist }) =>
      h(
        'div',
        { key: id, class: 'bubble agent draft' },
        checklist && h('p', 'prose', checklist),
        draft && markdown(draft),
      ),
    );
}

/**
 * The list grows upwards from the composer, so the oldest turn comes last, where its button stays put.
 * @param {OpenTask[]} tasks
 */
export function openTasks(tasks) {
  const ordered = [...tasks.filter(({ brief }) => brief), ...tasks.filter(({ brief }) => !brief).toReversed()];
  return h('ul', { class: 'under-way', 'aria-label': 'Under way', 'aria-live': 'polite' }, ordered.map(line));
}

/** @param {OpenTask} task */
function line({ id, state, brief, messages }) {
  const waits = state === 'waiting';
  const waiting = messages > 0 ? `${counted(messages, 'message')} waiting` : 'Waiting to go on';
  const [text, name] = brief
    ? [`In the background: ${brief}`, 'End']
    : waits
      ? [waiting, 'Cancel']
      : ['Working…', 'Stop'];
  return h(
    'li',
    { key: id },
    h('span', `state ${waits ? 'muted' : 'busy'}`),
    h('span', 'clip', link(`turns/${id}`, text)),
    action(name, 'tasks_stop', { id }, { style: 'danger' }),
  );
}
