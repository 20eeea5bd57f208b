// Adding and removing servers from the terminal and the dashboard, where the owner types the secrets themselves.
import { z } from 'zod';
import type { Settings } from '../../hub/config/settings.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import type { ServerChanges } from '../../hub/gateway/third-party/adding/index.ts';
import { linesOf, notesOn, propose, wishSchema } from '../../hub/gateway/third-party/adding/proposal.ts';

export interface ServerChangeDeps {
  settings: Settings;
  serverChanges: ServerChanges;
}

export function serverChangeTools({ settings, serverChanges }: ServerChangeDeps): BuiltinTool[] {
  return [
    tool({
      name: 'server_add',
      description: 'Add a third-party server to .env, and start it.',
      input: wishSchema.extend({
        trust: z.enum(['trusted', 'limited', 'untrusted']).optional(),
        allow_reading: z.boolean().optional().describe('Its read-only tools need no approval'),
        typed: z.record(z.string(), z.string()).optional().describe('The secrets, by name'),
        dry_run: z.boolean().optional().describe('Only show its variables, and which secrets it takes'),
      }),
      secrets: ['typed', 'env'],
      needs: 'operator',
      effect: 'changes',
      async run({ trust, allow_reading: allowReading, typed, dry_run: dryRun, ...wish }, { signal }) {
        const more = { ...(trust && { TRUST: trust }), ...(allowReading && { ALLOW_READING: 'true' }) };
        const proposal = await propose(wish, more, settings, signal);
        if (!dryRun) return { text: await serverChanges.add(proposal, typed), data: { name: wish.name } };
        serverChanges.checkAdding(proposal);
        // People do put keys in `env`, and a result is kept in the journal.
        const given = Object.keys(wish.env ?? {}).map((name) => `_ENV_${name}=`);
        const lines = linesOf(proposal).map((line) =>
          given.some((name) => line.includes(name)) ? line.replace(/=.*/s, '=...') : line,
        );
        const notes = notesOn(proposal, settings);
        const { secrets, entry } = proposal;
        return { text: [...lines, ...notes].join('\n'), data: { lines, notes, secrets, version: entry?.version } };
      },
    }),
    tool({
      name: 'server_remove',
      description: 'Stop a third-party server, and take it out of .env.',
      input: z.object({ name: z.string().trim().toLowerCase() }),
      needs: 'operator',
      effect: 'destructive',
      run: async ({ name }) => ({ text: await serverChanges.remove(name), data: { name } }),
    }),
  ];
}
