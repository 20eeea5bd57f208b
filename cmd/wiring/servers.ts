import { adminServer } from '../../servers/admin/index.ts';
import { browserServer } from '../../servers/browser/index.ts';
import { groupsServer } from '../../servers/groups/index.ts';
import { hooksServer } from '../../servers/hooks/index.ts';
import { memoryServer } from '../../servers/memory/index.ts';
import { messagingServer } from '../../servers/messaging/index.ts';
import type { Server } from '../../servers/server.ts';
import { serversServer } from '../../servers/servers/index.ts';
import { shellServer } from '../../servers/shell/index.ts';
import { skillsServer } from '../../servers/skills/index.ts';
import { statusServer } from '../../servers/status/index.ts';
import { tasksServer } from '../../servers/tasks/index.ts';
import { webServer } from '../../servers/web/index.ts';
import { workspaceServer } from '../../servers/workspace/index.ts';
import type { Deps } from '../build.ts';
import { offFeatures } from './features.ts';
import { isHidden, OPTIONAL_SERVERS } from './optional-servers.ts';

export async function builtinServers(deps: Deps): Promise<Server[]> {
  const { settings } = deps;
  const wanted = OPTIONAL_SERVERS.filter((each) => each.isSetUp(settings) && !isHidden(each.name, settings));
  const checkouts = (): Server['areas'] => optional.find(({ areas }) => areas)?.areas;
  const optional = await Promise.all(wanted.map(async (each) => (await each.load()).server({ ...deps, checkouts })));
  const servers: Server[] = [
    messagingServer(deps),
    tasksServer(deps),
    hooksServer(deps),
    groupsServer(deps),
    memoryServer(deps),
    statusServer({ ...deps, offFeatures: (group) => offFeatures(deps, group) }),
    webServer(deps),
    browserServer(deps),
    workspaceServer(deps, checkouts()),
    shellServer(deps),
    skillsServer(deps),
    serversServer(deps),
    ...optional,
  ].filter(({ name }) => !isHidden(name, settings));
  return [...servers, adminServer(deps, servers)];
}
