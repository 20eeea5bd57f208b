// The built-in servers that exist only once they are set up. Until then none of their code is loaded.
import type { Settings } from '../../hub/config/settings.ts';
import type { Health } from '../../hub/runtime/health.ts';
import type { AreaSource } from '../../servers/areas.ts';
import type { Server } from '../../servers/server.ts';
import type { Deps } from '../build.ts';

export interface OptionalServer {
  name: string;
  isSetUp(settings: Settings): boolean;
  /** The command or the setting that turns it on. */
  turnOn: string;
  load(): Promise<{
    server(deps: Deps & { checkouts(): AreaSource | undefined }): Server;
    /** Tries what the settings name, for `doctor`. It changes nothing, and needs no running hub. */
    check(settings: Settings): Health[] | Promise<Health[]>;
  }>;
}

export const OPTIONAL_SERVERS: OptionalServer[] = [
  {
    name: 'mail',
    isSetUp: ({ mail }) => mail.accounts.length > 0,
    turnOn: 'hubbub setup mail',
    load: () => import('../../servers/mail/index.ts'),
  },
  {
    name: 'repos',
    isSetUp: ({ repos }) => repos.length > 0,
    turnOn: 'REPO_<NAME>_URL',
    load: () => import('../../servers/repos/index.ts'),
  },
  {
    name: 'ssh',
    isSetUp: ({ sshHosts }) => sshHosts.length > 0,
    turnOn: 'hubbub setup host',
    load: () => import('../../servers/ssh/index.ts'),
  },
  {
    name: 'sql',
    isSetUp: ({ databases }) => databases.length > 0,
    turnOn: 'SQL_<NAME>_URL',
    load: () => import('../../servers/sql/index.ts'),
  },
  {
    name: 'calendar',
    isSetUp: ({ calendar }) => calendar.accounts.length > 0,
    turnOn: 'hubbub setup calendar',
    load: () => import('../../servers/calendar/index.ts'),
  },
  // It needs no setting, and without ffmpeg a call is told how to get it.
  {
    name: 'media',
    isSetUp: () => true,
    turnOn: 'installing ffmpeg',
    load: () => import('../../servers/media/index.ts'),
  },
];

/** A built-in server never takes a name from one of the owner's. */
export function isHidden(name: string, { servers }: Settings): boolean {
  return servers.some((server) => server.name === name && !server.misnamed);
}
