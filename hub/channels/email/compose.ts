// One message as one mail, in text and HTML.
import { readFile } from 'node:fs/promises';
import MailComposer from 'nodemailer/lib/mail-composer';
import { asAttachment } from '../../mail/attachment.ts';
import { describeError } from '../../runtime/errors.ts';
import { oneLine } from '../../runtime/text.ts';
import { RESENT_MARK, SendRefused, type Outgoing } from '../channel.ts';
import { toHtml } from '../html.ts';
import { fromMarkdown } from '../styled-text.ts';
import type { Thread } from './threads.ts';

export interface Heading {
  from: { name?: string; address: string };
  to: string;
  messageId: string;
  date: Date;
  thread?: Thread;
  resent: boolean;
}

export async function compose({ text, note, file }: Outgoing, heading: Heading): Promise<Buffer> {
  const { from, to, messageId, date, thread, resent } = heading;
  const fullNote = [note, resent && RESENT_MARK].filter(Boolean).join('\n\n');
  const words = [text, fullNote].filter(Boolean).join('\n\n');
  const [firstLine = ''] = (fromMarkdown(text ?? '').text.trim() || note || file?.name || '').split('\n');
  const composer = new MailComposer({
    from: { name: from.name ?? '', address: from.address },
    to: { name: '', address: to },
    subject: thread ? `Re: ${thread.subject.replace(/^(re:\s*)+/i, '')}` : oneLine(firstLine, 70),
    messageId,
    date,
    inReplyTo: thread?.references.at(-1),
    references: thread?.references,
    headers: { 'Auto-Submitted': thread ? 'auto-replied' : 'auto-generated', 'X-Auto-Response-Suppress': 'All' },
    text: words || file?.name,
    html: words ? toHtml({ text, note: fullNote }) : undefined,
    attachments: file && [await attached(file)],
    disableFileAccess: true,
    disableUrlAccess: true,
  });
  return composer.compile().build();
}

async function attached({ path, name, mime }: NonNullable<Outgoing['file']>) {
  const content = await readFile(path).catch((error: unknown) => {
    throw new SendRefused(`The file ${name} cannot be read (${describeError(error)}).`);
  });
  return asAttachment({ name, mime, content });
}
