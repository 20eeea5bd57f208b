// Chooses between the sign-in form and the dashboard.
import { render } from 'preact';
import { hasSession, hub, signIn } from './api.js';
import { h } from './dom.js';
import { messageOf } from './errors.js';
import { Frame } from './frame.js';
import { guardGestures } from './pointer.js';
import { Login } from './views/login.js';

const app = document.getElementById('app') ?? document.body;

/** @param {string} [problem] */
function show(problem) {
  render(hasSession() ? h(Frame, {}) : h(Login, { onSignedIn: () => show(), problem }), app);
}

/** A link's code leaves the address bar before it is used. Returns whether there was one. */
async function followLink() {
  const code = /^#code=(.*)$/.exec(location.hash)?.[1];
  if (code === undefined) return false;
  history.replaceState(undefined, '', '#/overview');
  show(await signIn({ code }).then(() => undefined, messageOf));
  return true;
}

guardGestures();
hub.addEventListener('signed-out', () => app.querySelector('.login') ?? show());
addEventListener('hashchange', () => void followLink());
if (!(await followLink())) show();
