// What a group lacks, each with the command or the setting that turns it on.
import { mayUseShell } from '../../hub/access/shell.ts';
import type { Group } from '../../hub/directory/groups.ts';
import { findChromium } from '../../servers/browser/find.ts';
import type { OffFeature } from '../../servers/status/off.ts';
import type { Deps } from '../build.ts';
import { isHidden, OPTIONAL_SERVERS } from './optional-servers.ts';

const NO_NETWORK = 'remove AGENT_NETWORK=none';

export function offFeatures(deps: Deps, group: Group): OffFeature[] {
  const { settings, catalog } = deps;
  const offline = settings.agents.network === 'none';
  const server = (name: string, isSetUp: boolean, turnOn: string): string | undefined => {
    if (isHidden(name, settings)) return undefined;
    if (!isSetUp) return turnOn;
    return catalog.upstream(name)?.offeredTo(group) ? undefined : `add ${group.id} to its \`_GROUPS\` setting`;
  };
  const ways = {
    ...Object.fromEntries(
      OPTIONAL_SERVERS.map((each) => [each.name, server(each.name, each.isSetUp(settings), each.turnOn)]),
    ),
    search: settings.web.search ? undefined : 'hubbub setup search',
    'spoken answers': settings.media.tts ? undefined : 'set TTS_URL',
    'making images and video': settings.media.sdcppUrl ? undefined : 'set SDCPP_URL',
    web: offline ? NO_NETWORK : undefined,
    browser: offline ? NO_NETWORK : browser(deps, group),
    shell: shell(deps, group),
    workspace: server('workspace', settings.workspace.areas.length > 0, 'set WORKSPACE_AREA_<NAME> to a folder'),
  };
  return Object.entries(ways).flatMap(([name, turnOn]) => (turnOn ? { name, turnOn } : []));
}

function browser({ settings }: Deps, group: Group): string | undefined {
  if (!group.browser) return `hubbub call groups_update '{"group": "${group.id}", "browser": true}'`;
  try {
    // One that the settings name and that fails is broken, which doctor says, and not off.
    if (!settings.web.browser.cloak && !settings.web.browser.path) findChromium(settings);
    return undefined;
  } catch {
    return 'install Chromium, or set BROWSER_PATH';
  }
}

function shell({ settings, sandbox }: Deps, group: Group): string | undefined {
  if (!sandbox.hasShell && settings.agents.sandbox === 'kubernetes')
    return 'have the cluster enforce its NetworkPolicy: `hubbub doctor` says what is open';
  if (!sandbox.hasShell) return 'start Docker, and set AGENT_SANDBOX=docker';
  if ((group.harness ?? settings.agents.harness) === 'lite')
    return `hubbub call groups_update '{"group": "${group.id}", "harness": "opencode"}'`;
  const allowed = mayUseShell({ tier: 'member', ask: false, toolLimits: group.tools ? [group.tools] : [] }, group);
  return allowed ? undefined : 'with groups_update, let no guests speak here, and list "shell" in the tools';
}
