// The owner's conversation in main, across all their channels.
/** @import { Child, Results } from '../types.js' */
import { useState, useEffect } from 'preact/hooks';
import { dataOf } from '../api.js';
import { action } from '../controls.js';
import { refresh, region } from '../data.js';
import { h } from '../dom.js';
import { messageOf } from '../errors.js';
import { ago } from '../format.js';
import { notify } from '../notices.js';
import { code, empty, list, page } from '../parts.js';
import { approvalCard } from './approvals.js';

const SHOWN_MESSAGES = 100;

/** @typedef {Results['messaging_history']['messages'][number]} Message */

/** @typedef {(text: string) => Promise<boolean>} Say Resolves with whether the hub took the message. */

export function chat() {
  const [told, setTold] = useState(/** @type {string[]} */ ([]));
  const [progress, setProgress] = useState(/** @type {Record<string, string> | undefined} */ (undefined));
  const tell = (/** @type {{ text: string }[]} */ messages) =>
    setTold((before) => [...before, ...messages.map(({ text }) => text)]);
  const transcript = region(
    () => Promise.all([dataOf('messaging_history', { limit: SHOWN_MESSAGES }), dataOf('admin_approvals')]),
    ([{ messages }, { approvals }]) => {
      const notes = told.filter((text) => !messages.some((message) => message.text === text));
      if (messages.length + notes.length === 0)
        return empty('Say hello', 'Ask anything, or type ', code('/help'), ' for the commands.');
      const open = approvals.filter(({ group, tool }) => group === 'main' && tool);
      return [
        messages.map(messageBubble),
        notes.map((text) => bubble('hub', text, 'Hubbub')),
        list(open, ({ id }) => id, approvalCard),
      ];
    },
  );

  /** @type {Say} */
  const say = async (text) => {
    setProgress({});
    const onProgress = (/** @type {string} */ message) =>
      setProgress((before) => ({ ...before, ...JSON.parse(message) }));
    try {
      tell((await dataOf('admin_say', { text }, { onProgress })).messages);
      await refresh();
      return true;
    } catch (error) {
      notify(messageOf(error), 'bad');
      return false;
    } finally {
      setProgress(undefined);
    }
  };

  useEffect(() => {
    const leaving = new AbortController();
    const listen = async (/** @type {AbortSignal} */ signal) => {
      while (!signal.aborted) {
        // A tab that nobody sees leaves reminders for a terminal.
        const heard = document.hidden
          ? undefined
          : await dataOf('admin_listen', {}, { signal: whileVisible(signal) }).catch(() => {});
        if (heard) tell(heard.messages);
        else await new Promise((resolve) => setTimeout(resolve, 2000));
      }
    };
    void listen(leaving.signal);
    return () => leaving.abort();
  }, []);

  const draft =
    progress &&
    h(
      'div',
      'bubble agent draft',
      h('p', 'prose', Object.values(progress).join('\n\n') || 'Working…'),
      action('Stop', 'admin_stop', {}),
    );
  const log = h(
    'div',
    { class: 'log', role: 'log', 'aria-label': 'Conversation', tabIndex: 0 },
    h('div', 'stack', transcript, draft),
  );
  return page(
    'Chat',
    'The same conversation as in your terminal and on your phone.',
    h('div', 'card chat', log, h(Composer, { say })),
  );
}

/** @param {AbortSignal} signal */
function whileVisible(signal) {
  const hidden = new AbortController();
  document.addEventListener('visibilitychange', () => hidden.abort(), { once: true, signal });
  return AbortSignal.any([signal, hidden.signal]);
}

/** @param {{ say: Say }} props */
function Composer({ say }) {
  const [text, setText] = useState('');
  /** @param {Event} event */
  const onSubmit = (event) => {
    event.preventDefault();
    if (!text.trim()) return;
    setText('');
    void say(text).then((taken) => taken || setText((now) => now || text));
  };
  const input = h('textarea', {
    rows: 1,
    'aria-label': 'Message',
    placeholder: 'Write a message',
    value: text,
    onInput: (event) => setText(event.currentTarget.value),
    onKeyDown: (event) => event.key === 'Enter' && !event.shiftKey && !event.isComposing && onSubmit(event),
  });
  return h('form', { onSubmit }, input, h('button', 'primary', 'Send'));
}

/** @param {Message} message */
function messageBubble({ role, name, chat: where, at, text }) {
  const from = role === 'person' ? name : role === 'agent' ? 'Agent' : 'Hubbub';
  return bubble(role, text, [from, where.startsWith('local:') ? '' : ` in ${where}`, ' · ', ago(at)]);
}

/**
 * @param {string} role
 * @param {string} text
 * @param {Child} caption
 */
function bubble(role, text, caption) {
  return h('div', `bubble ${role}`, h('p', { class: 'prose', dir: 'auto' }, text), h('small', {}, caption));
}
