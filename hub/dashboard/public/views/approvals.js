/** @import { Approval } from '../types.js' */
import { call, dataOf } from '../api.js';
import { action, form } from '../controls.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { ago } from '../format.js';
import { notify } from '../notices.js';
import { card, code, empty, list, page, taskLink } from '../parts.js';

export function approvals() {
  const nothing = empty(
    'Nothing waits for you',
    'When an agent needs a yes, answer here or in the chat where it asked.',
  );
  const open = region(
    () => dataOf('admin_approvals'),
    (found) => list(found.approvals, ({ id }) => id, approvalCard, card('', nothing)),
  );
  return page('Approvals', 'Calls and questions that wait for an answer. A call runs exactly as it is shown.', open);
}

/** @param {Approval} approval */
export function approvalCard(approval) {
  const { id, group, task, text, tool, summary, details, expires } = approval;
  return card(
    h('span', {}, tool ? [`Approval #${id}: `, summary, ' ', code(tool)] : `Question #${id}`),
    h(
      'div',
      'stack padded',
      h('p', 'prose', text),
      details && h('pre', {}, details),
      tool ? verdicts(approval) : answerForm(approval),
      h('small', {}, `In ${group} · `, task && [taskLink(task), ' · '], 'expires ', ago(expires)),
    ),
  );
}

/** @param {Approval} approval */
function verdicts({ id, group, answers = [], reading }) {
  return h(
    'div',
    'row',
    action('Approve', 'admin_decide', { id, answer: 'yes' }, { style: 'primary' }),
    answers.includes('task') && action('For this task', 'admin_decide', { id, answer: 'task' }),
    reading && action(`Reading: ${reading.join(', ')}`, 'admin_decide', { id, answer: 'reading' }),
    answers.includes('always') && action(`Always in ${group}`, 'admin_decide', { id, answer: 'always' }),
    action('Refuse', 'admin_decide', { id, answer: 'no' }, { style: 'danger' }),
  );
}

/** @param {Approval} approval */
function answerForm({ id, choices = [] }) {
  /** @param {import('../controls.js').Values} values */
  const submit = async (values) =>
    notify((await call('admin_decide', { id, answer: values.text('answer') })).text, 'good');
  return form(
    { label: 'Answer', layout: 'row', submit },
    choices.map((choice) => action(choice, 'admin_decide', { id, answer: choice })),
    h('input', { name: 'answer', required: true, 'aria-label': 'Your answer', placeholder: 'Your answer' }),
  );
}
