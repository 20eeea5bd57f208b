/** @import { Place, Results } from '../types.js' */
import { dataOf } from '../api.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { change, chips, linkButton } from '../editing.js';
import { ago } from '../format.js';
import { badge, card, code, empty, page, table } from '../parts.js';
import { groupPage } from './group.js';
import { Invitation, registration } from './newcomers.js';

/** @param {Place} place */
export function people({ id, query }) {
  const group = query.get('group');
  if (group) return groupPage(group);
  if (id === 'invite') return h(Invitation, {});
  if (id === 'register') return registration();
  const load = async () => Promise.all([dataOf('groups_list'), dataOf('admin_invitations')]);
  return page(
    'People and rooms',
    'Each person and each room has an agent, a workspace and a memory of its own.',
    h(
      'div',
      'row',
      linkButton('people/invite', 'Invite someone', {}, 'primary'),
      linkButton('people/register', 'Register a room'),
    ),
    region(load, ([found, { invitations }]) => [
      card('People', everyone(found)),
      card('Rooms', rooms(found)),
      invitations.length > 0 && card('Open invitations', invited(invitations)),
    ]),
  );
}

/** @param {Results['groups_list']} found */
function everyone(found) {
  return table(found.people, ({ id }) => id, {
    Name: ({ name, tier }) => (tier === 'owner' ? 'You' : name),
    Tier: ({ tier }) => badge(tier),
    Accounts: ({ accounts }) => chips(accounts.filter((account) => !account.startsWith('local:'))),
    Model: ({ group }) => found.groups.find(({ id }) => id === group)?.model ?? h('span', 'muted', 'default'),
    Actions: ({ group }) => linkButton('people', 'Manage', { group }),
  });
}

/** @param {Results['groups_list']} found */
function rooms({ groups }) {
  return table(
    groups.filter(({ person }) => !person),
    ({ id }) => id,
    {
      Name: ({ name, is_admin: admin }) => [name, ' ', admin && badge('admin')],
      Chat: ({ chat }) => chat && code(chat),
      Answers: ({ always_respond: always, trigger }) =>
        always ? 'every message' : `${trigger ? `“${trigger}”` : 'its name'}, a mention or a reply`,
      Model: ({ model }) => model ?? h('span', 'muted', 'default'),
      Actions: ({ id }) => linkButton('people', 'Manage', { group: id }),
    },
    empty('No rooms', 'Register a group chat, and the agent takes part in it.'),
  );
}

/** @param {Results['admin_invitations']['invitations']} invitations */
function invited(invitations) {
  return table(invitations, ({ id }) => id, {
    Name: ({ name }) => name,
    As: ({ known, tier }) => (known ? 'another account' : `a new ${tier}`),
    Ends: ({ expires }) => ago(expires),
    Actions: ({ id }) =>
      change('Withdraw', ['admin_invitation_withdraw', { id }], { done: 'The code no longer works.', style: 'danger' }),
  });
}
