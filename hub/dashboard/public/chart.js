// Columns by day, stacked by group.
/** @import { Day } from './types.js' */
import { h } from './dom.js';
import { compact, cost, dollars, number } from './format.js';
import { groupName } from './names.js';
import { card, code, empty, table } from './parts.js';

/** The groups past these share the last colour. */
const OWN_COLOURS = 5;

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @param {string} day */
const dayName = (day) => new Date(day).toLocaleDateString('en', { month: 'short', day: 'numeric', timeZone: 'UTC' });

/** @param {Day[]} days */
export function activityCharts(days) {
  const rows = days.flatMap(({ day, groups }) => groups.map((row) => ({ day, ...row })));
  const title = `The last ${days.length} days`;
  if (rows.length === 0)
    return card(
      title,
      empty('No activity yet', 'Tokens and tool calls appear here. Try ', code('hubbub ask hello'), '.'),
    );
  const groups = [...Map.groupBy(rows, ({ group }) => group)]
    .toSorted(([, a], [, b]) => sum(b.map(({ tokens }) => tokens)) - sum(a.map(({ tokens }) => tokens)))
    .map(([group]) => group);
  const legend = groups
    .slice(0, OWN_COLOURS + 1)
    .map((group, index) =>
      h(
        'li',
        {},
        h('i', `series-${index}`),
        index === OWN_COLOURS && groups.length > index + 1 ? 'others' : groupName(group),
      ),
    );
  const figures = table(rows.toReversed(), ({ day, group }) => day + group, {
    Day: ({ day }) => dayName(day),
    Group: ({ group }) => groupName(group),
    Cost: cost,
    Tokens: ({ tokens }) => number(tokens),
    'Tool calls': (row) => number(row.tool_calls),
  });
  return card(
    [title, h('ul', 'legend', legend)],
    h(
      'div',
      'charts',
      rows.some((row) => row.cost > 0) && chart('Cost', 'cost', days, groups),
      chart('Tokens', 'tokens', days, groups),
      chart('Tool calls', 'tool_calls', days, groups),
    ),
    h('details', 'figures', h('summary', {}, 'Show as a table'), figures),
  );
}

/**
 * @param {string} title
 * @param {'cost' | 'tokens' | 'tool_calls'} measure
 * @param {Day[]} days
 * @param {string[]} groups
 */
function chart(title, measure, days, groups) {
  const totals = days.map((day) => sum(day.groups.map((row) => row[measure])));
  const money = measure === 'cost';
  const [exact, brief, unit] = money ? [dollars, dollars, 0.01] : [number, compact, 1];
  const most = Math.max(...totals, 2 * unit);
  const step = 2 * Math.max(unit, 10 ** Math.floor(Math.log10(most / 2)));
  const top = Math.ceil(most / step) * step;
  const columns = days.map(({ day, groups: rows }) => {
    const ranked = rows.toSorted((a, b) => groups.indexOf(a.group) - groups.indexOf(b.group));
    const bars = ranked.map((row) =>
      h('i', {
        class: `series-${Math.min(groups.indexOf(row.group), OWN_COLOURS)}`,
        style: { height: `${(100 * row[measure]) / top}%` },
      }),
    );
    const tip = [dayName(day), ...ranked.map((row) => `${groupName(row.group)}: ${exact(row[measure])}`)].join('\n');
    return h('div', { class: 'column', title: tip }, bars);
  });
  const ends = [days[0], days.at(-1)].map((each) => h('span', {}, each && dayName(each.day)));
  return h(
    'figure',
    'chart',
    h('figcaption', {}, title, ' ', h('span', 'muted', `${exact(sum(totals))} in all`)),
    h(
      'div',
      { class: 'scale', 'aria-hidden': 'true' },
      [top, top / 2, 0].map((mark) => h('span', {}, brief(mark))),
    ),
    h(
      'div',
      { class: 'plot', role: 'img', 'aria-label': `${title} by day. The table below has the figures.` },
      columns,
    ),
    h('div', 'days', ends),
  );
}
