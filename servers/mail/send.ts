import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { Caller } from '../../hub/access/caller.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { canonicalAddress } from '../../hub/mail/headers.ts';
import { Refusal } from '../../hub/runtime/errors.ts';
import type { z } from 'zod';
import { assessmentOf, refuseIfChanged } from './card.ts';
import { mailIdInput } from './ids.ts';
import { mailInput, prepare, prepareDraft, type Prepared, type PrepareDeps } from './prepare.ts';
import { everyone } from './recipients.ts';
import type { Sender } from './sender.ts';

interface SendDeps extends PrepareDeps {
  sender: Sender;
  settings: Settings;
}

const sendInput = mailInput.extend({ draft: mailIdInput.optional().describe("A draft's id: send it as it is") });

export function send(deps: SendDeps): BuiltinTool {
  return tool({
    name: 'send',
    description: 'Send, answer or forward a mail as the person. The hub shows it to them first, so do not ask.',
    input: sendInput,
    needs: 'member',
    effect: 'destructive',
    async assess(input, caller, signal) {
      const prepared = await sendable(deps, input, caller, signal);
      // One for each address, so that a grant for one recipient covers no other.
      const effects = everyone(prepared.mail).map((destination) => ({ kind: 'mails', destination }) as const);
      return { ...assessmentOf('Send a mail', prepared, input.text), effects };
    },
    async run(input, { caller, signal, plan }) {
      const prepared = await sendable(deps, input, caller, signal);
      refuseIfChanged(prepared.mail, plan);
      const { messageId, rejected, filed } = await deps.sender.send(prepared, signal);
      const to = everyone(prepared.mail).filter((address) => !rejected.includes(address));
      const sentences = [
        `Sent to ${to.join(', ')}.`,
        rejected.length > 0 && `It was NOT sent to ${rejected.join(', ')}, which the server refused. Say so.`,
        !filed && 'Its copy is not in Sent yet; the hub keeps trying.',
      ];
      return { text: sentences.filter(Boolean).join(' '), data: { messageId, to, rejected } };
    },
  });
}

async function sendable(
  deps: SendDeps,
  { draft, ...input }: z.infer<typeof sendInput>,
  caller: Caller,
  signal: AbortSignal | undefined,
): Promise<Prepared> {
  const { account: _, ...changes } = input;
  if (draft && Object.values(changes).flat().some(Boolean))
    throw new Refusal('A draft is sent as it is. Give "draft" alone, or write the mail without it.');
  const prepared = await (draft ? prepareDraft(deps, draft, caller, signal) : prepare(deps, input, caller, signal));
  const { smtp, variable } = prepared.account.settings;
  if (!smtp) throw new Refusal(`This account cannot send until the owner sets ${variable}_SMTP_ADDR. Save a draft.`);
  const recipients = everyone(prepared.mail);
  if (recipients.length === 0) throw new Refusal('The mail has no recipient. Give "to".');
  // It would arrive with the owner's signature, as their own request or their yes.
  const hub = deps.settings.email && canonicalAddress(deps.settings.email.from.address);
  const mailbox = (address = ''): string => address.replace(/\+[^@]*/, '');
  if (recipients.some((address) => mailbox(address) === mailbox(hub)))
    throw new Refusal(`${hub} is the hub's own address, and no mail is sent there. Leave it out.`);
  return prepared;
}
