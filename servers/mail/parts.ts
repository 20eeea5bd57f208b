// A mail's parts, told from its structure, so that its words can be fetched without its files.
import type { ImapFlow, MessageStructureObject } from 'imapflow';
import { bodyOf } from '../../hub/mail/body.ts';
import { parseMail } from '../../hub/mail/headers.ts';
import { counted, oneLine } from '../../hub/runtime/text.ts';

/** Text parts beyond these count as attachments. */
const MAX_TEXT_PARTS = 10;
/** A plain part this short, beside HTML this long, may only say "This mail needs HTML". */
const STUB = { plainBytes: 200, htmlBytes: 2000 };

export interface Part {
  /** Its number, as IMAP has it. */
  key: string;
  name: string;
  mime: string;
  sizeBytes: number;
  node: MessageStructureObject;
}

export interface Parts {
  texts: Part[];
  attachments: Part[];
}

export function partsOf(root: MessageStructureObject | undefined): Parts {
  const leaves = (root ? leavesOf(root) : []).map(partOf);
  const texts = leaves.filter(({ node }) => isWords(node)).slice(0, MAX_TEXT_PARTS);
  return { texts, attachments: leaves.filter((part) => !texts.includes(part) && !part.mime.endsWith('-signature')) };
}

function leavesOf(node: MessageStructureObject): MessageStructureObject[] {
  if (!node.type.startsWith('multipart/')) return [node];
  const children = (node.childNodes ?? []).map(leavesOf);
  if (node.type !== 'multipart/alternative') return children.flat();
  // One version of the words, and the files of all: an invitation or Apple Mail's attachments hang in an alternative.
  const worded = children.filter((leaves) => leaves.some(isWords));
  const [plain, richest] = [worded.find(([first]) => first?.type === 'text/plain'), worded.at(-1)];
  const sizeOf = (leaves: MessageStructureObject[] = []): number => leaves.find(isWords)?.size ?? 0;
  const isStub = sizeOf(plain) < 5 || (sizeOf(plain) < STUB.plainBytes && sizeOf(richest) > STUB.htmlBytes);
  const chosen = isStub ? richest : plain;
  return children.flatMap((leaves) =>
    leaves === chosen ? leaves : leaves.filter((leaf) => !isWords(leaf) && !/^text\/.+html$/.test(leaf.type)),
  );
}

const nameOf = ({ dispositionParameters, parameters }: MessageStructureObject): string | undefined =>
  dispositionParameters?.filename ?? parameters?.name;

function isWords(node: MessageStructureObject): boolean {
  return /^text\/(plain|html)$/.test(node.type) && node.disposition !== 'attachment' && !nameOf(node);
}

function partOf(node: MessageStructureObject): Part {
  const { part: key = '1', type, size = 0, encoding, envelope } = node;
  const name = nameOf(node) ?? (envelope ? `${envelope.subject ?? 'mail'}.eml` : 'unnamed');
  // Base64 holds 57 bytes in a line of 78.
  const sizeBytes = encoding === 'base64' ? Math.round((size * 57) / 78) : size;
  return { key, name: oneLine(name, 200), mime: oneLine(type, 100), sizeBytes, node };
}

export function describeSize(bytes: number): string {
  if (bytes < 2 ** 10) return counted(bytes, 'byte');
  return bytes < 2 ** 20 ? `${Math.round(bytes / 2 ** 10)} kB` : `${(bytes / 2 ** 20).toFixed(1)} MB`;
}

/** The words of these parts of mails in the open folder, by UID. Mails that are built alike share one request. */
export async function fetchWords(
  client: ImapFlow,
  wanted: { uid: number; texts: Part[] }[],
  maxBytesOf: (part: Part) => number,
): Promise<Map<number, string>> {
  const requestOf = ({ texts }: { texts: Part[] }): { key: string; maxLength: number }[] =>
    texts.map((part) => ({ key: part.key, maxLength: maxBytesOf(part) }));
  const words = new Map<number, string>();
  for (const alike of Map.groupBy(wanted, (mail) => JSON.stringify(requestOf(mail))).values()) {
    const bodyParts = alike.slice(0, 1).flatMap(requestOf);
    if (bodyParts.length === 0) continue;
    const rows = await client.fetchAll(
      alike.map(({ uid }) => uid),
      { uid: true, bodyParts },
      { uid: true },
    );
    for (const { uid, texts } of alike) {
      const fetched = rows.find((row) => row.uid === uid && row.bodyParts)?.bodyParts;
      const decoded: string[] = [];
      for (const part of texts) decoded.push(await decode(part, fetched?.get(part.key)));
      words.set(uid, decoded.filter(Boolean).join('\n\n'));
    }
  }
  return words;
}

/** With its type and its encoding above it, a part is a mail that the parser can read. */
async function decode({ node }: Part, bytes: Buffer = Buffer.alloc(0)): Promise<string> {
  const { type, encoding = '7bit', parameters = {} } = node;
  const known = ['charset', 'format', 'delsp'].flatMap((name) =>
    parameters[name] ? `; ${name}=${oneLine(parameters[name], 40)}` : [],
  );
  const head = `Content-Type: ${type}${known.join('')}\r\nContent-Transfer-Encoding: ${oneLine(encoding, 40)}\r\n\r\n`;
  return bodyOf(await parseMail(Buffer.concat([Buffer.from(head), bytes])));
}
