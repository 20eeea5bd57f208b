// Pairing codes that have been given out, and not used yet.
import { z } from 'zod';
import type { Directory } from '../../hub/directory/directory.ts';
import type { Pairing } from '../../hub/directory/pairing.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { Refusal } from '../../hub/runtime/errors.ts';

export interface InvitationDeps {
  pairing: Pairing;
  directory: Directory;
}

export function invitationTools({ pairing, directory }: InvitationDeps): BuiltinTool[] {
  return [
    tool({
      name: 'invitations',
      description: 'List the pairing codes that can still be used, without the codes themselves.',
      input: z.object({}),
      needs: 'operator',
      effect: 'reads',
      run() {
        const invitations = pairing.open().flatMap(({ id, expiresAt, ...invitee }) => {
          const known = 'personId' in invitee;
          const whom = 'personId' in invitee ? directory.people.get(invitee.personId) : invitee;
          const expires = new Date(expiresAt).toISOString();
          return whom?.name ? { id, name: whom.name, tier: whom.tier, known, expires } : [];
        });
        const lines = invitations.map(
          ({ id, name, tier, known, expires }) =>
            `${id}: ${known ? 'another account of' : `the new ${tier}`} ${name}, until ${expires}`,
        );
        return { text: lines.join('\n') || 'No invitation is open.', data: { invitations } };
      },
    }),
    tool({
      name: 'invitation_withdraw',
      description: 'Make a pairing code stop working.',
      input: z.object({ id: z.string() }),
      needs: 'operator',
      effect: 'changes',
      run({ id }) {
        if (!pairing.withdrawOne(id)) throw new Refusal('That invitation has been used, or has ended already.');
        return { text: 'The code no longer works.', data: { id } };
      },
    }),
  ];
}
