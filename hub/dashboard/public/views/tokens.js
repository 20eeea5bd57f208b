/** @import { Results } from '../types.js' */
import { dataOf } from '../api.js';
import { action, checkbox, field, form } from '../controls.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { ago } from '../format.js';
import { groupName } from '../names.js';
import { card, code, empty, page, table } from '../parts.js';

export function tokens() {
  const list = region(() => dataOf('admin_tokens'), draw);
  return page('Access tokens', 'What your other MCP clients and your metrics scraper may use.', list, creation());
}

/** @param {Results['admin_tokens']} found */
function draw(found) {
  const rows = table(
    found.tokens,
    ({ name }) => name,
    {
      Name: ({ name, ask }) => [name, ask && h('small', {}, 'asks before each change')],
      Tools: ({ tools }) => h('div', 'row', tools.map(code)),
      Group: ({ group }) => groupName(group),
      Expires: ({ expires }) => (expires ? ago(expires) : h('span', 'muted', 'never')),
      Actions: ({ name }) =>
        action('Revoke', 'admin_token_revoke', { name }, { style: 'danger', confirm: `Revoke the token ${name}?` }),
    },
    empty('No tokens yet', 'Make one below to let another MCP client use some of the hub’s tools.'),
  );
  return card('', rows);
}

function creation() {
  /** @param {import('../controls.js').Values} values */
  const submit = async ({ text, checked }) => {
    const {
      token,
      tools,
      unmatched = [],
    } = await dataOf('admin_token_create', {
      name: text('name').trim(),
      tools: text('tools')
        .split(/[\s,]+/)
        .filter(Boolean),
      group: text('group').trim() || undefined,
      expires:
        text('expires')
          .trim()
          .replace(/^never$/i, '') || undefined,
      ask: checked('ask'),
    });
    return [
      h('p', {}, 'Copy this token now. It is not shown again.'),
      h('pre', 'secret', token),
      tools.length > 0 && h('p', {}, `It can use: ${tools.join(', ')}`),
      unmatched.length > 0 && h('p', 'warn', `No tool matches ${unmatched.join(', ')} yet.`),
    ];
  };
  const fields = h(
    'div',
    'fields',
    field('Name', h('input', { name: 'name', required: true, autocomplete: 'off', placeholder: 'laptop' })),
    field('Tools', h('input', { name: 'tools', required: true, placeholder: 'memory_*', autocapitalize: 'off' })),
    field('Group', h('input', { name: 'group', placeholder: 'main', autocapitalize: 'off' })),
    field('Expires', h('input', { name: 'expires', placeholder: 'never, or 30d' })),
  );
  const beside = checkbox('ask', 'Ask me before each change');
  return card('New token', h('div', 'padded', form({ label: 'Create token', submit, reset: true, beside }, fields)));
}
