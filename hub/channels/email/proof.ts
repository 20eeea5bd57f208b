// Whether a mail comes from the address in its From header, and which of its other headers can be believed.
import type { DKIMResult, DNSResolver } from 'mailauth';
import { dkimVerify } from 'mailauth/lib/dkim/verify.js';
import type { ParsedMail } from 'mailparser';
import { canonicalAddress, valuesOf } from '../../mail/headers.ts';

export type Proof =
  | { kind: 'proved'; covers: (header: string) => boolean }
  | { kind: 'unproved'; reason: string }
  /** DNS did not answer, so the same mail may pass later. */
  | { kind: 'unknown'; reason: string };

export interface Claim {
  source: Buffer;
  mail: ParsedMail;
  sender: string;
  arrivedMs: number;
}

export interface ProofRules {
  resolver?: DNSResolver;
  trustedServer?: string;
}

export async function prove(claim: Claim, { resolver, trustedServer }: ProofRules): Promise<Proof> {
  const report = trustedServer ? reportOf(trustedServer, claim) : undefined;
  if (report?.vouches && report.direct) return { kind: 'proved', covers: () => true };
  // A signature may expire while the hub is down; what counts is that it held when the mail arrived.
  const curTime = new Date(claim.arrivedMs + 60_000);
  const { results, headerFrom } = await dkimVerify(claim.source, { resolver, curTime, rejectRsaSha1: true });
  if (headerFrom.map(canonicalAddress).join() !== claim.sender)
    return { kind: 'unproved', reason: 'its From header can be read in two ways' };

  const aligned = results.filter(({ status }) => status.aligned);
  const passed = aligned.filter(({ status }) => status.result === 'pass' && !status.underSized);
  if (passed.length > 0) {
    const signed = new Set(passed.flatMap(signedHeaders));
    return { kind: 'proved', covers: (header) => signed.has(header) };
  }
  // The server may have gone by any one of the signatures. With none, it went by SPF.
  if (report?.vouches)
    return { kind: 'proved', covers: (header) => aligned.every((each) => signedHeaders(each).includes(header)) };
  if (aligned.some(({ status }) => status.result === 'temperror'))
    return { kind: 'unknown', reason: 'its DKIM key could not be looked up in DNS' };
  const [failed] = aligned;
  const reason = failed
    ? `its DKIM signature does not hold (${failed.status.comment || 'it covers only part of the text'})`
    : `it has no DKIM signature of ${domainOf(claim.sender)}`;
  const mend = trustedServer
    ? `, and ${trustedServer} does not vouch for it`
    : '. If the sender cannot sign, see EMAIL_TRUSTED_SERVER';
  return { kind: 'unproved', reason: reason + mend };
}

function signedHeaders({ signingHeaders }: DKIMResult): string[] {
  return (signingHeaders?.headers ?? []).map((line) => line.slice(0, line.indexOf(':')).trim().toLowerCase());
}

const domainOf = (address: string): string => address.slice(address.lastIndexOf('@') + 1);

interface Report {
  /** The mail passed DMARC, or DKIM for the sender's domain. So does a signed mail that somebody has sent on. */
  vouches: boolean;
  /** The sender's own provider handed it over, so nobody has added a header. */
  direct: boolean;
}

/** Only the topmost report counts: the receiving server writes above whatever the sender put there. */
function reportOf(server: string, { mail, sender }: Claim): Report | undefined {
  const [topmost = ''] = valuesOf(mail, 'authentication-results');
  const [[author] = [], ...results] = withoutFreeText(topmost.toLowerCase())
    .split(';')
    .map((clause) => clause.trim().split(/\s+/));
  if (author !== server) return undefined;
  const passed = (method: string, ...subjects: string[]): boolean =>
    results.some(([result, ...about]) => result === `${method}=pass` && subjects.some((each) => about.includes(each)));
  const domain = domainOf(sender);
  return {
    vouches: passed('dmarc', `header.from=${domain}`) || passed('dkim', `header.d=${domain}`, `header.i=@${domain}`),
    direct: passed('spf', `smtp.mailfrom=${sender}`, `smtp.mailfrom=${domain}`),
  };
}

/** Comments and quoted strings repeat what the sender said, which could be made to look like a result. */
function withoutFreeText(header: string): string {
  let kept = '';
  let depth = 0;
  let quoted = false;
  for (const character of header.replace(/\\./g, '_')) {
    if (character === '"' && depth === 0) quoted = !quoted;
    else if (quoted) kept += /[\s;=]/.test(character) ? '_' : character;
    else if (character === '(') depth++;
    else if (character === ')' && depth > 0) depth--;
    else if (depth === 0) kept += character;
  }
  return kept;
}
