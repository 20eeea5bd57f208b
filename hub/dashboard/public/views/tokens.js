/** @import { Results } from '../types.js' */
import { dataOf } from '../api.js';
import { fill, h, region } from '../dom.js';
import { ago } from '../format.js';
import { action, attempt, card, code, empty, field, page, table } from '../parts.js';

export function tokens() {
  const list = region(() => dataOf('admin_tokens'), draw);
  return page('Access tokens', 'What your other MCP clients and your metrics scraper may use.', list, creation());
}

/** @param {Results['admin_tokens']} found */
function draw(found) {
  const rows = table(
    found.tokens,
    {
      Name: ({ name, ask }) => [name, ask && h('small', {}, 'asks before each change')],
      Tools: ({ tools }) => h('div', 'row', tools.map(code)),
      Group: ({ group }) => group,
      Expires: ({ expires }) => (expires ? ago(expires) : h('span', 'muted', 'never')),
      Actions: ({ name }) =>
        action('Revoke', 'admin_token_revoke', { name }, { style: 'danger', confirm: `Revoke the token ${name}?` }),
    },
    empty('No tokens yet', 'Make one below to let another MCP client use some of the hub’s tools.'),
  );
  return card('', rows);
}

function creation() {
  const name = h('input', { required: true, autocomplete: 'off', placeholder: 'laptop' });
  const tools = h('input', { required: true, placeholder: 'memory_*', autocapitalize: 'off' });
  const group = h('input', { placeholder: 'main', autocapitalize: 'off' });
  const expires = h('input', { placeholder: 'never, or 30d' });
  const ask = h('input', { type: 'checkbox' });
  const outcome = h('div', { class: 'outcome', role: 'status' });
  const submit = attempt(async () => {
    const {
      token,
      tools: given,
      unmatched = [],
    } = await dataOf('admin_token_create', {
      name: name.value.trim(),
      tools: tools.value.split(/[\s,]+/).filter(Boolean),
      group: group.value.trim() || undefined,
      expires: expires.value.trim().replace(/^never$/i, '') || undefined,
      ask: ask.checked,
    });
    fill(outcome, [
      h('p', {}, 'Copy this token now. It is not shown again.'),
      h('pre', 'secret', token),
      given.length > 0 && h('p', {}, `It can use: ${given.join(', ')}`),
      unmatched.length > 0 && h('p', 'warn', `No tool matches ${unmatched.join(', ')} yet.`),
    ]);
    form.reset();
  });
  const form = h(
    'form',
    { class: 'stack', submit },
    h('div', 'fields', field('Name', name), field('Tools', tools), field('Group', group), field('Expires', expires)),
    h('div', 'row', h('button', 'primary', 'Create token'), h('label', 'row', ask, 'Ask me before each change')),
  );
  return card('New token', h('div', 'stack padded', form, outcome));
}
