// Unsaved notes and other long texts, which outlive a visit to another view. They are never stored in the browser.
import { useState } from 'preact/hooks';
import { button, field } from '../controls.js';
import { diff } from '../diff.js';
import { h } from '../dom.js';

/** @typedef {{ text: string, base?: { content: string, version?: string } }} Draft `base` is what it began from. */

/** @type {Map<string, Draft>} */
const drafts = new Map();

addEventListener('beforeunload', (event) => {
  if (drafts.values().some(({ text, base }) => text !== (base?.content ?? ''))) event.preventDefault();
});

/**
 * @param {string} key
 * @returns {[Draft | undefined, (draft?: Draft) => void]}
 */
export function useDraft(key) {
  const [, redraw] = useState({});
  /** @param {Draft} [draft] */
  const keep = (draft) => {
    if (draft) drafts.set(key, draft);
    else drafts.delete(key);
    redraw({});
  };
  return [drafts.get(key), keep];
}

/** @typedef {{ name: string, rows?: number, class?: string, placeholder?: string }} TextAttributes */

/** @param {{ draftKey: string, label: string, saved: string, attributes: TextAttributes }} props */
function DraftField({ draftKey, label, saved, attributes }) {
  const [draft, keep] = useDraft(draftKey);
  const [restored] = useState(draft !== undefined);
  const base = draft?.base ?? { content: saved };
  const area = h('textarea', {
    ...attributes,
    required: true,
    value: draft?.text ?? saved,
    onInput: ({ currentTarget: { value: text } }) => keep(text === saved ? undefined : { text, base }),
  });
  const discard = button('Discard', () => keep(), { style: 'quiet', confirm: 'Throw away what you have typed?' });
  return [
    field(label, area, restored && draft && ['You typed this earlier, and it is not saved. ', discard]),
    base.content !== saved &&
      h(
        'div',
        { class: 'stack caution', role: 'alert' },
        h('strong', {}, 'Your text lacks these changes, which were saved since.'),
        diff(base.content, saved),
      ),
  ];
}

/**
 * A form's main text. Once that is saved, the form calls `dropDraft`.
 * @param {string} draftKey
 * @param {string} label
 * @param {TextAttributes} attributes
 */
export const draftField = (draftKey, label, attributes, saved = '') =>
  h(DraftField, { draftKey, label, saved, attributes });

/** @param {string} key */
export const dropDraft = (key) => drafts.delete(key);
