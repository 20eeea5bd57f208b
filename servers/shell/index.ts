// How an agent asks for sites for its shell. The answer's grants are what opens them, so the call has nothing left to do.
import { z } from 'zod';
import { groupHasShell, siteNamed } from '../../hub/access/shell.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { tool, type BuiltinServer } from '../../hub/gateway/builtin.ts';
import type { Sandbox } from '../../hub/sandboxes/sandbox.ts';

const sitesOf = (written: string[]): string[] => [...new Set(written.map(siteNamed))];

export function shellServer({
  settings: { agents },
  sandbox,
}: {
  settings: Settings;
  sandbox: Sandbox;
}): BuiltinServer {
  const allow = tool({
    name: 'allow',
    description: 'Ask to let your shell reach these hosts. Name all that the job needs at once.',
    input: z.object({ sites: z.array(z.string().trim().max(300)).min(1).max(30) }),
    needs: 'member',
    only: 'agents',
    effect: 'changes',
    assess(input) {
      const sites = sitesOf(input.sites);
      return {
        subject: sites.join(', '),
        summary: `Let the shell reach ${sites.join(', ')}`,
        effects: sites.map((destination) => ({ kind: 'connects', destination })),
      };
    },
    run(input) {
      const sites = sitesOf(input.sites);
      return { text: `The shell may reach ${sites.join(', ')}. Run the command again.`, data: { sites } };
    },
  });
  return {
    name: 'shell',
    tools: [allow],
    offeredTo: (group) => sandbox.hasShell && agents.network === 'ask' && groupHasShell(group, agents.harness),
  };
}
