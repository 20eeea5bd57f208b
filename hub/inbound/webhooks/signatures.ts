// Whether a delivery was signed with its hook's key, as GitHub or Standard Webhooks do it. Pure.
import { createHmac, hash, timingSafeEqual } from 'node:crypto';
import type { Hook } from '../../access/hooks.ts';
import { MINUTE_MS, SECOND_MS } from '../../runtime/clock.ts';

/** A signed delivery cannot be played again after this long. */
const TOLERANCE_MS = 5 * MINUTE_MS;

export type Header = (name: string) => string | undefined;

/** What is wrong with the delivery's signature, or `undefined` if it is right or its hook wants none. */
export function signatureFault(
  { signature, signingKey = '' }: Pick<Hook, 'signature' | 'signingKey'>,
  header: Header,
  body: Buffer,
  nowMs: number,
): string | undefined {
  if (!signature) return undefined;
  if (signature === 'github') {
    const expected = `sha256=${createHmac('sha256', signingKey).update(body).digest('hex')}`;
    return same(header('x-hub-signature-256') ?? '', expected) ? undefined : mismatch('X-Hub-Signature-256');
  }
  const [id, sentAt, signatures = ''] = ['id', 'timestamp', 'signature'].map((name) => standardHeader(header, name));
  const key = Buffer.from(signingKey.replace(/^whsec_/, ''), 'base64');
  const expected = `v1,${createHmac('sha256', key).update(`${id}.${sentAt}.`).update(body).digest('base64')}`;
  // While a sender changes keys, it signs with both.
  if (!signatures.split(' ').some((given) => same(given, expected))) return mismatch('Webhook-Signature');
  const fresh = Math.abs(Number(sentAt) * SECOND_MS - nowMs) <= TOLERANCE_MS;
  return fresh ? undefined : "Webhook-Timestamp is over 5 minutes from the hub's time. Check both clocks.";
}

/** Svix, which many services send through, uses the standard under its own name. */
export function standardHeader(header: Header, name: string): string | undefined {
  return header(`webhook-${name}`) ?? header(`svix-${name}`);
}

function mismatch(header: string): string {
  return `${header} is missing or does not match. Give the sender this hook's signing key.`;
}

function same(a: string, b: string): boolean {
  return timingSafeEqual(hash('sha256', a, 'buffer'), hash('sha256', b, 'buffer'));
}
