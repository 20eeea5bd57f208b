/** @import { AuditCall } from '../form-types.js' */
/** @import { Place } from '../types.js' */
import { dataOf } from '../api.js';
import { field, form, select } from '../controls.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { goTo, linkButton, PLAIN } from '../editing.js';
import { ago, duration, visible } from '../format.js';
import { allCallers, allGroups, callerName, groupName } from '../names.js';
import { badge, card, code, empty, link, page, pager, table, taskLink } from '../parts.js';

/** @type {Record<string, string>} */
const OUTCOMES = {
  ok: 'ok',
  error: 'error',
  refused: 'refused',
  parked: 'asked first',
  started: 'not known',
  replayed: 'not repeated',
};
const FILTERS = ['text', 'caller', 'group', 'tool', 'state', 'from', 'to'];

/** @param {Place} place */
export function audit({ query }) {
  const list = region(
    () => dataOf('admin_audit', Object.fromEntries(query)),
    ({ calls, next, timezone }) => {
      const nothing = next
        ? empty('No match in this stretch of the log', 'Follow “Older” to look further back.')
        : empty('No calls', query.size > 0 ? 'Loosen the filter.' : 'They appear here as soon as anyone uses a tool.');
      const zone = h(
        'small',
        {},
        `Days and times are in ${timezone}. What others do in their personal groups is not shown or searched.`,
      );
      return [card('', callTable(calls, nothing)), pager('audit', query, next), zone];
    },
  );
  const lead = 'Tool calls by agents, clients and you, newest first.';
  return page('Audit log', lead, h('div', 'audit-filter', filter(query)), list);
}

/** @param {URLSearchParams} query */
function filter(query) {
  const given = (/** @type {string} */ name) => ({ ...PLAIN, name, defaultValue: query.get(name) ?? '' });
  /**
   * What the address names is a choice too, such as a server or a deleted group.
   * @param {string} name
   * @param {[string, string][]} choices
   * @param {(value: string) => string} labelOf
   */
  const among = (name, choices, labelOf) => {
    const value = query.get(name);
    const all = new Map([['', 'any'], ...choices]);
    if (value && !all.has(value)) all.set(value, labelOf(value));
    return select(name, [...all], value);
  };
  /** @param {import('../controls.js').Values} values */
  const submit = ({ text }) => goTo('audit', Object.fromEntries(FILTERS.map((name) => [name, text(name).trim()])));
  return form(
    {
      label: 'Filter',
      layout: 'fields',
      role: 'search',
      submit,
      beside: query.size > 0 && linkButton('audit', 'Clear'),
    },
    field(
      'Words',
      h('input', { ...given('text'), type: 'search', placeholder: 'in the tool, its arguments or its error' }),
    ),
    field('Caller', among('caller', allCallers(), callerName)),
    field('Group', among('group', allGroups(), groupName)),
    field('Tool', h('input', { ...given('tool'), placeholder: 'any' })),
    field('Outcome', among('state', Object.entries(OUTCOMES), String)),
    field('First day', h('input', { ...given('from'), type: 'date' })),
    field('Last day', h('input', { ...given('to'), type: 'date' })),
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
      Call: ({ tool, args, detail }) =>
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
        ),
      Outcome: ({ state }) => badge(OUTCOMES[state] ?? state),
      By: ({ by, via, task }) => [
        link('audit', callerName(by), { caller: by }),
        via !== 'client' && h('small', {}, via, task && [' in ', taskLink(task)]),
      ],
      Group: ({ group }) => groupName(group),
      Took: (call) => duration(call.duration_ms),
      When: ({ at }) => [ago(at), h('small', {}, h('time', { dateTime: at }, at.slice(0, 19).replace('T', ' ')))],
    },
    nothing,
  );
}
