// The page on which the owner lets an OAuth client in.
/** @import { OfferedGroup, SignInRequest } from './types.js' */
import { csrfToken } from './api.js';
import { fill, h, messageOf } from './dom.js';
import { code, field } from './parts.js';

const POLL_MS = 1000;
/** They only read, but an address can carry off what the other tools have read, and the browser has the group's logins. */
const WEB_SERVERS = ['web', 'browser'];
const app = document.getElementById('app') ?? h('div');
const failure = h('p', { class: 'failure', role: 'alert' });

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
  try {
    const { next } = await request(answer);
    fill(app, h('p', {}, 'Going back to the app. You can close this page once it has taken over.'));
    location.replace(next);
  } catch (error) {
    fill(failure, messageOf(error));
  }
}

const refuse = () => h('button', { type: 'button', click: () => send({}) }, 'Refuse');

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
    failure,
    h('div', 'row', refuse()),
  ];
}

/** @param {OfferedGroup[]} groups */
function choices(groups) {
  const group = h(
    'select',
    { change: () => list() },
    groups.map(({ id }) => h('option', { selected: id === 'main' }, id)),
  );
  const ask = h('input', { type: 'checkbox' });
  const tools = h('div', 'stack');
  const boxes = () => [...tools.querySelectorAll('input')];
  const list = () => {
    const offered = groups.find(({ id }) => id === group.value)?.tools ?? [];
    const servers = [...new Set(offered.map(({ server }) => server))];
    fill(
      tools,
      servers.map((name) =>
        h('fieldset', {}, h('legend', {}, name), offered.filter(({ server }) => server === name).map(checkbox)),
      ),
    );
  };
  /**
   * @param {string} label
   * @param {(box: HTMLInputElement) => boolean} ticked
   */
  const preset = (label, ticked) =>
    h('button', { type: 'button', click: () => boxes().forEach((box) => (box.checked = ticked(box))) }, label);
  /** @param {Event} event */
  const submit = (event) => {
    event.preventDefault();
    const ticked = boxes().flatMap((box) => (box.checked ? box.value : []));
    if (ticked.length === 0) fill(failure, 'Tick at least one tool.');
    else void send({ allow: { group: group.value, tools: ticked, ask: ask.checked } });
  };
  list();
  return h(
    'form',
    { class: 'stack', submit },
    field('The group whose memory, schedules and accounts it uses', group),
    h(
      'div',
      'row',
      preset('Read only', (box) => box.defaultChecked),
      preset('Everything', () => true),
      preset('Nothing', () => false),
    ),
    tools,
    h('label', 'row', ask, 'Ask me in my chat before each change'),
    failure,
    h('div', 'row', h('button', 'primary', 'Allow'), refuse()),
  );
}

/** @param {OfferedGroup['tools'][number]} tool */
function checkbox({ name, server, description, changes }) {
  const box = h('input', { type: 'checkbox', value: name, checked: !changes && !WEB_SERVERS.includes(server) });
  return h('label', { class: 'row', title: description }, box, name, changes && h('small', 'warn', 'changes'));
}

try {
  /** @type {SignInRequest} */
  let asked = await request();
  if (!asked.groups) fill(app, [introduction(asked.client), proof(asked.code)]);
  while (!asked.groups) {
    await new Promise((resolve) => setTimeout(resolve, POLL_MS));
    // A phone cuts a page's network while its owner is in the chat app.
    asked = await request().catch((error) => (error instanceof TypeError ? asked : Promise.reject(error)));
  }
  fill(app, [introduction(asked.client), choices(asked.groups)]);
} catch (error) {
  fill(app, h('p', { class: 'failure', role: 'alert' }, messageOf(error)));
}
