// One turn, step by step. Each step's bar shows where in the turn its time went.
/** @import { Step } from '../../step.ts' */
/** @import { IconName } from '../icons.js' */
/** @import { Child } from '../types.js' */
import { h } from '../dom.js';
import { dollars, duration, number, visible } from '../format.js';
import { icon } from '../icons.js';
import { chatName } from '../names.js';
import { badge, code, link, taskLink } from '../parts.js';
import { outcomeOf } from './question.js';
import { kindName } from './turns.js';

const UNFOLDED = { chars: 400, lines: 6 };
const CALL_STATES = new Map([
  ['parked', 'asked first'],
  ['started', 'no outcome yet'],
]);

/** @param {Step[]} steps */
export function timeline(steps) {
  const totalMs = Math.max(1, ...steps.map((step) => step.offset_ms + (step.duration_ms ?? 0)));
  const percent = (ms = 0) => `${(100 * ms) / totalMs}%`;
  const items = steps.map((step) => {
    const [symbol, title, body] = describe(step);
    const bar = h('i', { style: { left: percent(step.offset_ms), width: percent(step.duration_ms) } });
    const took = step.duration_ms === undefined ? '' : `, took ${duration(step.duration_ms)}`;
    return h(
      'li',
      {},
      h('span', 'mark', icon(symbol)),
      h('div', 'step', h('h3', 'row', title), body),
      h('div', 'timing', h('small', {}, `at ${duration(step.offset_ms)}${took}`), h('div', 'track', bar)),
    );
  });
  return h('ol', 'timeline', items);
}

/**
 * @param {string} label
 * @param {string} text
 */
function output(label, text) {
  const block = h('pre', {}, visible(text));
  if (text.length <= UNFOLDED.chars && text.split('\n').length <= UNFOLDED.lines) return [h('small', {}, label), block];
  return h('details', {}, h('summary', 'clip muted', `${label}: ${visible(text.slice(0, 200))}`), block);
}

/** @param {Child} text */
const prose = (text) => text && h('p', 'prose', text);

/**
 * @param {Step} step
 * @returns {[IconName, Child, Child]}
 */
function describe(step) {
  switch (step.kind) {
    case 'message':
      return [
        'chat',
        step.prompt ? `Prompt of the ${kindName(step.from)}` : `Message from ${step.from}`,
        prose(step.text),
      ];
    case 'memory':
      return [
        'memory',
        'Recalled from memory',
        step.memories.map(({ source, snippet }) => prose([code(source), ' ', h('span', 'muted', snippet ?? 'pinned')])),
      ];
    case 'model': {
      const failure = step.status === 0 ? 'It was not reached.' : step.status >= 400 && `It answered ${step.status}.`;
      const tokens = `${number(step.input_tokens)} tokens in (${number(step.cached_tokens)} cached), ${number(step.output_tokens)} out`;
      const used = [tokens, step.cost !== undefined && ` · ${dollars(step.cost)}`];
      return ['model', ['Model', code(step.model), failure && badge('failed')], h('p', 'muted', failure || used)];
    }
    case 'tool':
      return [
        'servers',
        ['Tool', code(step.tool), badge(step.state, CALL_STATES.get(step.state))],
        [
          step.args !== '{}' && output('Arguments', step.args),
          step.result && output('Returned', step.result),
          prose(step.detail),
          step.started && prose(['It goes on in the background, as ', taskLink(step.started)]),
        ],
      ];
    case 'question':
      return [
        'approvals',
        [`${step.tool ? 'Approval' : 'Question'} #${step.id}`, step.tool && code(step.tool)],
        [
          prose(step.text),
          prose(
            step.outcome === 'open'
              ? link('approvals', 'It waits for an answer')
              : outcomeOf({ ...step, state: step.outcome }),
          ),
          step.asked_in && prose(['Asked in ', taskLink(step.asked_in)]),
        ],
      ];
    case 'reply':
      return ['reply', [`Reply in ${chatName(step.chat)}`, badge(step.state)], [prose(step.text), prose(step.error)]];
  }
}
