/** @import { Token } from '../form-types.js' */
/** @import { Place } from '../types.js' */
import { dataOf } from '../api.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { change, chips, copyable, linkButton, more, panel } from '../editing.js';
import { ago } from '../format.js';
import { groupName } from '../names.js';
import { card, empty, page, table } from '../parts.js';
import { NewToken, toolCount } from './new-token.js';

/** @param {Place} place */
export function tokens({ id }) {
  if (id)
    return page(
      'New token',
      'For another MCP client, which uses its tools without asking you.',
      panel(h(NewToken, {})),
    );
  return page(
    'Access tokens',
    'What your other MCP clients and your metrics scraper may use.',
    h('div', 'row', linkButton('tokens/new', 'New token', {}, 'primary')),
    region(
      () => dataOf('admin_tokens'),
      (found) => [
        card('', tokenTable(found.tokens)),
        card('Address for clients', h('div', 'padded editor', copyable(found.url, 'address'))),
      ],
    ),
  );
}

/** @param {Token[]} rows */
function tokenTable(rows) {
  return table(
    rows,
    ({ id }) => id,
    {
      Name: ({ name, ask, client }) => [
        name,
        h('small', {}, [client && 'signed in', ask && 'asks before each change'].filter(Boolean).join(', ')),
      ],
      Tools: ({ tools, usable }) =>
        more(
          toolCount(usable),
          chips(usable),
          tools.some((glob) => glob.includes('*')) && h('small', {}, `From ${tools.join(', ')}`),
        ),
      Group: ({ group }) => groupName(group),
      Expires: ({ expires, expired }) =>
        expires ? h('span', expired ? 'bad' : '', expired && 'expired ', ago(expires)) : h('span', 'muted', 'never'),
      Actions: ({ id, name }) => [
        linkButton('audit', 'Its calls', { caller: `token:${id}` }),
        change('Revoke', ['admin_token_revoke', { name }], {
          done: 'The token no longer works.',
          style: 'danger',
          confirm: `Revoke the token ${name}?`,
        }),
      ],
    },
    empty('No tokens yet', 'Make one to let another MCP client use some of the hub’s tools.'),
  );
}
