/** @import { Results } from '../types.js' */
import { dataOf } from '../api.js';
import { activityCharts, sum } from '../chart.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { compact, cost, counted, dollars } from '../format.js';
import { groupName } from '../names.js';
import { badge, card, code, link, page } from '../parts.js';
import { requestTable } from './turns.js';

export function overview() {
  return page('Overview', 'How the hub is doing, and what waits for you.', region(load, draw));
}

async function load() {
  const [status, usage, { days }, { requests }, { approvals }] = await Promise.all([
    dataOf('status_overview'),
    dataOf('status_usage', { days: 1 }),
    dataOf('admin_activity'),
    dataOf('admin_requests', { limit: 5 }),
    dataOf('admin_approvals'),
  ]);
  return { status, usage, days, requests, toAnswer: approvals.filter(({ answerable }) => answerable).length };
}

/** @typedef {Awaited<ReturnType<typeof load>>} Overview */

/** @param {Overview} found */
function draw(found) {
  const { status, usage, days, requests } = found;
  const latest = card(['Latest turns', link('turns', 'All turns')], requestTable(requests, { brief: true }));
  return [
    !status.model && h('p', 'failure', 'No model is set, so nobody gets an answer. Run ', code('hubbub setup'), '.'),
    tiles(found),
    activityCharts(days),
    h('div', 'split', latest, h('div', 'stack', budgets(usage.budgets), health(status))),
  ];
}

/** @param {Overview} found */
function tiles({ status: { queue }, usage, days, toAnswer }) {
  const failed = queue.set_aside + queue.failed_sends;
  const today = days.at(-1)?.groups ?? [];
  const [tokens, calls] = [sum(today.map((row) => row.tokens)), sum(today.map((row) => row.tool_calls))];
  const failures = `${queue.set_aside} set aside, ${queue.failed_sends} not sent`;
  const all = [
    ['queue', 'Running', queue.running, `${queue.waiting} waiting`, ''],
    ['approvals', 'To answer', toAnswer, 'approvals and questions', toAnswer > 0 ? 'warn' : ''],
    ['queue', 'Failed', failed, failures, failed > 0 ? 'bad' : ''],
    ['turns', 'Cost today', cost(usage), `${compact(tokens)} tokens, ${counted(calls, 'tool call')}`, ''],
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

/** @param {Results['status_usage']['budgets']} all */
function budgets(all) {
  const lines = all.map(({ period, group, limit, spent }) =>
    h(
      'li',
      {},
      h('div', {}, group ? groupName(group) : 'The hub', ' ', h('span', 'muted', period)),
      h('span', spent >= limit ? 'bad' : '', `${dollars(spent)} of ${dollars(limit)}`),
    ),
  );
  return all.length > 0 && card('Budgets', h('ul', 'list', lines));
}

/** @param {Results['status_overview']} status */
function health({ version, model, channels, agents, servers }) {
  const lines = Object.entries({ channel: channels, agent: agents, server: servers }).flatMap(([kind, list]) =>
    list.map(({ name, state, detail }) =>
      h(
        'li',
        {},
        h(
          'div',
          {},
          kind === 'agent' ? groupName(name.replace(/^agent /, '')) : name,
          ' ',
          h('span', 'muted', kind),
          detail && h('small', {}, detail),
        ),
        badge(state),
      ),
    ),
  );
  const about = h('li', {}, h('small', {}, [`Hubbub ${version}`, model].filter(Boolean).join(' · ')));
  return card('Health', h('ul', 'list', lines, about));
}
