// One request as a story: a timeline for its first turn, and one for each that went on from an answer.
/** @import { Story } from '../../step.ts' */
/** @import { Place } from '../types.js' */
import { dataOf } from '../api.js';
import { action } from '../controls.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { clockTime, cost, duration, number } from '../format.js';
import { callerName, chatName, groupName } from '../names.js';
import { badge, card, link, page } from '../parts.js';
import { timeline } from './timeline.js';
import { kindName, stateBadge } from './turns.js';

/** @param {Place} place */
export function trace({ id }) {
  const story = region(() => dataOf('admin_story', { task: id }), draw);
  return page(`Task ${id}`, link('turns', '← All turns'), story);
}

/** @param {Story} story */
function draw(story) {
  const facts = {
    State: [stateBadge(story.state), ' ', story.outside_data && badge('outside data')],
    Kind: kindName(story.kind),
    Group: groupName(story.group),
    From: `${callerName(story.by)} in ${chatName(story.chat)}`,
    Started: clockTime(story.created),
    Took: duration(story.duration_ms),
    Tokens: number(story.tokens),
    Cost: cost(story),
    Attempts: story.attempts > 1 && story.attempts,
  };
  const shown = Object.entries(facts).flatMap(([name, value]) =>
    value ? h('div', {}, h('dt', {}, name), h('dd', {}, value)) : [],
  );
  const parts = story.parts.map(({ id, steps, result }, index) => {
    // The question that a part goes on from is the last step of the part before it.
    const own = steps.filter((step) => index === 0 || step.kind !== 'question' || !step.asked_in);
    const title = index === 0 ? 'Timeline' : `Continued in Task ${id}`;
    return h(
      'div',
      { key: id },
      card(title, timeline(own), result && h('div', 'result', h('h3', {}, 'Result'), h('p', 'prose', result))),
    );
  });
  return [
    card(
      '',
      h('div', 'summary', h('dl', 'facts', shown), h('div', { key: story.state, class: 'row' }, actions(story))),
    ),
    parts,
  ];
}

/** @param {Story} story */
function actions({ state, parts }) {
  const task = parts.at(-1)?.id;
  return [
    ['failed', 'dismissed'].includes(state) && action('Retry', 'admin_retry', { task }),
    state === 'failed' && action('Dismiss', 'admin_dismiss', { task }),
    ['waiting', 'running'].includes(state) && action('Stop', 'tasks_stop', { id: task }, { style: 'danger' }),
  ];
}
