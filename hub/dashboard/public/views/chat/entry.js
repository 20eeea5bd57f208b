/** @import { ChatEntry } from '../../../chat.ts' */
import { h } from '../../dom.js';
import { ago } from '../../format.js';
import { markdown } from '../../markdown.js';
import { chatName } from '../../names.js';
import { link } from '../../parts.js';
import { questionCard } from '../question.js';
import { Attachment } from './attachment.js';

const SPEAKERS = { person: 'You', agent: 'Agent', hub: 'Hubbub' };
/** What became of a person's message, where no reply says it. */
const FATES = new Map([
  ['waiting', 'not read yet'],
  ['stopped', 'stopped'],
]);

/** @param {ChatEntry} entry */
export function entryItem({ key, at_ms: atMs, chat, role, text, note, files, task, state = '', question }) {
  if (question) return h('div', { key, class: 'asked' }, questionCard(question));
  const when = ago(new Date(atMs).toISOString());
  const caption = [
    SPEAKERS[role],
    !chat.startsWith('local:') && ` in ${chatName(chat)}`,
    ' · ',
    task && role !== 'person' ? link(`turns/${task}`, when) : when,
    FATES.has(state) && h('span', 'warn', ` · ${FATES.get(state)}`),
  ];
  return h(
    'div',
    { key, class: `bubble ${role}` },
    text && (role === 'agent' ? markdown(text) : h('p', { class: 'prose', dir: 'auto' }, text)),
    files.map((file) => h(Attachment, { key: file.id, file })),
    note && h('p', role === 'hub' ? 'prose' : 'prose note', note),
    h('small', {}, caption),
  );
}
