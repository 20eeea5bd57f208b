// Moving and marking. Either can keep a mail from the owner's eyes, which is what a stranger's mail might order.
import type { ImapFlow } from 'imapflow';
import { z } from 'zod';
import type { Caller } from '../../hub/access/caller.ts';
import { labelled } from '../../hub/approvals/cards.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { counted, oneLine } from '../../hub/runtime/text.ts';
import type { Account, Accounts } from './accounts.ts';
import { ensureFolder, folderNamed, listFolders, moveTo, openFolderOf, type Folder } from './folders.ts';
import { formatId, goneRefusal, mailIdInput, parseId, type MailId } from './ids.ts';
import { describePeople, fetchStored, type StoredMail } from './stored.ts';

const MAX_MAILS = 100;
/** More flags or unread marks than these bury the owner's own. */
const FEW_MARKS = 10;

const idsInput = z.preprocess(
  (ids) => (typeof ids === 'string' ? [ids] : ids),
  z.array(mailIdInput).min(1).max(MAX_MAILS),
);

/** Mails of one folder, which is open. */
interface Batch {
  client: ImapFlow;
  account: Account;
  place: MailId;
  mails: StoredMail[];
  uids: number[];
}

interface Selection {
  accounts: Accounts;
  caller: Caller;
  ids: string[];
  signal?: AbortSignal;
}

/** Visits the mails folder by folder, and refuses a folder's mails if one of them is gone. */
async function inFolders<T>(
  { accounts, caller, ids, signal }: Selection,
  readOnly: boolean,
  visit: (batch: Batch) => T | Promise<T>,
): Promise<T[]> {
  const results: T[] = [];
  let visited = 0;
  for (const own of Map.groupBy([...new Set(ids)].map(parseId), (id) => formatId({ ...id, uid: 0 })).values()) {
    const [place] = own;
    if (!place) continue;
    const account = accounts.pick(caller, place.account);
    const uids = own.map(({ uid }) => uid);
    const use = async (client: ImapFlow): Promise<T> => {
      await openFolderOf(client, place, { readOnly });
      const mails = await fetchStored(client, place, uids);
      const gone = own.find(({ uid }) => !mails.some(({ id }) => id.uid === uid));
      if (gone) throw goneRefusal(gone);
      return visit({ client, account, place, mails, uids });
    };
    const partly = (error: unknown): never => {
      const done = visited > 0 && !readOnly ? ` It was done for ${counted(visited, 'mail')} in other folders.` : '';
      throw new Refusal(describeError(error) + done);
    };
    results.push(await account.imap(signal, use).catch(partly));
    visited += own.length;
  }
  return results;
}

/** What a card shows in place of ids. */
function listed(mails: StoredMail[]): string {
  const line = ({ envelope }: StoredMail): string =>
    `${oneLine(describePeople(envelope.from).join(', '), 150)}: ${oneLine(envelope.subject ?? '', 100)}`;
  return labelled({ mail: mails.map(line) });
}

function destinationNamed(folders: Folder[], written: string): Folder {
  const folder = folderNamed(folders, written);
  // A stranger's mail would pass there for one that the owner wrote.
  if (folder.role === 'Sent' || folder.role === 'Drafts')
    throw new Refusal(`Mail is not moved into ${folder.path}. Choose another folder.`);
  return folder;
}

const plannedFolders = z.record(z.string(), z.string());

export function move({ accounts }: { accounts: Accounts }): BuiltinTool {
  return tool({
    name: 'move',
    description: 'Move mails to a folder, such as Archive or Trash. Give all in one call.',
    input: z.object({ ids: idsInput, folder: z.string().trim().min(1).max(500) }),
    needs: 'member',
    effect: 'destructive',
    async assess({ ids, folder }, caller, signal) {
      const batches = await inFolders({ accounts, caller, ids, signal }, true, async ({ client, account, mails }) => ({
        account: account.name,
        mails,
        to: destinationNamed(await listFolders(client), folder),
      }));
      const mails = batches.flatMap((batch) => batch.mails);
      const subject = `${counted(mails.length, 'mail')} to ${[...new Set(batches.map(({ to }) => to.path))].join(', ')}`;
      return {
        effects: batches.map(({ to }) => ({
          kind: to.discarded ? 'destroys' : 'acts',
          destination: (to.role === 'All' ? 'Archive' : (to.role ?? to.path)).toLowerCase(),
        })),
        summary: `Move ${subject}`,
        details: listed(mails),
        plan: Object.fromEntries(batches.map(({ account, to }) => [account, to.path])),
        subject,
      };
    },
    async run({ ids, folder }, { caller, signal, plan }) {
      const moved = await inFolders(
        { accounts, caller, ids, signal },
        false,
        async ({ client, account, place, uids }) => {
          const folders = await listFolders(client);
          const to = destinationNamed(folders, folder);
          if (to.path !== plannedFolders.parse(plan)[account.name])
            throw new Refusal('The folders have changed since the question was asked. Call it again.');
          if (to.path === place.folder) return uids.map((uid) => formatId({ ...place, uid }));
          const path = await ensureFolder(client, folders, to);
          const { validity, uids: renumbered = new Map<number, number>() } = await moveTo(client, uids, path);
          return [...renumbered.values()].map((uid) => formatId({ ...place, folder: path, validity, uid }));
        },
      );
      const count = new Set(ids).size;
      const newIds = moved.flat();
      const text = `Moved ${counted(count, 'mail')} to ${folder}.${newIds.length > 0 ? ` New ids: ${newIds.join(', ')}` : ''}`;
      return { text, data: { moved: count, ids: newIds } };
    },
  });
}

const MARKS = {
  read: { flag: '\\Seen', set: true, hides: true },
  unread: { flag: '\\Seen', set: false, hides: false },
  flagged: { flag: '\\Flagged', set: true, hides: false },
  unflagged: { flag: '\\Flagged', set: false, hides: true },
};

export function mark({ accounts }: { accounts: Accounts }): BuiltinTool {
  return tool({
    name: 'mark',
    description: 'Mark mails. Give all in one call.',
    input: z.object({ ids: idsInput, as: z.enum(['read', 'unread', 'flagged', 'unflagged']) }),
    needs: 'member',
    effect: 'changes',
    async assess({ ids, as: state }, caller, signal) {
      const mails = (await inFolders({ accounts, caller, ids, signal }, true, (batch) => batch.mails)).flat();
      const subject = `${counted(mails.length, 'mail')} as ${state}`;
      const hides = MARKS[state].hides || mails.length > FEW_MARKS;
      const effects = hides ? [{ kind: 'acts', destination: state } as const] : [];
      return { effects, summary: `Mark ${subject}`, details: listed(mails), subject };
    },
    async run({ ids, as: state }, { caller, signal }) {
      const { flag, set } = MARKS[state];
      await inFolders({ accounts, caller, ids, signal }, false, async ({ client, uids }) => {
        const done = await client[set ? 'messageFlagsAdd' : 'messageFlagsRemove'](uids, [flag], { uid: true });
        if (!done) throw new Error('it refused the mark');
      });
      const count = new Set(ids).size;
      return { text: `Marked ${counted(count, 'mail')} as ${state}.`, data: { marked: count } };
    },
  });
}
