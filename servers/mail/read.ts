// Reading a mail, its files and its thread. Folders are opened read-only, so nothing is marked as read.
import { isUtf8 } from 'node:buffer';
import type { ImapFlow } from 'imapflow';
import { z } from 'zod';
import { MODEL_IMAGE } from '../../hub/documents/pictures.ts';
import type { DocumentReader } from '../../hub/documents/reader.ts';
import { tool, type BuiltinTool, type ToolOutput } from '../../hub/gateway/builtin.ts';
import { bodyOf } from '../../hub/mail/body.ts';
import { parseMail } from '../../hub/mail/headers.ts';
import { describeError, Refusal } from '../../hub/runtime/errors.ts';
import { excerpt, oneLine } from '../../hub/runtime/text.ts';
import { handOver, type MadeFileDeps } from '../made-file.ts';
import { pageInput, pageOf } from '../paging.ts';
import type { Accounts } from './accounts.ts';
import { mailIdInput, parseId } from './ids.ts';
import { fetchWords, type Part } from './parts.ts';
import { dataOf, describeFile, describePeople, download, findStored, headline, type StoredMail } from './stored.ts';
import { threadOf, type Thread } from './thread.ts';

const MAX_TEXT_MB = 2;
/** The files whose text comes with their mail. Others, and the rest of these, are read one at a time. */
const WITH_MAIL = { files: 5, fileBytes: 5 * 2 ** 20, chars: 6000 };
const THREAD_MAIL_CHARS = 4000;
/** Model providers take no larger one. */
const MAX_IMAGE_BYTES = 3.5 * 2 ** 20;

interface ReadDeps extends MadeFileDeps {
  accounts: Accounts;
  documents: DocumentReader;
  timeZone: string;
}

export function read(deps: ReadDeps): BuiltinTool {
  return tool({
    name: 'read',
    description: 'Read a mail with its attachments and its thread. It stays unread.',
    input: z.object({
      id: mailIdInput,
      attachment: z.coerce.string().optional().describe('Its number or name: read this alone, whole'),
      as_file: z.boolean().optional().describe('Hand that attachment to the person'),
      page: pageInput,
    }),
    needs: 'member',
    effect: 'reads',
    outside: true,
    async run({ id: written, attachment, as_file: asFile, page }, { caller, signal }) {
      const id = parseId(written);
      const account = deps.accounts.pick(caller, id.account);
      if (!attachment && !asFile) {
        const fetched = await account.imap(signal, async (client) => fetchWhole(client, await findStored(client, id)));
        return showWhole(deps, fetched, { page, signal });
      }
      const file = await account.imap(signal, async (client) => {
        const mail = await findStored(client, id);
        const part = attachmentOf(mail, attachment ?? '');
        return { ...part, content: await download(client, mail, part) };
      });
      const { name, mime, content } = file;
      if (asFile) return handOver(deps, caller, { name, mime, bytes: content });
      if (MODEL_IMAGE.test(mime) && content.length <= MAX_IMAGE_BYTES)
        return { text: name, content: [{ type: 'image', mimeType: mime, data: content.toString('base64') }] };
      return pageOf(await fileText(deps.documents, file, signal), 'mail_read', page);
    },
  });
}

function attachmentOf({ attachments }: StoredMail, written: string): Part {
  const found = attachments.find(({ name }) => name === written) ?? attachments[Number(written) - 1];
  if (found) return found;
  const known = oneLine(attachments.map(({ name }, index) => `${index + 1}. ${name}`).join(', '), 2000);
  throw new Refusal(known ? `Name one of its attachments: ${known}.` : 'That mail has no attachment.');
}

interface Fetched {
  mail: StoredMail;
  text: string;
  contents: Map<Part, Buffer>;
  thread: Thread;
}

async function fetchWhole(client: ImapFlow, mail: StoredMail): Promise<Fetched> {
  const { id, texts, attachments } = mail;
  const maxBytes = (MAX_TEXT_MB * 2 ** 20) / texts.length;
  const words = (await fetchWords(client, [{ uid: id.uid, texts }], () => Math.floor(maxBytes))).get(id.uid) ?? '';
  const isCut = texts.some(({ node }) => (node.size ?? 0) > maxBytes);
  const text = isCut ? `${words}\n[The hub cut this: only ${MAX_TEXT_MB} MB of a mail's text are read.]` : words;
  const readable = attachments.filter(
    ({ mime, sizeBytes }) => !/^(image|audio|video)\//.test(mime) && sizeBytes <= WITH_MAIL.fileBytes,
  );
  const contents = new Map<Part, Buffer>();
  for (const part of readable.slice(0, WITH_MAIL.files)) contents.set(part, await download(client, mail, part));
  return { mail, text, contents, thread: await threadOf(client, mail) };
}

async function showWhole(
  { documents, timeZone }: ReadDeps,
  { mail, text, contents, thread }: Fetched,
  { page, signal }: { page?: number; signal: AbortSignal },
): Promise<ToolOutput> {
  const sections = [`${headOf(mail, timeZone)}\n\n${text}`];
  for (const [part, content] of contents) {
    const number = mail.attachments.indexOf(part) + 1;
    const whole = await fileText(documents, { ...part, content }, signal).catch(whyUnread);
    const shown = excerpt(whole, WITH_MAIL.chars, `Read attachment ${number} for all of it.`);
    sections.push(`=== Attachment ${number}: ${part.name} ===\n${shown}`);
  }
  if (thread.gap) sections.push(`[${thread.gap}]`);
  for (const other of thread.others) {
    const when = other.mail.arrivedMs > mail.arrivedMs ? 'Later' : 'Earlier';
    const shown = excerpt(other.text, THREAD_MAIL_CHARS, 'Read it by its id for all of it.');
    sections.push(`=== ${when} in the thread ===\n${headOf(other.mail, timeZone)}\n\n${shown}`);
  }
  const shown = pageOf(sections.join('\n\n'), 'mail_read', page);
  const others = thread.others.map((other) => dataOf(other.mail, timeZone));
  return { text: shown.text, data: { ...dataOf(mail, timeZone), ...shown.data, thread: others } };
}

function headOf(mail: StoredMail, timeZone: string): string {
  const data = dataOf(mail, timeZone);
  const replyTo = describePeople(mail.envelope.replyTo).join(', ');
  const fields = {
    From: data.from,
    // IMAP repeats the sender where a mail names no other.
    'Reply-To': replyTo === data.from ? '' : replyTo,
    To: data.to.join(', '),
    Cc: data.cc.join(', '),
    Bcc: describePeople(mail.envelope.bcc).join(', '),
    Subject: data.subject,
    Attachments: mail.attachments.map((part, index) => `${index + 1}. ${describeFile(part)}`).join(', '),
  };
  const lines = Object.entries(fields).flatMap(([name, value]) => (value ? `${name}: ${oneLine(value, 3000)}` : []));
  return [headline(data), ...lines].join('\n');
}

/** An enclosed mail is read with its own files, but not with a mail that it encloses in turn. */
async function fileText(
  documents: DocumentReader,
  file: Part & { content: Buffer },
  signal: AbortSignal,
): Promise<string> {
  const { name, mime, content } = file;
  if (mime !== 'message/rfc822' && !/\.eml$/i.test(name)) return documents.text(inUnicode(file), name, signal);
  const mail = await parseMail(content);
  const texts = [
    `From: ${oneLine(mail.from?.text ?? '', 300)}\nSubject: ${oneLine(mail.subject ?? '', 300)}`,
    await bodyOf(mail),
  ];
  for (const [index, { filename = 'unnamed', content: bytes }] of mail.attachments.entries()) {
    const text =
      index < WITH_MAIL.files ? await documents.text(bytes, filename, signal).catch(whyUnread) : '[Not read.]';
    texts.push(`--- Its attachment ${oneLine(filename, 200)} ---\n${text}`);
  }
  return texts.join('\n\n');
}

/** A text file's bytes cannot tell which old charset they are in, but its mail may. */
function inUnicode({ mime, node, content }: Part & { content: Buffer }): Buffer {
  const charset = node.parameters?.charset ?? '';
  const declared =
    /^(koi8-[ru]|windows-125[0-8]|iso-8859-[2-8]|iso-8859-15|shift_jis|euc-(jp|kr)|gb(k|2312|18030)|big5)$/i;
  const isOld = mime.startsWith('text/') && declared.test(charset) && !isUtf8(content);
  return isOld ? Buffer.from(new TextDecoder(charset).decode(content)) : content;
}

/** One bad file must not keep its mail from being read. */
function whyUnread(error: unknown): string {
  return `[${describeError(error)}]`;
}
