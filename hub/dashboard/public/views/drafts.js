// Unsaved notes, which outlive a visit to another view. They are never stored in the browser.
import { useState } from 'preact/hooks';

/** @typedef {{ text: string, base?: import('../form-types.js').Note }} Draft `base` is the note that it began from. */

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
