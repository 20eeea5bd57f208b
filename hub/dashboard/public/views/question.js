// An approval or an agent's question: with its buttons while it is open, and afterwards with what was decided.
/** @import { ShownQuestion } from '../../chat.ts' */
import { useState } from 'preact/hooks';
import { call } from '../api.js';
import { button, form } from '../controls.js';
import { h } from '../dom.js';
import { ago, visible } from '../format.js';
import { markdown } from '../markdown.js';
import { callerName, groupName } from '../names.js';
import { notify } from '../notices.js';
import { card, code, taskLink } from '../parts.js';

/** @type {Record<string, [button: string, outcome: string]>} */
const VERDICTS = {
  yes: ['Approve', 'Approved'],
  task: ['For this task', 'Approved for the task'],
  reading: ['Allow reading', 'Reading allowed'],
  always: ['Always', 'Approved from now on'],
  no: ['Refuse', 'Refused'],
};
const ENDS = new Map([
  ['expired', 'Expired without an answer'],
  ['withdrawn', 'Withdrawn'],
  ['replaced', 'Replaced by a newer one'],
]);

/** @param {{ state: string, tool?: string, answer?: string, decided_by?: string }} question */
export function outcomeOf({ state, tool, answer, decided_by: by = '' }) {
  if (answer === undefined) return h('strong', 'muted', ENDS.get(state) ?? 'Answered');
  if (!tool) return h('span', 'prose', h('strong', 'good', `Answered by ${callerName(by)}: `), answer);
  return h('strong', answer === 'no' ? 'bad' : 'good', `${VERDICTS[answer]?.[1] ?? answer} by ${callerName(by)}`);
}

/** @param {ShownQuestion} question */
export const questionCard = (question) => h(Question, { key: question.id, question });

/** @param {{ question: ShownQuestion }} props */
function Question({ question }) {
  const { id, group, requester, task, text, tool, summary, details, expires } = question;
  const open = question.state === 'open';
  // One that is decided before the owner's eyes keeps its size, so that nothing moves.
  const [unfolded] = useState(open);
  const called = [details && h('pre', {}, visible(details)), h('p', 'prose muted', text)];
  const asked = unfolded ? called : h('details', {}, h('summary', {}, 'The call'), h('div', 'stack padded', called));
  return card(
    h('span', {}, tool ? [`Approval #${id}: `, summary, ' ', code(tool)] : `Question #${id}`),
    h(
      'div',
      'stack padded',
      tool ? asked : markdown(text),
      h(
        'div',
        'decision',
        unfolded && h('div', `stack ${open ? '' : 'past'}`, answering(question)),
        !open && h('p', {}, outcomeOf(question)),
      ),
      h(
        'small',
        {},
        `${requester ? `For ${callerName(requester)} in` : 'In'} ${groupName(group)}`,
        task && [' · ', taskLink(task)],
        open && [' · expires ', ago(expires)],
      ),
      unfolded && question.always && meanings(question),
    ),
  );
}

/** @param {ShownQuestion} question */
function answering({ id, tool, answerable, decider, answers = [], choices = [] }) {
  if (!answerable) return h('p', 'muted', `Only ${callerName(decider)} can answer this.`);
  const decide = async (/** @type {string} */ answer) =>
    notify((await call('admin_decide', { id, answer })).text, 'good');
  if (tool) {
    /** @param {string} answer */
    const verdict = (answer) => {
      const style = answer === 'yes' ? 'primary' : answer === 'no' ? 'danger' : undefined;
      return button(VERDICTS[answer]?.[0] ?? answer, () => decide(answer), { style });
    };
    return h('div', 'row', answers.map(verdict));
  }
  return [
    choices.length > 0 &&
      h(
        'div',
        'row',
        choices.map((choice) => button(choice, () => decide(choice))),
      ),
    form(
      { label: 'Answer', layout: 'row', submit: (values) => decide(values.text('answer')) },
      h('input', {
        name: 'answer',
        required: true,
        autocomplete: 'off',
        'aria-label': 'Your answer',
        placeholder: 'Your answer',
      }),
    ),
  ];
}

/** @param {ShownQuestion} question */
function meanings({ state, meanings: said = {} }) {
  const lines = Object.entries(said)
    .filter(([answer]) => answer !== 'no')
    .map(([answer, meaning]) => h('small', {}, h('strong', {}, VERDICTS[answer]?.[0]), `: ${meaning}`));
  return h('div', state === 'open' ? '' : 'past', lines);
}
