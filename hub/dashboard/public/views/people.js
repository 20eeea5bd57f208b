/** @import { Results } from '../types.js' */
import { call, dataOf } from '../api.js';
import { action, field, form, select } from '../controls.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { groupName } from '../names.js';
import { badge, card, code, page, table } from '../parts.js';

export function people() {
  const lists = region(() => dataOf('groups_list'), draw);
  return page(
    'People and groups',
    'Each group has an agent, a workspace and a memory of its own.',
    lists,
    invitation(),
  );
}

/** @param {Results['groups_list']} found */
function draw(found) {
  const everyone = table(found.people, ({ id }) => id, {
    Name: ({ name }) => name,
    Tier: ({ tier }) => badge(tier),
    Group: ({ group }) => groupName(group),
    Accounts: ({ name, accounts }) => accounts.map((account) => accountRow(name, account)),
    Actions: ({ id, name, tier }) => {
      const other = tier === 'guest' ? 'member' : 'guest';
      const options = { confirm: `Make ${name} a ${other}?` };
      const warning = {
        confirm: `Whoever uses this code becomes ${name}, with all their rights, notes and conversations.`,
      };
      return h(
        'div',
        'row',
        tier !== 'owner' && action(`Make ${other}`, 'groups_set_tier', { person: id, tier: other }, options),
        action('Add an account', 'groups_invite', { account_of: id }, warning),
      );
    },
  });
  const groups = table(found.groups, ({ id }) => id, {
    Group: (group) => [groupName(group.id), ' ', group.is_admin && badge('admin')],
    Kind: ({ person, chat }) => (person ? 'personal' : ['room ', chat && code(chat)]),
    Model: ({ model }) => model ?? h('span', 'muted', 'default'),
    Tools: ({ tools }) => (tools ? h('div', 'row', tools.map(code)) : h('span', 'muted', 'all')),
    'Always approved': ({ id, always_approved: tools }) =>
      tools.length > 0
        ? tools.map((tool) =>
            h('p', 'row', code(tool), action('Ask again', 'groups_withdraw_always', { tool, group: id })),
          )
        : h('span', 'muted', 'nothing'),
  });
  return [card('People', everyone), card('Groups', groups)];
}

/**
 * @param {string} name
 * @param {string} account
 */
function accountRow(name, account) {
  const options = { confirm: `Unpair ${account} from ${name}?` };
  return h(
    'p',
    'row',
    code(account),
    !account.startsWith('local:') && action('Unpair', 'groups_unpair', { account }, options),
  );
}

function invitation() {
  /** @param {import('../controls.js').Values} values */
  const submit = async ({ text }) => (await call('groups_invite', { name: text('name'), tier: text('tier') })).text;
  const invite = form(
    { label: 'Make a pairing code', layout: 'fields', submit },
    field('Name', h('input', { name: 'name', required: true, autocomplete: 'off' })),
    field(
      'Tier',
      select('tier', [
        ['member', 'member'],
        ['guest', 'guest'],
      ]),
    ),
  );
  return card('Invite someone', h('div', 'padded', invite));
}
