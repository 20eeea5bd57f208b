// What a mail's headers say, before anything is known about who wrote them.
import { domainToASCII } from 'node:url';
import { simpleParser, type AddressObject, type ParsedMail } from 'mailparser';

/** A second one of these could be added above a signed one, and be read in its place. */
const SINGLE = ['from', 'to', 'cc', 'date', 'subject', 'message-id', 'in-reply-to', 'content-type'];

export function parseMail(source: Buffer): Promise<ParsedMail> {
  const options = { skipHtmlToText: true, skipTextToHtml: true, skipImageLinks: true, ignoreEmbedded: true };
  return simpleParser(source, options);
}

/** The values of every header of this name, topmost first, unfolded but not decoded. */
export function valuesOf({ headerLines }: ParsedMail, name: string): string[] {
  return headerLines
    .filter(({ key }) => key === name)
    .map(({ line }) =>
      line
        .slice(line.indexOf(':') + 1)
        .replace(/\s+/g, ' ')
        .trim(),
    );
}

export function canonicalAddress(address: string): string {
  const at = address.lastIndexOf('@') + 1;
  return address.slice(0, at).toLowerCase() + domainToASCII(address.slice(at));
}

export function addressesIn(field: AddressObject | AddressObject[] | undefined): string[] {
  return [field ?? []]
    .flat()
    .flatMap(({ value }) => value.flatMap((entry) => entry.group ?? entry))
    .flatMap(({ address }) => (address ? canonicalAddress(address) : []));
}

/** The message ids in a header. They hold nothing that could end a header when they are written back. */
export function idsIn(mail: ParsedMail, name: string): string[] {
  return valuesOf(mail, name).flatMap((value) => value.match(/<[!-;=?-~]{1,250}>/g) ?? []);
}

export function repeatedHeader(mail: ParsedMail): string | undefined {
  return [...SINGLE, 'content-transfer-encoding'].find((name) => valuesOf(mail, name).length > 1);
}

/** What kind of machine wrote it, if it says so. Answering one could start a loop. */
export function automaticKind(mail: ParsedMail): string | undefined {
  const has = (name: string, value = /^/): boolean => valuesOf(mail, name).some((each) => value.test(each));
  if (has('return-path', /^<\s*>$/) || has('content-type', /^multipart\/report/i) || has('from', /mailer-daemon@/i))
    return 'a bounce or a receipt';
  if (has('list-id') || has('list-unsubscribe') || has('precedence', /^(list|bulk|junk)/i)) return 'from a list';
  const automatic =
    has('auto-submitted', /^(?!no\b)/i) ||
    has('x-autoreply') ||
    has('x-autorespond') ||
    has('precedence', /^auto/i) ||
    /^(automatic reply|auto-?reply|out of (the )?office( auto-?reply)?):/i.test(mail.subject ?? '');
  return automatic ? 'an automatic message' : undefined;
}
