import { useEffect } from 'preact/hooks';
import { signIn } from '../api.js';
import { field, form } from '../controls.js';
import { h } from '../dom.js';
import { code } from '../parts.js';

/** @param {{ onSignedIn: () => void, problem?: string }} props */
export function Login({ onSignedIn, problem }) {
  useEffect(() => {
    document.title = 'Sign in · Hubbub';
    document.querySelector('input')?.focus();
  }, []);
  return h(
    'main',
    'login',
    h(
      'div',
      'card stack padded',
      h('h1', 'brand', h('img', { src: 'assets/logo.svg', alt: '' }), 'Sign in to Hubbub'),
      h('p', 'muted', 'Run ', code('hubbub dashboard'), " for a link that signs you in, or paste the owner's token."),
      h('p', { class: 'failure', role: 'alert' }, problem),
      form(
        { label: 'Sign in', submit: (values) => signIn({ token: values.text('token') }).then(onSignedIn) },
        field(
          "Owner's token",
          h('input', { name: 'token', type: 'password', required: true, autocomplete: 'current-password' }),
        ),
      ),
    ),
  );
}
