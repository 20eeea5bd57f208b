// The page's only way to the hub.
/** @import { Results } from './types.js' */
import { forPerson } from './errors.js';

/** Local storage is this origin's alone, unlike the cookie. */
const CSRF_KEY = 'hubbub-csrf';

/** Emits `signed-out` when the session has ended. */
export const hub = new EventTarget();

export const csrfToken = () => localStorage.getItem(CSRF_KEY) ?? '';
export const hasSession = () => localStorage.getItem(CSRF_KEY) !== null;

/** @param {{ code: string } | { token: string }} credentials */
export async function signIn(credentials) {
  const { csrf } = await (await request('login', { body: credentials })).json();
  localStorage.setItem(CSRF_KEY, csrf);
}

export async function signOut() {
  await request('logout', { body: {} });
  forgetSession();
}

function forgetSession() {
  localStorage.removeItem(CSRF_KEY);
  hub.dispatchEvent(new Event('signed-out'));
}

/**
 * @param {string} path
 * @param {{ body?: object, signal?: AbortSignal, stream?: boolean }} options
 */
async function request(path, { body, signal, stream }) {
  const headers = {
    accept: stream ? 'text/event-stream' : 'application/json',
    'content-type': 'application/json',
    'x-csrf-token': csrfToken(),
  };
  const sending = body && { method: 'POST', body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, { headers, signal, ...sending }).catch(() => {
    throw new Error('The hub cannot be reached. Is it running?');
  });
  if (response.ok) return response;
  // Another tab may have signed in since this request left.
  const current = headers['x-csrf-token'] === csrfToken();
  if (path !== 'login' && current && [401, 403].includes(response.status)) forgetSession();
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
      const [, event, data] = /^event: (\w+)\ndata: (.*)$/s.exec(block) ?? [];
      if (event && data) yield { event, data: JSON.parse(data) };
    }
  }
}

/**
 * Calls a tool as the owner. A refusal is thrown.
 * @param {string} tool
 * @param {object} args
 * @param {{ signal?: AbortSignal, onProgress?: (message: string) => void }} options
 * @returns {Promise<{ text: string, data: unknown }>}
 */
export async function call(tool, args = {}, { signal, onProgress } = {}) {
  const response = await request('call', { body: { tool, args }, signal, stream: Boolean(onProgress) });
  let answer = onProgress ? undefined : await response.json();
  if (onProgress) {
    for await (const { event, data } of eventsOf(response)) {
      if (event === 'result') answer = data;
      else onProgress(data);
    }
  }
  if (!answer || answer.isError) throw new Error(forPerson(answer?.text ?? 'The hub stopped before it answered.'));
  return answer;
}

/**
 * @template {keyof Results} Tool
 * @param {Tool} tool
 * @param {object} [args]
 * @param {Parameters<typeof call>[2]} [options]
 */
export async function dataOf(tool, args, options) {
  return /** @type {Results[Tool]} */ ((await call(tool, args, options)).data);
}

/**
 * Follows the hub's changes until the signal aborts, and connects again whenever the stream breaks.
 * @param {AbortSignal} signal
 * @param {(connected: boolean) => void} onState
 * @param {() => void} onChanged
 */
export async function follow(signal, onState, onChanged) {
  while (!signal.aborted) {
    try {
      for await (const { event } of eventsOf(await request('events', { signal, stream: true }))) {
        onState(true);
        if (event === 'changed') onChanged();
      }
    } catch {
      // The state below says it.
    }
    if (signal.aborted) return;
    onState(false);
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}
