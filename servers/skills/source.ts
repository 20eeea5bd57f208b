// What the `source` of an install names. Pure.
import { unescape } from 'node:querystring';
import { webAddress, withoutFragment } from '../../hub/access/addresses.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import type { Repository } from './repository.ts';

export type Source = { folder?: string } & (
  | { kind: 'attached'; name: string }
  | { kind: 'clawhub'; slug: string; owner?: string; version?: string }
  /** `url` is as it was given. It may lead to a file, unless `repository` alone is set. */
  | { kind: 'web'; url: URL; file?: URL; repository?: Repository }
);

const FILE = /\.(zip|skill|tar|tgz|tar\.gz|md)$/i;
const FILE_ID = /^m\d+f\d+$/;
const CLAWHUB_NAME = /^(?:clawhub:(?:@?([\w.-]+)\/)?|@([\w.-]+)\/)?([\w-]+)(?:@([\w.+-]+))?$/i;
const CLAWHUB_PAGE = /^\/(?:skills|@?([\w.-]+)(?:\/skills)?)\/([\w-]+)\/?$/;
/** A page that shows a folder or a SKILL.md of a repository, on GitHub or GitLab. */
const TREE_PAGE = /^(\/.+?\/.+?)(?:\/-)?\/(?:tree|blob)\/([^/]+)\/?(.*?)\/?(?:SKILL\.md)?$/;

export function sourceOf(written: string, clawHubUrl: string): Source {
  const [, place = '', fragment] = /^([^#]*)(?:#(.*))?$/s.exec(written) ?? [];
  const folder = fragment ? unescape(fragment) : undefined;
  const [, prefixed, owner = prefixed, slug, version] = CLAWHUB_NAME.exec(place) ?? [];
  // The agent is also told of an attached file by its id, and by its path in the workspace.
  if (slug && !FILE_ID.test(place)) return { kind: 'clawhub', slug, owner, version, folder };
  const name = place.replace(/^(\/workspace\/)?inbox\/\d+-\d+-/, '');
  if (!/[/:]/.test(name)) return { kind: 'attached', name, folder };
  if (/^[/.~]|^file:/i.test(place))
    throw new Refusal(
      "The hub's own files are no source. Attach an archive, or copy the folder into skills/ in the data folder.",
    );

  // The hub has no SSH key for it, and a public repository is on HTTPS too.
  const address = place.replace(/^git\+|^git:(?!\/\/)/, '').replace(/^(?:ssh:\/\/)?git@([\w.-]+)[:/]/, 'https://$1/');
  const url = withoutFragment(webAddress(address));
  if (url.username || url.password)
    throw new Refusal(
      'An address with a login is refused, since the model has seen it. Attach an archive of the skill.',
    );
  const onClawHub = url.host === new URL(clawHubUrl).host;
  const [, publisher, page] = (onClawHub && CLAWHUB_PAGE.exec(url.pathname)) || [];
  if (page) return { kind: 'clawhub', slug: page, owner: publisher, folder };
  const [, base, ref = '', inside = ''] = TREE_PAGE.exec(url.pathname) ?? [];
  if (base) {
    const path = unescape(inside) || undefined;
    return {
      kind: 'web',
      url,
      repository: { url: new URL(url.origin + base), ref: unescape(ref), path },
      folder: folder ?? path,
    };
  }
  const file = /\.git\/?$/.test(url.pathname) ? undefined : url;
  return { kind: 'web', url, file, repository: FILE.test(url.pathname) ? undefined : { url }, folder };
}
