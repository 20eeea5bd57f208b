import { unescape } from 'node:querystring';
import { pathToFileURL } from 'node:url';
import { z } from 'zod';
import { readFamily, type Named } from './families.ts';
import type { Reader } from './reader.ts';
import { pathFrom, readAs, text, type Value } from './values.ts';

export interface Repo extends Named {
  /** Without a name or a password. A folder is a `file:` address. */
  url: string;
  /** A branch, a tag or a commit. Unset, it is the repository's default branch. */
  ref?: string;
  login?: { username: string; token: string };
  author?: { name: string; email: string };
}

/** Hosts that take a token as the password want some name with it, and most take any. */
const ANY_USERNAME = 'x-access-token';

const SSH_ADDRESSES = [
  /^(?:git\+)?ssh:\/\/(?:[^/]*@)?([\w.-]+)(?::\d+)?[:/]([\w./~-]+)$/,
  /^(?:[\w.-]+@)?([\w.-]+):(?!\/\/)\/?([\w./~-]+)$/,
];

const address = readAs(
  (written) => {
    const url = URL.parse(written);
    return url && /^(https?:\/\/|file:\/\/\/)[^?#]*$/.test(url.href) ? url : undefined;
  },
  (written) => {
    const [, host, path] = SSH_ADDRESSES.map((form) => form.exec(written)).find(Boolean) ?? [];
    return host
      ? `That is an SSH address, and the hub does not run git over SSH. Write the HTTPS one, such as https://${host}/${path}. For a private repository, or for pushing, put an access token in its _TOKEN.`
      : 'Write the address from which it is cloned over HTTPS, such as https://github.com/you/site.git, or its path on this machine.';
  },
);

const addressFrom = (cwd: string): Value<URL> =>
  z
    .string()
    .transform((written) =>
      /^(~|\.{0,2})\//.test(written) ? pathToFileURL(pathFrom(cwd).parse(written)).href : written,
    )
    .pipe(address);

const author = readAs(
  (written) => {
    const [, name, email] = /^([^<>]+)<([^<>\s]+)>$/.exec(written) ?? [];
    return name && email ? { name: name.trim(), email } : undefined;
  },
  () => 'Write a name and an address, like: Site Bot <bot@example.org>',
);

export function readRepos(read: Reader): Repo[] {
  return readFamily(read, 'REPO_', ['_URL', '_REF', '_TOKEN', '_AUTHOR'], (variable) => {
    const url = read.get(`${variable}_URL`, addressFrom(read.cwd));
    const token = read.secret(`${variable}_TOKEN`) ?? unescape(url?.password ?? '');
    const own = { ref: read.get(`${variable}_REF`, text), author: read.get(`${variable}_AUTHOR`, author) };
    const area = variable.replace('REPO_', 'WORKSPACE_AREA_');
    read.require([`${variable}_URL`], `every other ${variable}_ setting`);
    if (/\W/.test(variable)) read.problem(variable, 'Use only letters, digits and _ in its name.');
    if (read.isSet(area)) read.problem(`${variable}_URL`, `${area} has the same name. Rename one of them.`);
    if (!url) return undefined;
    // So that AGENT_FORWARD_ENV refuses an address with a password too.
    if (url.password) read.secrets.push(unescape(url.password), read.get(`${variable}_URL`, text) ?? '');
    const login = token ? { username: unescape(url.username) || ANY_USERNAME, token } : undefined;
    return { url: `${url.protocol}//${url.host}${url.pathname.replace(/\/+$/, '')}`, login, ...own };
  });
}
