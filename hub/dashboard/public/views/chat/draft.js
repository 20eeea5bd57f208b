// The message that is being written. It outlives its view, and its text a reload too.
import { hub, say } from '../../api.js';
import { refresh } from '../../data.js';
import { messageOf } from '../../errors.js';
import { size } from '../../format.js';

const KEY = 'hubbub-draft';
/** The hub's own limits, known here so that nothing is read or sent in vain. */
const MOST = { files: 10, bytes: 20 * 2 ** 20, chars: 1_000_000 };

export const draft = Object.assign(new EventTarget(), {
  text: sessionStorage.getItem(KEY) ?? '',
  files: /** @type {File[]} */ ([]),
  /** How many messages are on their way. */
  sending: 0,
  problem: '',
});

/** @param {Partial<Pick<typeof draft, 'text' | 'files' | 'sending' | 'problem'>>} changes */
export function change(changes) {
  Object.assign(draft, changes);
  if (draft.text.length <= MOST.chars) sessionStorage.setItem(KEY, draft.text);
  draft.dispatchEvent(new Event('changed'));
}

hub.addEventListener('signed-out', () => change({ text: '', files: [], problem: '' }));

/** @param {File[]} added */
export function attach(added) {
  const files = [...draft.files, ...added];
  const bytes = files.reduce((total, file) => total + file.size, 0);
  const what = `${added.map(({ name }) => name).join(', ')} cannot be attached`;
  if (files.length > MOST.files) change({ problem: `${what}: a message takes ${MOST.files} files.` });
  else if (bytes > MOST.bytes)
    change({ problem: `${what}: a message takes ${size(MOST.bytes)} of files, and this would be ${size(bytes)}.` });
  else change({ files, problem: '' });
}

/**
 * @param {File} file
 * @returns {Promise<{ name: string, mime: string, base64: string }>}
 */
function encoded(file) {
  const { name, type: mime } = file;
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () =>
      resolve({ name, mime, base64: typeof reader.result === 'string' ? (reader.result.split(',')[1] ?? '') : '' });
    reader.onerror = () => reject(new Error(`${name} cannot be read. Is it a folder, or has it been moved?`));
    reader.readAsDataURL(new Blob([file]));
  });
}

let queue = Promise.resolve();

/** Messages leave one at a time, in order. One that the hub did not take comes back into the draft. */
export function send() {
  const { text, files } = draft;
  if (!text.trim() && files.length === 0) return;
  change({ text: '', files: [], problem: '', sending: draft.sending + 1 });
  queue = queue.then(async () => {
    try {
      await say({ text, files: await Promise.all(files.map(encoded)) });
    } catch (error) {
      const problem = `Your message was not sent. ${messageOf(error)}`;
      change({ text: [text, draft.text].filter(Boolean).join('\n'), files: [...files, ...draft.files], problem });
    }
    change({ sending: draft.sending - 1 });
    void refresh();
  });
}
