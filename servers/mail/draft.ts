// A draft leaves when the owner presses Send in a mail app, where a recipient, a file or words far down are easily
// overlooked. So one counts as a send to each recipient, unless it is a short answer to somebody whom the owner knows.
import type { ImapFlow } from 'imapflow';
import { visible } from '../../hub/approvals/cards.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Clock } from '../../hub/runtime/clock.ts';
import { ensureFolder, examine, folderFor, listFolders, uidsMatching } from './folders.ts';
import { formatId } from './ids.ts';
import { compose } from './outgoing.ts';
import { assessmentOf, refuseIfChanged } from './card.ts';
import { mailInput, prepare, type Prepared, type PrepareDeps } from './prepare.ts';
import { addressesOf, everyone } from './recipients.ts';

/** What a phone shows without scrolling. */
const SCREEN = { chars: 1000, lines: 25 };

export function draft(deps: PrepareDeps & { clock: Clock }): BuiltinTool {
  return tool({
    name: 'draft',
    description: 'Save a mail in Drafts, for the person to finish. Not a step before mail_send.',
    input: mailInput,
    needs: 'member',
    effect: 'changes',
    async assess(input, caller, signal) {
      const prepared = await prepare(deps, input, caller, signal);
      const { account, mail } = prepared;
      const foreseen = foreseenRecipients(prepared);
      const known =
        foreseen.length > 0 ? await account.imap(signal, (client) => correspondentsAmong(client, foreseen)) : [];
      const others = everyone(mail).filter((address) => !known.includes(address));
      const effects = others.map((destination) => ({ kind: 'sends', destination }) as const);
      return { ...assessmentOf('Save a draft', prepared, input.text), effects };
    },
    async run(input, { caller, signal, plan }) {
      const { account, mail } = await prepare(deps, input, caller, signal);
      refuseIfChanged(mail, plan);
      const { copy, messageId } = await compose(mail, new Date(deps.clock.now()));
      const id = await account.imap(signal, async (client) => {
        const folders = await listFolders(client);
        const folder = await ensureFolder(client, folders, folderFor(folders, 'Drafts'));
        const stored = await client.append(folder, copy, ['\\Draft', '\\Seen']);
        if (!stored) throw new Error('it did not take the draft');
        const validity = await examine(client, folder);
        const uid = stored.uid ?? (await uidsMatching(client, { header: { 'message-id': messageId } }))[0];
        return uid === undefined ? undefined : formatId({ account: account.name, folder, validity, uid });
      });
      return {
        text: `Saved in the Drafts of ${account.address}, and not sent.${id ? ` id: ${id}` : ''}`,
        data: { id },
      };
    },
  });
}

/** Of an answer that the owner sees whole at a glance, the recipients whom they would expect. */
function foreseenRecipients({ mail: { to, cc, subject, text, files }, expected }: Prepared): string[] {
  const lines = text.trimEnd().split(/\r?\n/);
  const fits = text.length <= SCREEN.chars && lines.length <= SCREEN.lines;
  // After a wide gap, a mail seems to have ended.
  const hides = /[\s\u2800]{9}/.test(text.trimEnd()) || lines.some((line) => visible(line) !== line);
  if (!expected || subject !== expected.subject || files.length > 0 || !fits || hides) return [];
  return [...to, ...cc].filter((address) => expected.people.includes(address));
}

/** Those of the addresses that a mail in Sent went to. */
async function correspondentsAmong(client: ImapFlow, addresses: string[]): Promise<string[]> {
  const sent = (await listFolders(client)).find(({ role }) => role === 'Sent');
  if (!sent) return [];
  await examine(client, sent.path);
  const known: string[] = [];
  for (const address of addresses) {
    const uids = (await uidsMatching(client, { or: [{ to: address }, { cc: address }] })).slice(-10);
    // IMAP also finds an address inside a longer one, or in a name.
    const rows = uids.length > 0 ? await client.fetchAll(uids, { envelope: true }, { uid: true }) : [];
    const people = rows.flatMap(({ envelope = {} }) => [...(envelope.to ?? []), ...(envelope.cc ?? [])]);
    if (addressesOf(people).includes(address)) known.push(address);
  }
  return known;
}
