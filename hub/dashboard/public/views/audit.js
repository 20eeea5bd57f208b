/** @import { AuditCall, Place } from '../types.js' */
import { dataOf } from '../api.js';
import { field, form, select } from '../controls.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { ago, clockTime, duration, visible } from '../format.js';
import { allGroups, callerName, groupName } from '../names.js';
import { addressOf, badge, card, code, empty, page, pager, table, taskLink } from '../parts.js';

const STATES = ['ok', 'error', 'refused', 'parked', 'started', 'replayed'];

/** @param {Place} place */
export function audit({ query }) {
  const list = region(
    () => dataOf('admin_audit', Object.fromEntries(query)),
    ({ calls, next }) => {
      const nothing = next
        ? empty('No match in this stretch of the log', 'Follow “Older” to look further back.')
        : empty('No calls', query.size > 0 ? 'Loosen the filter.' : 'They appear here as soon as anyone uses a tool.');
      return [card('', callTable(calls, nothing)), pager('audit', query, next)];
    },
  );
  return page('Audit log', 'Tool calls by agents, clients and you, newest first.', filter(query), list);
}

/** @param {URLSearchParams} query */
function filter(query) {
  const input = (/** @type {string} */ name) =>
    h('input', { name, defaultValue: query.get(name) ?? '', placeholder: 'any', autocapitalize: 'off' });
  /** @param {import('../controls.js').Values} values */
  const submit = ({ text }) => {
    location.hash = addressOf('audit', {
      tool: text('tool').trim(),
      group: text('group').trim(),
      state: text('state'),
    });
  };
  return form(
    { label: 'Filter', layout: 'fields', role: 'search', submit },
    field('Tool', input('tool')),
    field('Group', select('group', [['', 'any'], ...allGroups()], query.get('group'))),
    field(
      'Outcome',
      select(
        'state',
        ['', ...STATES].map((each) => [each, each || 'any']),
        query.get('state'),
      ),
    ),
  );
}

/**
 * @param {AuditCall[]} calls
 * @param {import('../types.js').Child} nothing
 */
function callTable(calls, nothing) {
  return table(
    calls,
    ({ id }) => id,
    {
      Call: ({ at, tool, args, detail }) =>
        h(
          'details',
          {},
          h(
            'summary',
            'clip',
            code(visible(tool)),
            ' ',
            h('span', 'muted', args === '{}' ? '' : visible(args.slice(0, 120))),
          ),
          h('pre', {}, visible(args)),
          detail && h('p', 'prose', detail),
          h('small', {}, clockTime(at)),
        ),
      Outcome: ({ state }) => badge(state),
      By: ({ by, via, task }) => [
        callerName(by),
        via !== 'client' && h('small', {}, via, task && [' in ', taskLink(task)]),
      ],
      Group: ({ group }) => groupName(group),
      Took: (call) => duration(call.duration_ms),
      When: ({ at }) => ago(at),
    },
    nothing,
  );
}
