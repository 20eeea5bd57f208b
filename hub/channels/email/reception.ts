// Decides what becomes of one mail. Nothing in it is believed until its sender is proved, and then only what is signed.
import type { ParsedMail } from 'mailparser';
import { parseAccount } from '../../runtime/address.ts';
import { DAY_MS } from '../../runtime/clock.ts';
import { oneLine } from '../../runtime/text.ts';
import type { InboundMessage } from '../channel.ts';
import { readContent } from './content.ts';
import { addressesIn, automaticKind, idsIn, parseMail, repeatedHeader, valuesOf } from '../../mail/headers.ts';
import { prove, type ProofRules } from './proof.ts';
import { digest, threadOfOwn, threadStartedBy, type Thread } from './threads.ts';

export interface Rules extends ProofRules {
  ownAddresses: string[];
  /** Why no mail is exchanged with this address, if none is. */
  objection(address: string): string | undefined;
}

export interface Refused {
  /** A `postponed` mail may pass later. */
  kind: 'refused' | 'postponed';
  sender: string;
  reason: string;
}

export type Verdict = Refused | { kind: 'message'; sender: string; message: InboundMessage; thread: Thread };

/** How long a mail may have been on its way, and how far ahead its sender's clock may be. */
const DATE_WITHIN_MS = 2 * DAY_MS;

/** What the headers alone decide, so that a stranger's mail is never downloaded. */
export function screen(mail: ParsedMail, rules: Rules): Refused | { kind: 'plausible'; sender: string } {
  const [sender = 'nobody', ...others] = addressesIn(mail.from);
  const repeated = repeatedHeader(mail);
  const automatic = automaticKind(mail);
  const reason =
    (others.length > 0 || !parseAccount(`email:${sender}`) ? 'it does not name one sender' : undefined) ??
    (rules.ownAddresses.includes(sender) ? "it is from the hub's own address" : undefined) ??
    (automatic && `it is ${automatic}`) ??
    rules.objection(sender) ??
    (repeated && `it has two ${repeated} headers`);
  return reason ? { kind: 'refused', sender, reason } : { kind: 'plausible', sender };
}

export async function receive(source: Buffer, arrivedMs: number, rules: Rules): Promise<Verdict> {
  const mail = await parseMail(source);
  const screened = screen(mail, rules);
  if (screened.kind !== 'plausible') return screened;
  const { sender } = screened;
  const refuse = (reason: string): Refused => ({ kind: 'refused', sender, reason });

  const proof = await prove({ source, mail, sender, arrivedMs }, rules);
  if (proof.kind === 'unknown') return { kind: 'postponed', sender, reason: proof.reason };
  if (proof.kind === 'unproved') return refuse(proof.reason);
  const { covers } = proof;

  // Whoever once got a signed mail from this sender can send it on to the hub, signature and all.
  const recipients = (['to', 'cc'] as const).filter(covers).flatMap((name) => addressesIn(mail[name]));
  const isOwn = (address: string): boolean =>
    [address, address.replace(/\+[^@]*@/, '@')].some((each) => rules.ownAddresses.includes(each));
  if (!recipients.some(isOwn)) {
    const mend = covers('to') ? '' : '. Some providers, such as Outlook, sign neither: see EMAIL_TRUSTED_SERVER';
    return refuse(`${rules.ownAddresses[0]} is not in a signed To or Cc header${mend}`);
  }
  const dateMs = Date.parse(valuesOf(mail, 'date')[0] ?? '');
  if (!covers('date') || Number.isNaN(dateMs)) return refuse('it has no signed date');
  if (Math.abs(arrivedMs - dateMs) > DATE_WITHIN_MS) return refuse('its date is more than two days from its arrival');

  const [id] = idsIn(mail, 'message-id');
  const [parent] = idsIn(mail, 'in-reply-to');
  const subject = oneLine(mail.subject ?? '', 500);
  const senderName = mail.from?.value[0]?.name || sender.slice(0, sender.lastIndexOf('@'));
  const content = await readContent(mail, {
    senderName,
    subject: covers('subject') ? subject : '',
    isReply: parent !== undefined || /^(re|aw|sv)\s*:/i.test(subject),
    amongOthers:
      parent !== undefined && !threadOfOwn(parent) && recipients.some((each) => !isOwn(each) && each !== sender),
  });
  if (!content.text && !content.attachments?.length) return refuse('it is empty');

  const key = digest(sender, id && covers('message-id') ? id : `${dateMs}${content.text.replace(/\s/g, '')}`);
  const references = [...new Set([...idsIn(mail, 'references'), parent ?? [], id ?? []].flat())];
  const threadId = references.map(threadOfOwn).find(Boolean) ?? threadStartedBy(references[0] ?? key);
  const message: InboundMessage = {
    kind: 'message',
    key,
    chat: `email:${sender}/${threadId}`,
    account: `email:${sender}`,
    name: senderName,
    private: true,
    messageId: id ?? key,
    replyTo: parent && covers('in-reply-to') ? { messageId: parent } : undefined,
    ...content,
  };
  return { kind: 'message', sender, message, thread: { id: threadId, subject, references } };
}
