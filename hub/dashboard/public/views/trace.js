// One turn as a timeline. Each step's bar shows where in the turn its time went.
/** @import { IconName } from '../icons.js' */
/** @import { Child, Place, Results, Step } from '../types.js' */
import { dataOf } from '../api.js';
import { action } from '../controls.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { clockTime, duration, number, visible } from '../format.js';
import { icon } from '../icons.js';
import { callerName, chatName, groupName } from '../names.js';
import { badge, card, code, link, page, taskLink } from '../parts.js';

/** @param {Place} place */
export function trace({ id }) {
  const story = region(() => dataOf('admin_trace', { task: id }), draw);
  return page(`Task ${id}`, link('turns', '← All turns'), story);
}

/** @param {Results['admin_trace']} turn */
function draw(turn) {
  const facts = {
    State: [badge(turn.state), ' ', turn.outside_data && badge('outside data')],
    Group: groupName(turn.group),
    From: `${callerName(turn.by)} in ${chatName(turn.chat)}`,
    Started: clockTime(turn.created),
    Took: duration(turn.duration_ms),
    Tokens: number(turn.tokens),
    Attempts: turn.attempts > 1 && turn.attempts,
  };
  const shown = Object.entries(facts).filter(([, value]) => value);
  const totalMs = Math.max(1, ...turn.steps.map((step) => step.offset_ms + (step.duration_ms ?? 0)));
  const retry = turn.state === 'failed' && action('Retry', 'admin_retry', { task: turn.id });
  return [
    card(
      '',
      h(
        'dl',
        'facts',
        shown.map(([name, value]) => h('div', {}, h('dt', {}, name), h('dd', {}, value))),
      ),
    ),
    card(
      'Timeline',
      h(
        'ol',
        'timeline',
        turn.steps.map((step) => stepItem(step, totalMs)),
      ),
    ),
    turn.result && card(['Result', retry], h('p', 'prose padded', turn.result)),
  ];
}

/**
 * @param {Step} step
 * @param {number} totalMs
 */
function stepItem(step, totalMs) {
  const [symbol, title, body] = describe(step);
  const percent = (ms = 0) => `${(100 * ms) / totalMs}%`;
  const bar = h('i', { style: { left: percent(step.offset_ms), width: percent(step.duration_ms) } });
  const took = step.duration_ms === undefined ? '' : `, took ${duration(step.duration_ms)}`;
  return h(
    'li',
    {},
    h('span', 'mark', icon(symbol)),
    h('div', 'step', h('h3', 'row', title), body),
    h('div', 'timing', h('small', {}, `at ${duration(step.offset_ms)}${took}`), h('div', 'track', bar)),
  );
}

/**
 * @param {Step} step
 * @returns {[IconName, Child, Child]}
 */
function describe(step) {
  const prose = (/** @type {Child} */ text) => text && h('p', 'prose', text);
  switch (step.kind) {
    case 'message':
      return ['chat', `Message from ${step.from}`, prose(step.text)];
    case 'memory':
      return [
        'memory',
        'Recalled from memory',
        step.memories.map(({ source, snippet }) => prose([code(source), ' ', h('span', 'muted', snippet ?? 'pinned')])),
      ];
    case 'model': {
      const failure = step.status === 0 ? 'It was not reached.' : step.status >= 400 && `It answered ${step.status}.`;
      const tokens = `${number(step.input_tokens)} tokens in (${number(step.cached_tokens)} cached), ${number(step.output_tokens)} out`;
      return ['model', ['Model', code(step.model), failure && badge('failed')], h('p', 'muted', failure || tokens)];
    }
    case 'tool':
      return [
        'servers',
        ['Tool', code(step.tool), badge(step.state)],
        [step.args !== '{}' && h('pre', {}, visible(step.args)), prose(step.detail)],
      ];
    case 'question':
      return [
        'approvals',
        [`${step.tool ? 'Approval' : 'Question'} #${step.id}`, step.tool && code(step.tool), badge(step.outcome)],
        [
          prose(step.text),
          step.outcome === 'open' && prose(link('approvals', 'Answer it')),
          step.asked_in && prose(['Asked in ', taskLink(step.asked_in)]),
          step.continued_in && prose(['Continued in ', taskLink(step.continued_in)]),
        ],
      ];
    case 'reply':
      return ['reply', [`Reply to ${step.chat}`, badge(step.state)], [prose(step.text), prose(step.error)]];
  }
}
