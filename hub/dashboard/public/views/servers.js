/** @import { Server } from '../types.js' */
import { dataOf } from '../api.js';
import { action } from '../controls.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { json } from '../format.js';
import { badge, card, code, empty, list, page } from '../parts.js';
import { NewServer } from './new-server.js';

export function servers() {
  const advice = 'Add one below, or ask your agent to find one.';
  const known = region(
    () => dataOf('admin_servers'),
    (found) => list(found.servers, ({ name }) => name, serverCard, card('', empty('No third-party servers', advice))),
  );
  const reload = h('div', 'row', action('Reload settings', 'admin_reload', {}));
  return page(
    'Servers',
    'Third-party MCP servers, how far each is trusted, and what it has changed.',
    known,
    h(NewServer, {}),
    reload,
  );
}

/** @param {Server} server */
function serverCard({ name, trust, state, idle, cause, tools, changed, digest }) {
  const held = changed.length > 0 && [
    h('p', 'warn', 'These tools have changed since you last saw them. Nobody can call them until you accept.'),
    changed.map(changeBlock),
    h('div', 'row', action('Accept changes', 'admin_accept', { name, digest }, { style: 'primary' })),
  ];
  return card(
    [name, h('span', 'row', badge(trust), idle && badge('idle'), badge(state))],
    h(
      'div',
      'stack padded',
      cause && h('p', 'prose', cause),
      h('div', 'row', tools.length > 0 ? tools.map(code) : h('span', 'muted', 'It offers no tools now.')),
      held,
      h(
        'div',
        'row',
        action(
          'Remove',
          'admin_server_remove',
          { name },
          { style: 'danger', confirm: `Remove the server ${name}, with its secrets, login and grants?` },
        ),
      ),
    ),
  );
}

/** @param {Server['changed'][number]} change */
function changeBlock({ tool, fields }) {
  return fields.map(({ field, before, after }) =>
    h(
      'div',
      'change',
      h('h3', 'row', code(tool), field),
      before !== undefined && h('pre', 'bad', `Before: ${json(before)}`),
      after !== undefined && h('pre', 'good', `Now: ${json(after)}`),
    ),
  );
}
