// The only place where git meets a repository's host, and so the only one that handles its token.
import { fileURLToPath } from 'node:url';
import type { Repo } from '../../hub/config/repos.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { SECOND_MS } from '../../hub/runtime/clock.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { git, GitFailure, type GitOptions } from '../../hub/runtime/git.ts';
import { shorten } from '../../hub/runtime/text.ts';
import { meetsWritableFolder } from '../areas.ts';

/** How long a host may take to list its branches. */
export const ANSWER_MS = 15 * SECOND_MS;
/** `printf` is the shell's own, so the token is in no process's arguments. */
const CREDENTIAL_HELPER = `!f() { printf 'username=%s\\npassword=%s\\n' "$REPO_USERNAME" "$REPO_TOKEN"; }; f`;

/** The host knows who asks, and does not let them. */
export class Forbidden extends Refusal {}

export async function remoteGit(
  settings: Settings,
  repo: Repo,
  args: string[],
  options: Pick<GitOptions, 'cwd' | 'signal' | 'deadlineMs'>,
): Promise<string> {
  const { source, secrets } = settings;
  const { url, login, variable } = repo;
  const { origin, protocol } = new URL(url);
  const isFolder = protocol === 'file:';
  // Git obeys such a repository's own hooks and settings, as its host would.
  if (isFolder && meetsWritableFolder(settings, fileURLToPath(url)))
    throw new Refusal(
      `${variable}_URL overlaps a workspace area, a server's folder or the data folder, where an agent could write git's hooks. Name a repository elsewhere, or make the area read-only.`,
    );
  const config = {
    // A repository that was renamed is followed. The helper answers for this origin alone, wherever that leads.
    'http.followRedirects': 'initial',
    ...(login && { [`credential.${origin}.helper`]: CREDENTIAL_HELPER }),
    'http.lowSpeedLimit': '1',
    'http.lowSpeedTime': '60',
  };
  try {
    const output = await git(args, {
      ...options,
      environment: source.environment,
      protocols: isFolder ? ['file'] : protocol === 'https:' ? ['https'] : ['http', 'https'],
      config,
      env: login && { REPO_USERNAME: login.username, REPO_TOKEN: login.token },
    });
    return String(output);
  } catch (error) {
    if (!(error instanceof GitFailure)) throw error;
    // A host's error page may repeat what it was sent.
    const header = login && Buffer.from(`${login.username}:${login.token}`).toString('base64');
    throw explained(repo, secrets.hide(header ? error.message.replaceAll(header, '[secret]') : error.message));
  }
}

function explained({ url, variable, login }: Repo, complaint: string): Refusal {
  const host = new URL(url).host || url;
  if (complaint.includes('refusing to update checked out branch'))
    return new Refusal(
      `That branch is checked out in ${url}, so nothing was pushed. Push a new branch, for the owner to merge.`,
    );
  if (complaint.includes('dubious ownership'))
    return new Refusal(`${url} belongs to another user, so git does not open it. Give it to the hub's user.`);
  if (/\[(remote )?rejected\]/.test(complaint))
    return new Refusal(`${host} refused the push, and nothing was changed: ${shorten(complaint, 600)}`);
  if (/Authentication failed|returned error: 401/.test(complaint))
    return new Refusal(
      `${host} rejected ${variable}_TOKEN. Make a new token there, and set it. If it needs your user name, write that into ${variable}_URL, as in https://name@${host}/…`,
    );
  if (/could not read (Username|Password)/.test(complaint))
    return new Refusal(
      login
        ? `${url} leads to another host, which is not given the token. Set ${variable}_URL to the new address.`
        : `${host} asks for a login. Set ${variable}_TOKEN to an access token or a password.`,
    );
  if (/returned error: 403/.test(complaint))
    return new Forbidden(
      `${host} does not allow this (403). Set ${variable}_TOKEN to a token that may read and write ${url}.`,
    );
  if (/repository '.*' not found|is this a git repository|does not appear to be a git repository/.test(complaint))
    return new Refusal(
      `There is no repository at ${url}. Check ${variable}_URL, and that ${variable}_TOKEN may see it.`,
    );
  if (/certificate/i.test(complaint))
    return new Refusal(
      `The certificate of ${host} is not trusted. Renew it, or name its authority's file in GIT_SSL_CAINFO, in the hub's environment.`,
    );
  const [, cause] = /unable to access '[^']*': (.*)/.exec(complaint) ?? /(timed out.*)\./.exec(complaint) ?? [];
  if (cause)
    return new Refusal(`${host} cannot be reached (${shorten(cause, 200)}). Check that it is up, and ${variable}_URL.`);
  return new Refusal(`git failed on ${url}: ${shorten(complaint, 300)}`);
}
