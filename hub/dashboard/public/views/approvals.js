/** @import { Approval } from '../types.js' */
import { call, dataOf } from '../api.js';
import { h, region } from '../dom.js';
import { ago } from '../format.js';
import { action, attempt, card, code, empty, notify, page, taskLink } from '../parts.js';

export function approvals() {
  const list = region(
    () => dataOf('admin_approvals'),
    (found) =>
      found.approvals.length > 0
        ? found.approvals.map(approvalCard)
        : card(
            '',
            empty('Nothing waits for you', 'When an agent needs a yes, answer here or in the chat where it asked.'),
          ),
  );
  return page('Approvals', 'Calls and questions that wait for an answer. A call runs exactly as it is shown.', list);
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
  const input = h('input', {
    required: true,
    'aria-label': 'Your answer',
    placeholder: 'Your answer',
    'data-key': `answer ${id}`,
  });
  const submit = attempt(async () => notify((await call('admin_decide', { id, answer: input.value })).text, 'good'));
  return h(
    'form',
    { class: 'row', submit },
    choices.map((choice) => action(choice, 'admin_decide', { id, answer: choice })),
    input,
    h('button', 'primary', 'Answer'),
  );
}
