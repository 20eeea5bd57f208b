import type { Attachment } from 'nodemailer/lib/mailer';
import { oneLine } from '../runtime/text.ts';

export interface MailFile {
  name: string;
  mime: string;
  content: Buffer;
}

/** A file as the composer takes it. */
export function asAttachment({ name, mime, content }: MailFile): Attachment {
  // The library would put a message or multipart type into the mail as it is, headers and all.
  // And a mail app would show a page or a drawing in place, with its remote images.
  const inert = /^(?!message|multipart)[\w.+-]+\/[\w.+-]+$/i.test(mime) && !/[/+]x?(ht)?ml$/i.test(mime);
  const contentType = inert ? mime : 'application/octet-stream';
  return { filename: oneLine(name, 200), content, contentType, contentTransferEncoding: 'base64' };
}
