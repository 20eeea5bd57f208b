/** @import { Server } from '../form-types.js' */
/** @import { Place } from '../types.js' */
import { dataOf } from '../api.js';
import { action } from '../controls.js';
import { region } from '../data.js';
import { diff } from '../diff.js';
import { h } from '../dom.js';
import { change, chips, linkButton, more } from '../editing.js';
import { visible } from '../format.js';
import { badge, card, code, empty, list, page } from '../parts.js';
import { newServer } from './new-server.js';
import { toolCount } from './new-token.js';
import { loginButton, LoginOutcome } from './server-login.js';

const LISTED_TOOLS = 12;
/** @type {Record<string, string>} */
const FIELDS = { inputSchema: 'arguments', outputSchema: 'result', annotations: 'what it says it does' };

/** @param {Place} place */
export function servers({ id, query }) {
  if (id) return newServer(query);
  const nothing = card('', empty('No third-party servers', 'Add one, or ask your agent to find one.'));
  return page(
    'Servers',
    'Third-party MCP servers, how far each is trusted, and what it has changed.',
    h(
      'div',
      'row',
      linkButton('servers/new', 'Add a server', {}, 'primary'),
      action('Reload settings', 'admin_reload', {}),
    ),
    h(LoginOutcome, {}),
    region(
      () => dataOf('admin_servers'),
      (found) => list(found.servers, ({ name }) => name, serverCard, nothing),
    ),
  );
}

/** @param {Server} server */
function serverCard({ name, trust, kind, state, idle, cause, tools, changed, digest }) {
  const held = changed.length > 0 && [
    h('p', 'warn', 'These tools have changed since you last saw them. Nobody can call them until you accept.'),
    changed.map(changeBlock),
  ];
  const buttons = [
    // The key makes it another button once the changes are others.
    held &&
      h(
        'span',
        { key: digest },
        change('Accept changes', ['admin_accept', { name, digest }], {
          done: 'The changes are accepted.',
          style: 'primary',
        }),
      ),
    kind === 'url' && loginButton(name),
    action(
      'Remove',
      'admin_server_remove',
      { name },
      { style: 'danger', confirm: `Remove the server ${name}, with its secrets, login and grants?` },
    ),
  ];
  // The page has buttons for what these commands do.
  const trouble = cause
    ?.replace(/\d+ changed tools? held: see "[^"]+"\. ?/, '')
    .replace(/Run "hubbub server login \S+"/, 'Log in');
  const offered = tools.length > LISTED_TOOLS ? more(toolCount(tools), chips(tools)) : chips(tools);
  return card(
    [name, h('span', 'row', badge(trust), idle && badge('idle'), badge(state))],
    h(
      'div',
      'stack padded',
      trouble && h('p', 'prose', trouble),
      tools.length > 0 ? offered : h('span', 'muted', 'It offers no tools now.'),
      held,
      h('div', 'row', buttons),
    ),
  );
}

/**
 * A pinned definition has its keys sorted, so the new one is shown so too.
 * @param {unknown} value
 */
function textOf(value) {
  if (value === undefined || typeof value === 'string') return value ?? '';
  const sorted = (/** @type {string} */ _, /** @type {unknown} */ inner) =>
    inner && typeof inner === 'object' && !Array.isArray(inner)
      ? Object.fromEntries(Object.entries(inner).toSorted(([a], [b]) => (a < b ? -1 : 1)))
      : inner;
  return JSON.stringify(value, sorted, 2);
}

/** @param {Server['changed'][number]} changed */
function changeBlock({ tool, fields }) {
  return fields.map(({ field, before, after }) =>
    h(
      'div',
      'change',
      h('h3', 'row', code(visible(tool)), FIELDS[field] ?? visible(field)),
      diff(textOf(before), textOf(after)),
    ),
  );
}
