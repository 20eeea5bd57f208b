import { z } from 'zod';
import type { Settings } from '../../hub/config/settings.ts';
import { LIFE_MS, type Logins } from '../../hub/dashboard/logins.ts';
import { tool, type BuiltinTool } from '../../hub/gateway/builtin.ts';
import { formatDuration } from '../../hub/runtime/time.ts';

export interface LoginLinkDeps {
  settings: Settings;
  logins: Logins;
  url: string;
}

export function loginLinkTool({ settings, logins, url }: LoginLinkDeps): BuiltinTool {
  return tool({
    name: 'login_link',
    description: `Make a link that signs in to the dashboard once, within ${formatDuration(LIFE_MS.code)}.`,
    input: z.object({}),
    needs: 'operator',
    effect: 'changes',
    run() {
      // A browser keeps the fragment to itself, so the code reaches no proxy's log.
      const link = `${(settings.hub.publicUrl ?? url).replace(/\/$/, '')}/#code=${logins.issue('code')}`;
      return { text: link, data: { link } };
    },
  });
}
