// A mail's id names its account, its folder and its place there. IMAP never gives that place to another mail, so an id
// on a card still means the same mail when the card is answered.
import { z } from 'zod';
import { Refusal } from '../../hub/runtime/errors.ts';
import { oneLine } from '../../hub/runtime/text.ts';

export interface MailId {
  account: string;
  folder: string;
  /** The folder's UIDVALIDITY. */
  validity: string;
  uid: number;
}

export const mailIdInput = z.string().trim().max(1000);

export function formatId({ account, folder, validity, uid }: MailId): string {
  return `${account}:${folder}:${validity}:${uid}`;
}

export function parseId(written: string): MailId {
  const [, account, folder, validity, uid] = /^([^:]+):(.+):(\d+):([1-9]\d{0,9})$/.exec(written) ?? [];
  if (account && folder && validity) return { account, folder, validity, uid: Number(uid) };
  throw new Refusal(`"${oneLine(written, 100)}" is not a mail's id. Copy the whole id from mail_search.`);
}

export function goneRefusal(id: MailId): Refusal {
  return new Refusal(`The mail ${formatId(id)} has been moved or deleted. Search for it again.`);
}
