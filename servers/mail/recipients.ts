// Whom a mail goes to. A recipient is a bare address, the same on the card, in a grant, in the header and on the envelope.
import type { MessageAddressObject, MessageEnvelopeObject } from 'imapflow';
import addressparser from 'nodemailer/lib/addressparser';
import { canonicalAddress } from '../../hub/mail/headers.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import { oneLine } from '../../hub/runtime/text.ts';

const MAX_RECIPIENTS = 100;
/** Without quotes, `%` and `!`, by which one address can route a mail to another. */
const ADDRESS = /^[\p{L}\p{N}.#$&'*+/=?^_`{|}~-]{1,64}@[a-z\d][a-z\d.-]{0,252}$/u;

export interface Recipients {
  to: string[];
  cc: string[];
  bcc: string[];
}

export const everyone = ({ to, cc, bcc }: Recipients): string[] => [...to, ...cc, ...bcc];

export function addressesOf(people: MessageAddressObject[] = []): string[] {
  return people.flatMap(({ address }) => (address ? canonicalAddress(address) : []));
}

/** From texts such as `Bob Ray <bob@example.org>, eve@example.com`. Names are dropped: one can pose as an address. */
export function parseAddresses(written: string[] = []): string[] {
  return written.flatMap((text) => {
    const entries = addressparser(text, { flatten: true });
    const addresses = addressesOf(entries);
    // The parser takes a second address for the name of the first, and "Ray, Bob <…>" for one person.
    if (addresses.length !== entries.length || addresses.length !== text.split('@').length - 1)
      throw notAnAddress(text);
    return addresses;
  });
}

/** Whom a mail app would answer. The answer to a mail of one's own goes to those who got it. */
export function answering(original: MessageEnvelopeObject, own: string, toAll: boolean): Omit<Recipients, 'bcc'> {
  const { from, replyTo, to, cc } = original;
  const others = (people: MessageAddressObject[] | undefined): string[] =>
    addressesOf(people).filter((each) => each !== own);
  const first = addressesOf(from).includes(own) ? others(to) : addressesOf(replyTo?.length ? replyTo : from);
  return { to: first.length > 0 ? first : addressesOf(from), cc: toAll ? [...others(to), ...others(cc)] : [] };
}

/** Each once, in the first field that has it. */
export function checked({ to, cc, bcc }: Recipients): Recipients {
  const all = new Set([...to, ...cc, ...bcc]);
  if (all.size > MAX_RECIPIENTS) throw new Refusal(`A mail goes to at most ${MAX_RECIPIENTS} addresses.`);
  for (const address of all) if (!ADDRESS.test(address)) throw notAnAddress(address);
  const first = (field: string[]): string[] => field.filter((address) => all.delete(address));
  return { to: first(to), cc: first(cc), bcc: first(bcc) };
}

function notAnAddress(written: string): Refusal {
  return new Refusal(
    `"${oneLine(written, 200)}" is not a list of addresses. Write each like ann@example.org; mail_search finds a person's.`,
  );
}
