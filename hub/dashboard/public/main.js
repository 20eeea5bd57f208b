// Chooses between the sign-in form and the dashboard.
import { render } from 'preact';
import { hasExpired, hasSession, hub, signIn } from './api.js';
import { h } from './dom.js';
import { messageOf } from './errors.js';
import { Frame } from './frame.js';
import { guardGestures } from './pointer.js';
import { Login, LoginAgain } from './views/login.js';

const app = document.getElementById('app') ?? document.body;
/** @type {string | undefined} Why the last link did not sign in. */
let problem;

/** When a session expires, the view stays under the form, and with it all that was typed. */
function show() {
  render(hasSession() ? [h(Frame, {}), hasExpired() && h(LoginAgain, { problem })] : h(Login, { problem }), app);
}

/**
 * A link's code leaves the address bar before it is used. Returns whether there was one.
 * @param {string} before The view that was open, which stays so.
 */
async function followLink(before) {
  const code = /^#code=(.*)$/.exec(location.hash)?.[1];
  if (code === undefined) return false;
  history.replaceState(undefined, '', before || '#/overview');
  problem = await signIn({ code }).then(() => undefined, messageOf);
  show();
  return true;
}

guardGestures();
for (const event of ['signed-in', 'signed-out']) hub.addEventListener(event, () => (problem = undefined));
for (const event of ['signed-in', 'signed-out', 'expired']) hub.addEventListener(event, show);
addEventListener('hashchange', ({ oldURL }) => void followLink(new URL(oldURL).hash));
if (!(await followLink(''))) show();
