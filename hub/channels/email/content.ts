// A mail's words and files, as the hub's message.
import type { ParsedMail } from 'mailparser';
import { bodyOf } from '../../mail/body.ts';
import { MAX_FILE_BYTES } from '../../runtime/files.ts';
import { oneLine } from '../../runtime/text.ts';
import type { Attachment, InboundMessage } from '../channel.ts';
import { parseMail } from '../../mail/headers.ts';
import { withoutQuote, withoutSignature } from '../../mail/trimming.ts';

const FORWARD_SUBJECT = /^(fwd?|wg|tr|rv|enc)\s*:/i;
const FORWARD_MARK =
  /^[> \t]*(-{2,} ?(Forwarded message|Weitergeleitete Nachricht|Message transféré)|Begin forwarded message)/im;
/** Commands and answers are read by code, which a subject before them would get in the way of. */
const FOR_CODE = /^(\/\w|#\d|(yes|always|no)\b.{0,15}$)/i;
const SIGNATURE_FILE = /^application\/(x-)?(pgp|pkcs7)-signature$/;

export interface Setting {
  senderName: string;
  /** Empty where it is not signed. */
  subject: string;
  isReply: boolean;
  /** It answers somebody else's mail, with the hub among the recipients. */
  amongOthers: boolean;
}

type Content = Pick<InboundMessage, 'text' | 'original' | 'forwarded' | 'attachments'>;

export async function readContent(mail: ParsedMail, setting: Setting): Promise<Content> {
  const { senderName, subject, isReply, amongOthers } = setting;
  const enclosed = await Promise.all(
    mail.attachments
      .filter(({ contentType }) => contentType === 'message/rfc822')
      .map((part) => parseMail(part.content)),
  );
  const body = await bodyOf(mail);
  const forwards: string[] = [];
  for (const each of enclosed) forwards.push(await asForward(each));
  const own = withoutSignature(isReply ? withoutQuote(body, senderName) : body, senderName);
  const forwarded = amongOthers || enclosed.length > 0 || FORWARD_SUBJECT.test(subject) || FORWARD_MARK.test(own);
  const words = forwarded ? [body, ...forwards].join('\n\n').trim() : own || body;
  const titled = subject && (forwarded || !(isReply || FOR_CODE.test(words)));
  return {
    text: words ? (titled ? `Subject: ${subject}\n\n${words}` : words) : subject,
    original: forwarded || words === body ? undefined : body,
    forwarded,
    attachments: [...filesOf(mail, enclosed.length > 0), ...enclosed.flatMap((each) => filesOf(each, false))]
      .filter(
        // The logo in a signature must not turn a "yes" into a message with a file.
        ({ embedded }) => !(embedded && FOR_CODE.test(words)),
      )
      .map(({ file }) => file),
  };
}

async function asForward(mail: ParsedMail): Promise<string> {
  const head = `From: ${oneLine(mail.from?.text ?? '', 200)}\nSubject: ${oneLine(mail.subject ?? '', 200)}`;
  return `---------- Forwarded message ----------\n${head}\n\n${await bodyOf(mail)}`;
}

function filesOf({ attachments }: ParsedMail, mailsAreRead: boolean): { file: Attachment; embedded: boolean }[] {
  return attachments
    .filter(
      ({ contentType }) => !SIGNATURE_FILE.test(contentType) && !(mailsAreRead && contentType === 'message/rfc822'),
    )
    .map(({ filename = 'attachment', contentType, content, related = false }) => ({
      file: {
        name: filename,
        mime: contentType,
        sizeBytes: content.length,
        // One that will be refused for its size is not copied.
        base64: content.length > MAX_FILE_BYTES ? '' : content.toString('base64'),
      },
      embedded: related,
    }));
}
