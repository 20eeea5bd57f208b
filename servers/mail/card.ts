// What a person is shown before a mail is sent or saved, and the guarantee that it is this mail.
import { labelled } from '../../hub/approvals/cards.ts';
import type { Assessment } from '../../hub/gateway/upstream.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { formatId } from './ids.ts';
import { digestOf, type OutgoingMail } from './outgoing.ts';
import type { Prepared } from './prepare.ts';
import { everyone } from './recipients.ts';
import { describeFile } from './stored.ts';

/** The card has `shownText` already, as the call's argument, and goes on from there. */
export function assessmentOf(
  action: string,
  { mail, origin, warning, htmlText = '' }: Prepared,
  shownText = '',
): Assessment {
  const { from, to, cc, bcc, subject, text, files } = mail;

  const fields = {
    From: from.address,
    To: to.join(', '),
    Cc: cc.join(', '),
    Bcc: bcc.join(', '),
    Note: warning ?? '',
    Subject: subject,
    Attachment: files.map((file) => describeFile({ ...file, sizeBytes: file.content.length })),
    [shownText ? 'Below' : 'Text']: text.slice(shownText.length).trim(),
    HTML: squeezed(htmlText) === squeezed(text) ? '' : htmlText,
  };
  const recipients = `to ${everyone(mail).join(', ') || 'nobody yet'}`;
  return {
    summary: `${action} ${recipients}`,
    details: labelled(Object.fromEntries(Object.entries(fields).filter(([, value]) => value.length > 0))),
    subject: recipients,
    // An answer that is written again takes the place of the first, also with other recipients.
    target: origin && formatId(origin.id),
    plan: digestOf(mail),
  };
}

const squeezed = (text: string): string => text.replace(/[\s>*]/g, '');

/** A file in the workspace, or the account's settings, can change while a card waits. */
export function refuseIfChanged(mail: OutgoingMail, plan: unknown): void {
  if (plan !== digestOf(mail))
    throw new Refusal(
      'The mail or one of its files has changed since it was shown, so nothing was done. Call it again.',
    );
}
