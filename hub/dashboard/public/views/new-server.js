// Adding a server, in two steps: the owner sees what will run before they type a secret for it.
/** @import { Values } from '../controls.js' */
/** @import { Child, Results } from '../types.js' */
import { useState } from 'preact/hooks';
import { call, dataOf } from '../api.js';
import { checkbox, field, form, select } from '../controls.js';
import { h } from '../dom.js';
import { choice, goTo, linesOf, linkButton, more, panel, PLAIN, side, wordsOf } from '../editing.js';
import { visible } from '../format.js';
import { notify } from '../notices.js';
import { card, link, page } from '../parts.js';

/** @type {Record<string, [label: string, example: string]>} */
const KINDS = {
  registry: ['Name in the registry', 'io.github.github/github-mcp-server'],
  url: ['URL', 'https://example.org/mcp'],
  command: ['Command', 'npx -y some-server@1.2.3'],
  image: ['Container image', 'mcp/time'],
};
const TRUST = {
  limited: 'Limited: asks until granted',
  untrusted: 'Untrusted: always asks',
  trusted: 'Trusted: rarely asks',
};

/** @param {URLSearchParams} query */
export function newServer(query) {
  const registry = query.get('registry') ?? undefined;
  const search = form(
    {
      label: 'Search',
      layout: 'row',
      role: 'search',
      submit: async ({ text }) => found(await dataOf('servers_find', { query: text('q') })),
    },
    h('input', {
      ...PLAIN,
      type: 'search',
      name: 'q',
      required: true,
      'aria-label': 'Search the registry',
      placeholder: 'github',
    }),
  );
  return page(
    'Add a server',
    'It is offered to main. You see what will run before it is added.',
    !registry && card('Find one in the public registry', h('div', 'padded editor', search)),
    panel(h(NewServer, { registry })),
  );
}

/** @param {Results['servers_find']} result */
function found({ servers }) {
  const items = servers.map(({ name, version, description = '', ways }) =>
    h(
      'div',
      {},
      ways.length > 0
        ? link('servers/new', visible(name), { registry: name })
        : `${visible(name)} cannot be added from here`,
      h('small', {}, visible(`${version} · ${description}`)),
    ),
  );
  return items.length > 0
    ? h('div', 'stack', items)
    : 'No server has that in its name. Try one word, such as the product.';
}

/** @param {string} text */
function variablesOf(text) {
  const pairs = linesOf(text).map((line) => {
    const [, name, value] = /^([^=\s]+)\s*=\s*(.*)$/.exec(line) ?? [];
    if (!name) throw new Error('Write each variable on a line of its own, as NAME=value.');
    return [name, value];
  });
  return Object.fromEntries(pairs);
}

/** @param {{ registry?: string }} props */
function NewServer({ registry }) {
  const [kind, setKind] = useState('registry');
  const [next, setNext] = useState(/** @type {Child} */ (undefined));
  const [label = '', placeholder] = KINDS[kind] ?? [];
  /** @param {Values} values */
  const submit = async ({ text, checked }) => {
    const wish = {
      name: text('name'),
      [kind]: text('what'),
      trust: text('trust'),
      secrets: wordsOf(text('secrets')),
      env: variablesOf(text('env')),
      folders: linesOf(text('folders')),
      network: checked('network') || undefined,
    };
    setNext(confirmation(wish, await dataOf('admin_server_add', { ...wish, dry_run: true })));
  };
  const first = form(
    { label: 'Preview', submit, onInput: () => setNext(undefined), beside: linkButton('servers', 'Back') },
    side(
      field(
        'Short name',
        h('input', { ...PLAIN, name: 'name', required: true, placeholder: 'github' }),
        'Its tools start with it.',
      ),
      field(
        'Kind',
        choice(
          kind,
          Object.entries(KINDS).map(([each, [name]]) => [each, name]),
          setKind,
        ),
      ),
    ),
    field(label, h('input', { ...PLAIN, name: 'what', required: true, placeholder, defaultValue: registry })),
    field(
      'Trust',
      select('trust', Object.entries(TRUST)),
      'A trusted server’s instructions enter your agent’s prompt.',
    ),
    more(
      'Secrets, variables and folders',
      field(
        'Names of its secrets',
        h('input', { ...PLAIN, name: 'secrets', placeholder: kind === 'url' ? 'Authorization' : 'API_KEY' }),
        'You type their values in the next step.',
      ),
      kind !== 'url' && [
        field('Variables, one a line', h('textarea', { ...PLAIN, name: 'env', rows: 2, placeholder: 'NAME=value' })),
        field('Folders that it may read and write, one a line', h('textarea', { ...PLAIN, name: 'folders', rows: 2 })),
      ],
      (kind === 'image' || kind === 'registry') && checkbox('network', 'Give its container a network'),
    ),
  );
  return [first, next];
}

/**
 * @param {Record<string, unknown>} wish
 * @param {Results['admin_server_add']} preview
 */
function confirmation(wish, { lines, notes, secrets, version }) {
  /** @param {Values} values */
  const submit = async ({ text, checked }) => {
    const typed = Object.fromEntries(secrets.map(({ name }) => [name, text(`secret ${name}`)]));
    notify(
      (await call('admin_server_add', { ...wish, version, typed, allow_reading: checked('reading') })).text,
      'good',
    );
    goTo('servers');
  };
  return form(
    { label: 'Add server', submit },
    h('h2', {}, 'This goes into .env'),
    h('pre', {}, visible(lines.join('\n'))),
    h('p', 'prose', notes.join(' ')),
    secrets.map(({ name, description, required }) =>
      field(
        required ? name : `${name} (optional)`,
        h('input', { name: `secret ${name}`, type: 'password', autocomplete: 'off', required }),
        description,
      ),
    ),
    wish.trust === 'limited' && checkbox('reading', 'Do not ask for its read-only tools'),
  );
}
