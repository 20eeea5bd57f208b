/** @import { Child } from '../types.js' */
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import { signIn, signOut } from '../api.js';
import { button, field, form } from '../controls.js';
import { h } from '../dom.js';
import { code } from '../parts.js';

const TITLE = 'Sign in to Hubbub';

/** @param {{ problem?: string }} props */
export function Login({ problem }) {
  useEffect(() => {
    document.title = 'Sign in · Hubbub';
    document.querySelector('input')?.focus();
  }, []);
  return h('main', 'login', signInCard({ problem }));
}

/**
 * Hides the page whole. It is a dialog because nothing else can lie over one that is open.
 * @param {{ problem?: string }} props
 */
export function LoginAgain({ problem }) {
  const element = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const cover = () => element.current?.isConnected && element.current.showModal();
  useLayoutEffect(() => {
    const dialog = element.current;
    cover();
    return () => dialog?.close();
  }, []);
  return h(
    'dialog',
    { ref: element, class: 'login', 'aria-label': TITLE, closedby: 'none', onClose: cover },
    signInCard({
      problem,
      lead: h('p', {}, 'Your session has ended. Sign in to go on with what you were typing.'),
      beside: button('Sign out', signOut, { style: 'quiet' }),
    }),
  );
}

/** @param {{ problem?: string, lead?: Child, beside?: Child }} parts */
function signInCard({ problem, lead, beside }) {
  return h(
    'div',
    'card stack padded',
    h('h1', 'brand', h('img', { src: 'assets/logo.svg', alt: '' }), TITLE),
    lead,
    h('p', 'muted', 'Run ', code('hubbub dashboard'), " for a link that signs you in, or paste the owner's token."),
    h('p', { class: 'failure', role: 'alert' }, problem),
    form(
      { label: 'Sign in', submit: (values) => signIn({ token: values.text('token') }), beside },
      field(
        "Owner's token",
        h('input', { name: 'token', type: 'password', required: true, autocomplete: 'current-password' }),
      ),
    ),
  );
}
