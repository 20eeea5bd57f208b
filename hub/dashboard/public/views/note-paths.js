// A note's URI as folders and names.
import { groupName } from '../names.js';
import { link } from '../parts.js';

/** @type {Record<string, string>} */
const TOP_FOLDERS = { user: 'Your notes', group: 'Notes of main', shared: 'Shared with everyone' };

/**
 * The URI of its top folder, and the path in that.
 * @param {string} uri
 */
export function split(uri) {
  const [, top = uri, path = ''] = /^(memory:\/\/(?:rooms\/)?[^/]+\/)(.*)$/s.exec(uri) ?? [];
  return { top, path };
}

/** @param {string} uri Of a note or a folder. */
export function nameOf(uri) {
  const { top, path } = split(uri);
  const name = uri.split('/').findLast(Boolean) ?? '';
  if (path) return name;
  return top.startsWith('memory://rooms/') ? `Notes of ${groupName(name)}` : (TOP_FOLDERS[name] ?? name);
}

/** @param {string} uri */
export const fullName = (uri) => `${nameOf(split(uri).top)} / ${split(uri).path}`;

/** @param {string} uri Of a note. */
export const parentOf = (uri) => uri.slice(0, uri.lastIndexOf('/') + 1);

/** @param {string} [folder] */
export function breadcrumbs(folder) {
  const { top, path } = split(folder ?? '');
  const inner = [...path.matchAll(/\//g)].map(({ index }) => top + path.slice(0, index + 1));
  const links = (folder ? [top, ...inner] : []).map((each) => [' / ', link('memory', nameOf(each), { folder: each })]);
  return [link('memory', 'All notes'), links];
}
