// A hosted server's login: the browser goes to its page, and comes back to the dashboard with a code.
import { call, dataOf } from '../api.js';
import { button } from '../controls.js';
import { useData } from '../data.js';
import { h } from '../dom.js';

const KEY = 'hubbub-server-login';
const home = location.origin + location.pathname;

/** The code leaves the address bar before anything is drawn. */
function takeReturn() {
  const name = sessionStorage.getItem(KEY);
  if (!name || !new URLSearchParams(location.search).has('state')) return undefined;
  const returned = { name, returned_to: location.href };
  sessionStorage.removeItem(KEY);
  history.replaceState(undefined, '', `${home}#/servers`);
  return returned;
}

let pending = takeReturn();

/** @param {string} name */
export const loginButton = (name) =>
  button('Log in', async () => {
    const { authorization_url: url } = await dataOf('admin_login', { name, redirect_url: home });
    if (!/^https?:/i.test(url)) throw new Error('The server gave a login page that is not a web address.');
    sessionStorage.setItem(KEY, name);
    location.assign(url);
  });

export function LoginOutcome() {
  const finish = async () => {
    const returned = pending;
    pending = undefined;
    if (returned) await call('admin_login', returned);
    return returned?.name;
  };
  const { data: name, problem } = useData(finish, { once: true });
  if (problem) return h('p', { class: 'failure', role: 'alert' }, problem);
  return name && h('p', { class: 'outcome', role: 'status' }, `You are logged in to ${name}.`);
}
