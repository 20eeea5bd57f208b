// `hubbub server …`: third-party servers, through the running hub.
import { createInterface } from 'node:readline/promises';
import { z } from 'zod';
import { textOf } from '../hub/gateway/upstream.ts';
import { withHub } from './hub-client.ts';
import { print, printResult } from './output.ts';

interface Options {
  json?: boolean;
}

export async function listServers(options: Options): Promise<void> {
  printResult(await withHub((hub) => hub.demand('admin_servers')), options);
}

export async function reloadServers(options: Options): Promise<void> {
  printResult(await withHub((hub) => hub.demand('admin_reload')), options);
}

export async function removeServer(name: string, options: Options): Promise<void> {
  printResult(await withHub((hub) => hub.demand('admin_server_remove', { name })), options);
}

/** At a terminal the changes are shown first, and then the owner is asked. */
export function acceptServer(name: string, options: Options & { yes?: boolean }): Promise<void> {
  return withHub(async (hub) => {
    if (options.yes || options.json || !process.stdin.isTTY)
      return printResult(await hub.demand('admin_accept', { name }), options);
    const shown = await hub.demand('admin_accept', { name, dry_run: true });
    print(textOf(shown));
    const { digest } = z.object({ digest: z.string().optional() }).parse(shown.structuredContent);
    if (!digest) return;
    const lines = createInterface({ input: process.stdin, output: process.stdout });
    const answer = await lines.question('Accept? [y/N] ').catch(() => '');
    lines.close();
    if (!/^y(es)?$/i.test(answer.trim())) return print('They stay held.');
    await hub.demand('admin_accept', { name, digest });
    print('Accepted.');
  });
}
