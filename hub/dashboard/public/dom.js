// Preact's `h`, with attributes that the type checker holds to each tag. Every string becomes a text node.
/** @import { Hyperscript } from './types.js' */
import { h as createElement } from 'preact';

/**
 * A string in place of the attributes is the class.
 * @type {Hyperscript}
 */
export const h = (
  /** @type {string | import('preact').FunctionComponent<never>} */ type,
  /** @type {string | object} */ props = {},
  /** @type {import('./types.js').Child[]} */ ...children
) => Reflect.apply(createElement, undefined, [type, typeof props === 'string' ? { class: props } : props, ...children]);
