// The page's only way to the hub.
/** @import { Results } from './types.js' */
import { forPerson } from './errors.js';

/** Local storage is this origin's alone, unlike the cookie. */
const CSRF_KEY = 'hubbub-csrf';
const ENDED = 'Your session had ended. Try again.';

/** Emits `signed-in` and `signed-out` for what the owner does in any tab, and `expired` when the hub ends the session. */
export const hub = new EventTarget();
/** @type {string | undefined} The token that the hub has refused. It stays stored, since only signing out removes one. */
let refused;

export const csrfToken = () => localStorage.getItem(CSRF_KEY) ?? '';
export const hasSession = () => localStorage.getItem(CSRF_KEY) !== null;
export const hasExpired = () => refused === csrfToken();

const announce = () => hub.dispatchEvent(new Event(hasSession() ? 'signed-in' : 'signed-out'));
addEventListener('storage', ({ key }) => (key === CSRF_KEY || key === null) && announce());

/** @param {{ code: string } | { token: string }} credentials */
export async function signIn(credentials) {
  const { csrf } = await (await request('login', { body: credentials })).json();
  localStorage.setItem(CSRF_KEY, csrf);
  announce();
}

export async function signOut() {
  await request('logout', { body: {} }).catch((error) => hasExpired() || Promise.reject(error));
  localStorage.removeItem(CSRF_KEY);
  announce();
}

/**
 * @param {string} path
 * @param {{ body?: object, signal?: AbortSignal }} options
 */
async function request(path, { body, signal }) {
  if (path !== 'login' && hasExpired()) throw new Error(ENDED);
  const headers = {
    'content-type': 'application/json',
    'x-csrf-token': csrfToken(),
  };
  const sending = body && { method: 'POST', body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, { headers, signal, ...sending }).catch(() => {
    throw new Error('The hub cannot be reached. Is it running?');
  });
  if (response.ok) return response;
  if (path !== 'login' && [401, 403].includes(response.status)) {
    // The owner may have signed in again since this request left.
    if (headers['x-csrf-token'] === csrfToken()) {
      refused = csrfToken();
      hub.dispatchEvent(new Event('expired'));
    }
    throw new Error(ENDED);
  }
  const refusal = await response.json().catch(() => undefined);
  throw new Error(refusal?.error?.message ?? `The hub answered with status ${response.status}.`);
}

/**
 * `EventSource` cannot send the CSRF header, so the stream is read here.
 * @param {Response} response
 */
async function* eventsOf(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let pending = '';
  for (let chunk = await reader?.read(); chunk && !chunk.done; chunk = await reader?.read()) {
    const blocks = (pending + chunk.value).split('\n\n');
    pending = blocks.pop() ?? '';
    for (const block of blocks) {
      const [, event] = /^event: (\w+)/.exec(block) ?? [];
      if (event) yield event;
    }
  }
}

/**
 * @param {Response} response
 * @returns {Promise<{ text: string, data: unknown }>}
 */
async function answerIn(response) {
  const answer = await response.json();
  if (answer.isError) throw new Error(forPerson(answer.text));
  return answer;
}

/**
 * Calls a tool as the owner. A refusal is thrown.
 * @param {string} tool
 * @param {object} args
 */
export const call = async (tool, args = {}) => answerIn(await request('call', { body: { tool, args } }));

/**
 * Sends a chat message, which may be larger than other calls. It resolves once the hub has stored it.
 * @param {{ text: string, files: object[] }} message
 */
export async function say(message) {
  await answerIn(await request('message', { body: { tool: 'admin_say', args: { ...message, wait: false } } }));
}

/**
 * @template {keyof Results} Tool
 * @param {Tool} tool
 * @param {object} [args]
 */
export async function dataOf(tool, args) {
  return /** @type {Results[Tool]} */ ((await call(tool, args)).data);
}

/**
 * Follows the hub's changes until the signal aborts, and connects again whenever the stream breaks.
 * @param {AbortSignal} signal
 * @param {(connected: boolean) => void} onState
 * @param {(event: string) => void} onEvent
 */
export async function follow(signal, onState, onEvent) {
  while (!signal.aborted) {
    try {
      for await (const event of eventsOf(await request('events', { signal }))) {
        onState(true);
        onEvent(event);
      }
    } catch {
      // The state below says it.
    }
    if (signal.aborted) return;
    onState(false);
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}
