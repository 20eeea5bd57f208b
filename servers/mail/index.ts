// The owner's own mail, over IMAP and SMTP. The hub keeps none of it, and never expunges any.
import type { Settings } from '../../hub/config/settings.ts';
import { isAmong, type Groups } from '../../hub/directory/groups.ts';
import type { DocumentReader } from '../../hub/documents/reader.ts';
import { submit } from '../../hub/mail/smtp.ts';
import { SECOND_MS, systemClock, type Clock } from '../../hub/runtime/clock.ts';
import { describeError } from '../../hub/runtime/errors.ts';
import type { Health } from '../../hub/runtime/health.ts';
import type { Log } from '../../hub/runtime/log.ts';
import type { Sandbox } from '../../hub/sandboxes/sandbox.ts';
import type { MadeFileDeps } from '../made-file.ts';
import type { Server } from '../server.ts';
import { Account, Accounts } from './accounts.ts';
import { draft } from './draft.ts';
import { examine } from './folders.ts';
import { read } from './read.ts';
import { search } from './search.ts';
import { send } from './send.ts';
import { Sender } from './sender.ts';
import { mark, move } from './sorting.ts';

const CHECK_MS = 20 * SECOND_MS;

interface MailDeps extends MadeFileDeps {
  settings: Settings;
  groups: Groups;
  documents: DocumentReader;
  sandbox: Sandbox;
  timeZone: string;
  clock: Clock;
  log: Log;
}

export function server(given: MailDeps): Server {
  const accounts = new Accounts(given);
  const sender = new Sender({ ...given, accounts });
  const deps = { ...given, accounts, sender };
  return {
    name: 'mail',
    deferred: true,
    tools: [search(deps), read(deps), draft(deps), send(deps), move(deps), mark(deps)],
    offeredTo: (group) => accounts.all.some(({ groups }) => isAmong(group, groups)),
    health() {
      const problems = accounts.all.flatMap(({ name, problem }) => (problem ? `${name}: ${problem}` : []));
      return { name: 'mail', state: problems.length > 0 ? 'degraded' : 'ok', detail: problems.join(' ') || undefined };
    },
    start: () => sender.start(),
    close: () => sender.close(),
  };
}

export function check(settings: Settings): Promise<Health[]> {
  return Promise.all(settings.mail.accounts.map((own) => tryAccount(new Account(own, settings, systemClock))));
}

/** Logs in to both servers. */
async function tryAccount(account: Account): Promise<Health> {
  const signal = AbortSignal.timeout(CHECK_MS);
  const { smtp } = account.settings;
  const tries = await Promise.allSettled([
    account.imap(signal, (client) => examine(client, 'INBOX')),
    smtp ? submit(account, undefined, signal) : undefined,
  ]);
  const problems = new Set(tries.flatMap((each) => (each.status === 'rejected' ? describeError(each.reason) : [])));
  const name = `${account.name} (${account.address}${smtp ? '' : ', cannot send'})`;
  return problems.size > 0 ? { name, state: 'down', detail: [...problems].join(' ') } : { name, state: 'ok' };
}
