/** @import { Results } from '../types.js' */
import { call, dataOf } from '../api.js';
import { fill, h, region } from '../dom.js';
import { action, attempt, badge, card, code, field, page, table } from '../parts.js';

export function people() {
  const outcome = h('p', { class: 'outcome', role: 'status' });
  const lists = region(
    () => dataOf('groups_list'),
    (found) => draw(found, outcome),
  );
  return page(
    'People and groups',
    'Each group has an agent, a workspace and a memory of its own.',
    lists,
    invitation(outcome),
  );
}

/**
 * @param {Results['groups_list']} found
 * @param {HTMLElement} outcome Where a pairing code is shown.
 */
function draw(found, outcome) {
  const everyone = table(found.people, {
    Name: ({ name }) => name,
    Tier: ({ tier }) => badge(tier),
    Group: ({ group }) => group,
    Accounts: ({ name, accounts }) => accounts.map((account) => accountRow(name, account)),
    Actions: ({ id, name, tier }) => {
      const other = tier === 'guest' ? 'member' : 'guest';
      const options = { confirm: `Make ${name} a ${other}?` };
      const addAccount = attempt(async () => {
        if (!confirm(`Whoever uses this code becomes ${name}, with all their rights, notes and conversations.`)) return;
        fill(outcome, (await call('groups_invite', { account_of: id })).text);
        outcome.scrollIntoView();
      });
      return h(
        'div',
        'row',
        tier !== 'owner' && action(`Make ${other}`, 'groups_set_tier', { person: id, tier: other }, options),
        h('button', { click: addAccount }, 'Add an account'),
      );
    },
  });
  const groups = table(found.groups, {
    Group: (group) => [group.id, ' ', group.is_admin && badge('admin')],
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

/** @param {HTMLElement} outcome */
function invitation(outcome) {
  const name = h('input', { required: true, autocomplete: 'off' });
  const tier = h(
    'select',
    {},
    ['member', 'guest'].map((each) => h('option', {}, each)),
  );
  const submit = attempt(async () => {
    fill(outcome, (await call('groups_invite', { name: name.value, tier: tier.value })).text);
  });
  const form = h(
    'form',
    { class: 'fields', submit },
    field('Name', name),
    field('Tier', tier),
    h('button', 'primary', 'Make a pairing code'),
  );
  return card('Invite someone', h('div', 'stack padded', form, outcome));
}
