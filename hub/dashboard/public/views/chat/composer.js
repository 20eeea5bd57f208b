import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { h } from '../../dom.js';
import { size } from '../../format.js';
import { icon } from '../../icons.js';
import { attach, change, draft, send } from './draft.js';

export function Composer() {
  const picker = useRef(/** @type {HTMLInputElement | null} */ (null));
  const [, redraw] = useState({});
  useLayoutEffect(() => {
    const leaving = new AbortController();
    const { signal } = leaving;
    draft.addEventListener('changed', () => redraw({}), { signal });
    // A file may be dropped anywhere. Left alone, the browser would open it in the page's place.
    addEventListener('dragover', (event) => event.dataTransfer?.types.includes('Files') && event.preventDefault(), {
      signal,
    });
    addEventListener('drop', (event) => take(event, event.dataTransfer), { signal });
    return () => leaving.abort();
  }, []);

  /** @param {Event} event */
  const onSubmit = (event) => {
    event.preventDefault();
    send();
  };
  return h(
    'form',
    { class: 'composer', onSubmit },
    h('p', { class: 'failure', role: 'alert' }, draft.problem),
    draft.files.length > 0 && h('ul', { class: 'row', 'aria-label': 'Attached' }, draft.files.map(attached)),
    h(
      'div',
      'writing',
      h('input', {
        ref: picker,
        type: 'file',
        multiple: true,
        hidden: true,
        onChange: ({ currentTarget: input }) => {
          attach([...(input.files ?? [])]);
          input.value = '';
        },
      }),
      h(
        'button',
        { type: 'button', 'aria-label': 'Attach files', title: 'Attach files', onClick: () => picker.current?.click() },
        icon('attach'),
      ),
      h('textarea', {
        rows: 1,
        dir: 'auto',
        'aria-label': 'Message',
        placeholder: draft.sending > 0 ? 'Sending…' : 'Write a message',
        enterkeyhint: 'send',
        value: draft.text,
        onInput: (event) => change({ text: event.currentTarget.value }),
        onKeyDown: (event) => event.key === 'Enter' && !event.shiftKey && !event.isComposing && onSubmit(event),
        // A spreadsheet's cells come as a picture too, and are meant as text.
        onPaste: (event) => event.clipboardData?.types.includes('text/plain') || take(event, event.clipboardData),
      }),
      h('button', 'primary', 'Send'),
    ),
  );
}

/**
 * @param {Event} event
 * @param {DataTransfer | null} given
 */
function take(event, given) {
  if (!given?.files.length) return;
  event.preventDefault();
  attach([...given.files]);
}

/** @param {File} file */
function attached(file) {
  const onClick = () => change({ files: draft.files.filter((each) => each !== file), problem: '' });
  const remove = h('button', { type: 'button', class: 'quiet', 'aria-label': `Remove ${file.name}`, onClick }, '×');
  return h(
    'li',
    { key: file, class: 'chip' },
    h('span', {}, file.name, ' ', h('span', 'muted', size(file.size))),
    remove,
  );
}
