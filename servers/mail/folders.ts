// An account's folders, whatever its provider and its language call them, and the one way in which mail leaves a folder.
import type { ImapFlow, ListResponse, SearchObject } from 'imapflow';
import { isMissingFolder } from '../../hub/mail/imap.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { oneLine } from '../../hub/runtime/text.ts';
import { goneRefusal, type MailId } from './ids.ts';

const ROLES = ['Inbox', 'Sent', 'Drafts', 'Trash', 'Junk', 'Archive', 'All'] as const;
export type Role = (typeof ROLES)[number];

export interface Folder {
  path: string;
  role?: Role;
  /** It is Trash or Junk, or lies in one. Providers empty those. */
  discarded: boolean;
}

export async function listFolders(client: ImapFlow): Promise<Folder[]> {
  const listed = await client.list();
  const bins = listed.filter(({ specialUse }) => specialUse === '\\Trash' || specialUse === '\\Junk');
  const folderOf = ({ path, specialUse, delimiter }: ListResponse): Folder => ({
    path,
    role: ROLES.find((role) => specialUse === `\\${role}`),
    discarded: bins.some((bin) => path === bin.path || path.startsWith(bin.path + delimiter)),
  });
  return listed.filter(({ flags }) => !flags.has('\\Noselect') && !flags.has('\\NonExistent')).map(folderOf);
}

/** The folder with this role. Gmail's archive is its All Mail. One that the account lacks has the role's name. */
export function folderFor(folders: Folder[], role: Role): Folder {
  const found =
    folders.find((each) => each.role === role) ?? folders.find((each) => role === 'Archive' && each.role === 'All');
  return found ?? { path: role, role, discarded: role === 'Trash' || role === 'Junk' };
}

/** By its path or its role, in any case. */
export function folderNamed(folders: Folder[], written: string): Folder {
  const name = written.toLowerCase();
  const role = name === 'spam' ? 'Junk' : ROLES.find((each) => each !== 'All' && each.toLowerCase() === name);
  const found =
    folders.find(({ path }) => path === written) ??
    folders.find(({ path }) => [name, `inbox.${name}`].includes(path.toLowerCase())) ??
    (role && folderFor(folders, role));
  if (found) return found;
  const known = oneLine(folders.map(({ path }) => path).join(', '), 3000);
  throw new Refusal(`There is no folder "${oneLine(written, 100)}". The folders: ${known}.`);
}

/** The folder's path, once it exists. */
export async function ensureFolder(client: ImapFlow, folders: Folder[], folder: Folder): Promise<string> {
  return folders.includes(folder) ? folder.path : (await client.mailboxCreate(folder.path)).path;
}

/** Opens a folder so that nothing in it can change. Resolves with its UIDVALIDITY. */
export async function examine(client: ImapFlow, path: string): Promise<string> {
  return String((await client.mailboxOpen(path, { readOnly: true })).uidValidity);
}

export async function openFolderOf(client: ImapFlow, id: MailId, { readOnly = true } = {}): Promise<void> {
  const opened = await client.mailboxOpen(id.folder, { readOnly }).catch((error: unknown) => {
    throw isMissingFolder(error) ? goneRefusal(id) : error;
  });
  if (String(opened.uidValidity) !== id.validity) throw goneRefusal(id);
}

/** The UIDs in the open folder, lowest first. Mail that waits to be expunged is gone already, for the owner. */
export async function uidsMatching(client: ImapFlow, criteria: SearchObject): Promise<number[]> {
  const uids = await client.search({ deleted: false, ...criteria }, { uid: true });
  if (uids) return uids;
  const mend = /\P{ASCII}/u.test(JSON.stringify(criteria))
    ? "; some servers, such as Microsoft's, take only words in ASCII"
    : '';
  throw new Error(`it refused the search${mend}`);
}

/** Moves mails out of the open folder, and resolves with their new places if the server names them. */
export async function moveTo(
  client: ImapFlow,
  uids: number[],
  path: string,
): Promise<{ validity: string; uids?: Map<number, number> }> {
  // Without MOVE the library would expunge. A copy and a mark leave that to the owner's mail app.
  const atomic = client.capabilities.has('MOVE');
  const done = await client[atomic ? 'messageMove' : 'messageCopy'](uids, path, { uid: true });
  if (!done || !(atomic || (await client.messageFlagsAdd(uids, ['\\Deleted'], { uid: true }))))
    throw new Error(`it refused the move to ${path}`);
  return { validity: String(done.uidValidity), uids: done.uidMap };
}
