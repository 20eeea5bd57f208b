// One person or room, with its group's settings.
/** @import { Values } from '../controls.js' */
/** @import { Group, Person } from '../form-types.js' */
import { useState } from 'preact/hooks';
import { dataOf } from '../api.js';
import { button, checkbox, field, form, select } from '../controls.js';
import { region } from '../data.js';
import { h } from '../dom.js';
import { change, changedFields, goTo, linkButton, modelField, PLAIN, side, wordsOf } from '../editing.js';
import { groupName } from '../names.js';
import { notify } from '../notices.js';
import { badge, card, code, link, list, page } from '../parts.js';
import { pairingMessage, roomFields, roomOf, TIERS } from './newcomers.js';

/** @param {string} id */
export function groupPage(id) {
  const content = region(
    () => dataOf('groups_list'),
    ({ groups, people, harnesses }) => {
      const group = groups.find((each) => each.id === id);
      const person = people.find((each) => each.group === id);
      if (!group) return h('p', 'failure', 'There is no such person or room any more.');
      return [
        person && h(PersonCard, { person }),
        h(Settings, { group, harnesses }),
        id !== 'main' && removal(group, person),
      ];
    },
  );
  const lead = [link('people', 'People and rooms'), ' · ', link('audit', 'its calls', { group: id })];
  return page(id === 'main' ? 'You' : groupName(id), lead, content);
}

/** @param {{ person: Person }} props */
function PersonCard({ person: { id, name, tier, accounts } }) {
  const [pairing, setPairing] = useState('');
  const whom = tier === 'owner' ? 'you' : name;
  const other = tier === 'guest' ? 'member' : 'guest';
  /** @param {string} account */
  const row = (account) =>
    h(
      'p',
      'row',
      code(account),
      change('Unpair', ['groups_unpair', { account }], {
        done: 'The account is unpaired.',
        confirm: `Unpair ${account} from ${whom}?`,
      }),
    );
  const paired = accounts.filter((account) => !account.startsWith('local:'));
  const invite = async () => setPairing((await dataOf('groups_invite', { account_of: id })).code);
  const buttons = [
    button('Add an account', invite, {
      confirm: `Whoever uses this code counts as ${whom}, with all rights, notes and conversations.`,
    }),
    tier !== 'owner' &&
      change(`Make ${other}`, ['groups_set_tier', { person: id, tier: other }], {
        done: `${name} is a ${other}.`,
        confirm: `Make ${name} a ${other}?`,
      }),
  ];
  return card(
    ['Accounts', badge(tier)],
    h(
      'div',
      'stack padded editor',
      list(paired, (account) => account, row, h('p', 'muted', 'No account is paired.')),
      h('div', 'row', buttons),
      pairing && pairingMessage(pairing, 'the new account'),
    ),
  );
}

/**
 * As `groups_update` takes them, where 0 and `default` stand for none.
 * @param {Group} group
 */
const settingsOf = ({ trigger = '', model = '', harness = 'default', tools = ['*'], ...group }) => ({
  daily_budget: 0,
  monthly_budget: 0,
  daily_tokens: 0,
  ...group,
  trigger,
  model,
  harness,
  tools,
});

/** @param {{ group: Group, harnesses: string[] }} props */
function Settings({ group: current, harnesses }) {
  const [group] = useState(current);
  const isRoom = !group.person;
  /** @param {Values} values */
  const submit = async (values) => {
    const { text, checked } = values;
    const tools = wordsOf(text('tools'));
    const changes = changedFields(settingsOf(group), {
      ...(isRoom && { ...roomOf(values), newcomer_tier: text('newcomer_tier'), is_admin: checked('is_admin') }),
      model: text('model').trim(),
      harness: text('harness'),
      tools: tools.length > 0 ? tools : ['*'],
      browser: checked('browser'),
      daily_budget: Number(text('daily_budget')),
      monthly_budget: Number(text('monthly_budget')),
      daily_tokens: Number(text('daily_tokens')),
    });
    const { warning } =
      Object.keys(changes).length > 0 ? await dataOf('groups_update', { group: group.id, ...changes }) : {};
    notify(`The settings are saved. ${warning ?? ''}`.trim(), 'good');
    goTo('people');
  };
  /**
   * @param {string} label
   * @param {'daily_budget' | 'monthly_budget' | 'daily_tokens'} name
   */
  const budget = (label, name) => {
    const step = name === 'daily_tokens' ? 1 : 'any';
    return field(
      label,
      h('input', {
        type: 'number',
        name,
        min: 0,
        step,
        defaultValue: String(group[name] ?? ''),
        placeholder: 'no limit of its own',
      }),
    );
  };
  const fields = form(
    { label: 'Save settings', submit, beside: linkButton('people', 'Back') },
    isRoom && [
      roomFields(group),
      field('People whom the hub does not know count as', select('newcomer_tier', TIERS, group.newcomer_tier)),
      checkbox('is_admin', 'An admin room: you can manage the hub from it', group.is_admin),
    ],
    side(
      modelField(group.model, "the hub's"),
      field(
        'Harness',
        select(
          'harness',
          ['default', ...harnesses].map((each) => [each, each]),
          group.harness,
        ),
      ),
    ),
    field(
      'Tools',
      h('input', { ...PLAIN, name: 'tools', defaultValue: group.tools?.join(', '), placeholder: 'all' }),
      'Names or patterns, such as memory_*, web_*',
    ),
    checkbox('browser', 'Its agent has a browser', group.browser),
    side(
      budget('Dollars a day', 'daily_budget'),
      budget('Dollars a month', 'monthly_budget'),
      budget('Tokens a day', 'daily_tokens'),
    ),
  );
  return card('Settings', h('div', 'padded editor', fields));
}

/**
 * @param {Group} group
 * @param {Person} [person]
 */
function removal({ id }, person) {
  const name = groupName(id);
  const remove = change(person ? 'Remove person' : 'Delete room', ['groups_delete', { group: id }], {
    done: `${name} is ${person ? 'removed' : 'deleted'}.`,
    style: 'danger',
    confirm: `${person ? 'Remove' : 'Delete'} ${name} for good? The agent, schedules and hooks end. The notes stay in the data folder.`,
    leaveFor: 'people',
  });
  return h('div', 'row', remove);
}
