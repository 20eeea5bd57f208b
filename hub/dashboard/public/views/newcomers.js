// Letting in a person or a room.
/** @import { Values } from '../controls.js' */
import { useState } from 'preact/hooks';
import { call, dataOf } from '../api.js';
import { checkbox, field, form, select } from '../controls.js';
import { h } from '../dom.js';
import { copyable, goTo, linkButton, panel, PLAIN, side } from '../editing.js';
import { notify } from '../notices.js';
import { page } from '../parts.js';

/** @type {[string, string][]} */
export const TIERS = [
  ['member', 'Member: notes and tools'],
  ['guest', 'Guest: talk and the web'],
];

/**
 * @param {string} code
 * @param {string} sender
 */
export const pairingMessage = (code, sender) => [
  h('p', {}, `Send the bot this from ${sender}. It works once, within an hour, and is not shown again.`),
  copyable(`/pair ${code}`, 'pairing message'),
];

export function Invitation() {
  const [made, setMade] = useState(/** @type {import('../types.js').Child} */ (undefined));
  /** @param {Values} values */
  const submit = async ({ text }) => {
    const [name, tier, account] = [text('name').trim(), text('tier'), text('account').trim()];
    if (!account)
      return setMade(pairingMessage((await dataOf('groups_invite', { name, tier })).code, `${name}’s account`));
    // For a known person this tool would change the tier.
    const known = (await dataOf('groups_list')).people.find((person) =>
      [person.name, person.id, ...person.accounts].some((each) => each.toLowerCase() === account.toLowerCase()),
    );
    if (known) throw new Error(`That account already belongs to ${known.name}.`);
    notify((await call('groups_set_tier', { person: account, name, tier })).text, 'good');
    goTo('people');
  };
  const fields = form(
    { label: 'Invite', submit, beside: linkButton('people', 'Back') },
    side(
      field('Name', h('input', { name: 'name', required: true, autocomplete: 'off' })),
      field('Tier', select('tier', TIERS)),
    ),
    field(
      'Account, if you know it',
      h('input', { ...PLAIN, name: 'account', placeholder: 'tg:12345 or email:ann@example.org' }),
      'With it they are in at once. Without it you get a pairing code for them.',
    ),
  );
  const content = made ? [made, h('div', 'row', linkButton('people', 'Done'))] : fields;
  return page('Invite someone', 'They get an agent of their own. What they say to it stays theirs.', panel(content));
}

/** @param {Partial<import('../form-types.js').Group>} room */
export const roomFields = ({ name, chat, trigger, always_respond: always }) => [
  side(
    field('Name', h('input', { name: 'name', required: true, autocomplete: 'off', defaultValue: name })),
    field(
      'Chat',
      h('input', { ...PLAIN, name: 'chat', required: true, defaultValue: chat, placeholder: 'tg:-1001234' }),
      'Send /chatid in the room to see it.',
    ),
    field(
      'Word that calls the agent',
      h('input', { ...PLAIN, name: 'trigger', defaultValue: trigger, placeholder: 'its name' }),
    ),
  ),
  checkbox('always_respond', 'Answer every message', always),
];

/** @param {Values} values */
export const roomOf = ({ text, checked }) => ({
  name: text('name').trim(),
  chat: text('chat').trim(),
  trigger: text('trigger').trim(),
  always_respond: checked('always_respond'),
});

export function registration() {
  /** @param {Values} values */
  const submit = async (values) => {
    notify((await call('groups_register', roomOf(values))).text, 'good');
    goTo('people');
  };
  const fields = form({ label: 'Register', submit, beside: linkButton('people', 'Back') }, roomFields({}));
  return page('Register a room', 'Add the bot to the group chat first.', panel(fields));
}
