// The page on which the owner lets an OAuth client in.
/** @import { OfferedGroup, SignInRequest } from './types.js' */
import { render } from 'preact';
import { useState } from 'preact/hooks';
import { csrfToken } from './api.js';
import { button, checkbox, field, form } from './controls.js';
import { h } from './dom.js';
import { messageOf } from './errors.js';
import { Notices } from './notices.js';
import { code } from './parts.js';
import { guardGestures } from './pointer.js';

const POLL_MS = 1000;
/** They only read, but an address can carry off what the other tools have read, and the browser has the group's logins. */
const WEB_SERVERS = ['web', 'browser'];
const app = document.getElementById('app') ?? document.body;
/** @param {import('./types.js').Child[]} content */
const show = (...content) => render([...content, h(Notices, {})], app);

/** @param {object} [answer] */
async function request(answer) {
  const headers = { 'content-type': 'application/json', 'x-csrf-token': csrfToken() };
  const sending = answer && { method: 'POST', body: JSON.stringify(answer) };
  const response = await fetch(`${location.pathname}/request`, { headers, ...sending });
  const body = await response.json().catch(() => undefined);
  if (!response.ok) throw new Error(body?.error?.message ?? `The hub answered with status ${response.status}.`);
  return body;
}

/** @param {object} answer */
async function send(answer) {
  const { next } = await request(answer);
  show(h('p', {}, 'Going back to the app. You can close this page once it has taken over.'));
  location.replace(next);
}

const refuse = () => button('Refuse', () => send({}));

/** @param {SignInRequest['client']} client */
function introduction({ name, publisher, redirect }) {
  const { protocol, hostname, host } = new URL(redirect);
  const site = ['localhost', '127.0.0.1', '[::1]'].includes(hostname) ? 'a program on this computer' : host;
  const receiver = /^https?:$/.test(protocol) ? site : `whichever app opens ${protocol} links`;
  return [
    h('h1', {}, `Let “${name}” use your hub?`),
    h('p', {}, 'Access goes to ', h('strong', {}, receiver), ', at ', code(redirect)),
    h(
      'p',
      'muted',
      publisher ? ['Its name is published by ', h('strong', {}, publisher), '.'] : 'It chose its name itself.',
      ' Go on only if you began this yourself, just now.',
    ),
  ];
}

/** @param {string} shown */
function proof(shown) {
  return [
    h('p', {}, 'To show that you are the owner, send this in your chat with the hub:'),
    h('pre', 'secret', `/connect ${shown}`),
    h(
      'p',
      'muted',
      'Or ',
      h('a', { href: '../../', target: '_blank' }, 'sign in to the dashboard'),
      ' in this browser. This page then goes on by itself.',
    ),
    h('div', 'row', refuse()),
  ];
}

/** @param {OfferedGroup['tools'][number]} tool */
const onlyReads = ({ changes, server }) => !changes && !WEB_SERVERS.includes(server);

/** @param {{ groups: OfferedGroup[] }} props */
function Choices({ groups }) {
  const toolsOf = (/** @type {string} */ id) => groups.find((each) => each.id === id)?.tools ?? [];
  /** @param {string} group */
  const preset = (group, wanted = onlyReads) => ({
    group,
    tools: toolsOf(group)
      .filter(wanted)
      .map(({ name }) => name),
  });
  const [{ group, tools }, choose] = useState(() => preset('main'));
  /** @param {OfferedGroup['tools'][number]} tool */
  const box = ({ name, description, changes }) => {
    const checked = tools.includes(name);
    const onChange = () => choose({ group, tools: checked ? tools.filter((each) => each !== name) : [...tools, name] });
    const input = h('input', { type: 'checkbox', checked, onChange });
    return h(
      'label',
      { key: name, class: 'row', title: description },
      input,
      name,
      changes && h('small', 'warn', 'changes'),
    );
  };
  /** @param {import('./controls.js').Values} values */
  const submit = async (values) => {
    if (tools.length === 0) throw new Error('Tick at least one tool.');
    await send({ allow: { group, tools, ask: values.checked('ask') } });
  };
  return form(
    { label: 'Allow', submit, beside: refuse() },
    field(
      'The group whose memory, schedules and accounts it uses',
      h(
        'select',
        { value: group, onChange: (event) => choose(preset(event.currentTarget.value)) },
        groups.map(({ id }) => h('option', { value: id }, id)),
      ),
    ),
    h(
      'div',
      'row',
      button('Read only', () => choose(preset(group))),
      button('Everything', () => choose(preset(group, () => true))),
      button('Nothing', () => choose(preset(group, () => false))),
    ),
    [...Map.groupBy(toolsOf(group), ({ server }) => server)].map(([server, offered]) =>
      h('fieldset', { key: server }, h('legend', {}, server), offered.map(box)),
    ),
    checkbox('ask', 'Ask me in my chat before each change'),
  );
}

guardGestures();
try {
  /** @type {SignInRequest} */
  let asked = await request();
  if (!asked.groups) show(introduction(asked.client), proof(asked.code));
  while (!asked.groups) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    // A phone cuts a page's network while its owner is in the chat app.
    asked = await request().catch((error) => (error instanceof TypeError ? asked : Promise.reject(error)));
  }
  show(introduction(asked.client), h(Choices, { groups: asked.groups }));
} catch (error) {
  show(h('p', { class: 'failure', role: 'alert' }, messageOf(error)));
}
