// A mail that is about to be sent or saved. Its card and its bytes are made from this one value.
import { hash, randomUUID } from 'node:crypto';
import MailComposer from 'nodemailer/lib/mail-composer';
import { domainOf } from '../../hub/config/mail-providers.ts';
import { asAttachment, type MailFile } from '../../hub/mail/attachment.ts';
import { canonicalJson } from '../../hub/runtime/text.ts';
import type { Recipients } from './recipients.ts';

export interface OutgoingMail extends Recipients {
  from: { name?: string; address: string };
  subject: string;
  text: string;
  /** Only a draft from a mail app has one. */
  html?: string;
  /** `cid` is the name by which the HTML shows it. */
  files: (MailFile & { cid?: string })[];
  references: string[];
}

/** The same for the same mail, whenever it is made. */
export function digestOf(mail: OutgoingMail): string {
  const files = mail.files.map((file) => ({ ...file, content: hash('sha256', file.content) }));
  return hash('sha256', canonicalJson({ ...mail, files }));
}

export interface Composed {
  messageId: string;
  /** What the recipients get. */
  source: Buffer;
  /** What the owner keeps: the same, with its Bcc. */
  copy: Buffer;
}

export async function compose(mail: OutgoingMail, date: Date): Promise<Composed> {
  const { from, to, cc, bcc, subject, text, html, files, references } = mail;
  const messageId = `<${randomUUID()}@${domainOf(from.address)}>`;
  const bare = (address: string): { name: string; address: string } => ({ name: '', address });
  const composer = new MailComposer({
    from: { name: from.name ?? '', address: from.address },
    to: to.map(bare),
    cc: cc.map(bare),
    subject,
    messageId,
    date,
    inReplyTo: references.at(-1),
    references,
    text,
    html,
    attachments: files.map((file) => ({ ...asAttachment(file), cid: file.cid })),
    newline: 'windows',
    disableFileAccess: true,
    disableUrlAccess: true,
  });
  const source = await composer.compile().build();
  const hidden = bcc.length > 0 ? `Bcc: ${bcc.join(',\r\n ')}\r\n` : '';
  return { messageId, source, copy: Buffer.concat([Buffer.from(hidden), source]) };
}
