// What a mail app does in the mailbox after a send. Each step can be made again without harm.
import type { ImapFlow } from 'imapflow';
import { Refusal } from '../../hub/runtime/errors.ts';
import { ensureFolder, examine, folderFor, listFolders, moveTo, openFolderOf, uidsMatching } from './folders.ts';
import type { MailId } from './ids.ts';

const copiesOf = (client: ImapFlow, messageId: string): Promise<number[]> =>
  uidsMatching(client, { header: { 'message-id': messageId } });

/** Puts the mail into Sent, unless it is there after `patience`: some providers file what they send. */
export async function fileCopy(
  client: ImapFlow,
  { messageId, at, source }: { messageId: string; at: number; source: Buffer },
  patience: () => Promise<void>,
): Promise<void> {
  const folders = await listFolders(client);
  const sent = await ensureFolder(client, folders, folderFor(folders, 'Sent'));
  const isThere = async (): Promise<boolean> => {
    await examine(client, sent);
    return (await copiesOf(client, messageId)).length > 0;
  };
  if (await isThere()) return;
  await patience();
  if (await isThere()) return;
  if (!(await client.append(sent, source, ['\\Seen'], new Date(at)))) throw new Error('it did not take the copy');
}

/** Where a slow provider has filed the mail after the hub did, the hub's copy goes to Trash. */
export async function dropSecondCopy(client: ImapFlow, messageId: string): Promise<void> {
  const sent = (await listFolders(client)).find(({ role }) => role === 'Sent');
  if (!sent) return;
  await client.mailboxOpen(sent.path);
  const [first, second] = await copiesOf(client, messageId);
  if (first && second) await discard(client, first);
}

/** Marks the mail that was answered or forwarded, or clears the draft away. One that is gone needs neither. */
export async function settleOrigin(client: ImapFlow, kind: 'reply' | 'forward' | 'draft', id: MailId): Promise<void> {
  try {
    await openFolderOf(client, id, { readOnly: false });
  } catch (error) {
    if (error instanceof Refusal) return;
    throw error;
  }
  if ((await uidsMatching(client, { uid: id.uid })).length === 0) return;
  if (kind === 'draft') await discard(client, id.uid);
  else await client.messageFlagsAdd([id.uid], [kind === 'reply' ? '\\Answered' : '$Forwarded'], { uid: true });
}

async function discard(client: ImapFlow, uid: number): Promise<void> {
  const folders = await listFolders(client);
  await moveTo(client, [uid], await ensureFolder(client, folders, folderFor(folders, 'Trash')));
}
