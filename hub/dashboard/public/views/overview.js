/** @import { Day, Results } from '../types.js' */
import { dataOf } from '../api.js';
import { activityCharts, sum } from '../chart.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { compact } from '../format.js';
import { badge, card, code, link, page } from '../parts.js';
import { turnTable } from './turns.js';

export function overview() {
  const load = async () => {
    const [{ version, model, channels, agents, servers, queue }, { days }, { turns }] = await Promise.all([
      dataOf('status_overview'),
      dataOf('admin_activity'),
      dataOf('admin_turns', { limit: 5 }),
    ]);
    return { status: { version, model, channels, agents, servers, queue }, days, turns };
  };
  const body = region(load, ({ status, days, turns }) => [
    !status.model && h('p', 'failure', 'No model is set, so nobody gets an answer. Run ', code('hubbub setup'), '.'),
    tiles(status.queue, days.at(-1)),
    activityCharts(days),
    h('div', 'split', card(['Latest turns', link('turns', 'All turns')], turnTable(turns, true)), health(status)),
  ]);
  return page('Overview', 'How the hub is doing, and what waits for you.', body);
}

/**
 * @param {Results['status_overview']['queue']} queue
 * @param {Day | undefined} today
 */
function tiles(queue, today) {
  const failed = queue.set_aside + queue.failed_sends;
  const rows = today?.groups ?? [];
  const [tokens, calls] = [sum(rows.map((row) => row.tokens)), sum(rows.map((row) => row.tool_calls))];
  const all = [
    ['queue', 'Running', queue.running, `${queue.waiting} waiting`, ''],
    ['approvals', 'To answer', queue.open_questions, 'approvals and questions', queue.open_questions > 0 ? 'warn' : ''],
    [
      'queue',
      'Failed',
      failed,
      `${queue.set_aside} set aside, ${queue.failed_sends} not sent`,
      failed > 0 ? 'bad' : '',
    ],
    ['turns', 'Tokens today', compact(tokens), `${compact(calls)} tool call${calls === 1 ? '' : 's'}`, ''],
  ];
  const tile = (/** @type {(string | number)[]} */ [path, label, figure, note, tone]) =>
    h(
      'a',
      { class: `card tile ${tone}`, href: `#/${path}` },
      h('span', {}, label),
      h('strong', {}, figure),
      h('small', {}, note),
    );
  return h('div', 'tiles', all.map(tile));
}

/** @param {Results['status_overview']} status */
function health({ version, model, channels, agents, servers }) {
  const lines = Object.entries({ channel: channels, agent: agents, server: servers }).flatMap(([kind, list]) =>
    list.map(({ name, state, detail }) =>
      h('li', {}, h('div', {}, name, ' ', h('span', 'muted', kind), detail && h('small', {}, detail)), badge(state)),
    ),
  );
  const about = h('li', {}, h('small', {}, [`Hubbub ${version}`, model].filter(Boolean).join(' · ')));
  return card('Health', h('ul', 'list', lines, about));
}
