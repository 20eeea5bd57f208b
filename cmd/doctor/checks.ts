// The checks of what a hub depends on. None takes a channel's message or changes a record.
import { findOpenCode } from '../../hub/harnesses/opencode/binary.ts';
import type { Channel } from '../../hub/channels/channel.ts';
import { needsContainer, unfitModel } from '../../hub/config/harnesses.ts';
import { findModel } from '../../hub/config/models.ts';
import type { Settings } from '../../hub/config/settings.ts';
import { MAIN_GROUP, type Group } from '../../hub/directory/groups.ts';
import { Speech } from '../../hub/inbound/speech.ts';
import { checkServer } from '../../hub/gateway/third-party/check.ts';
import { platformOf } from '../../hub/runtime/address.ts';
import { MINUTE_MS, SECOND_MS, systemClock } from '../../hub/runtime/clock.ts';
import { describeError } from '../../hub/runtime/errors.ts';
import type { Log } from '../../hub/runtime/log.ts';
import { checkBrowser } from '../../servers/browser/check.ts';
import { findChromium } from '../../servers/browser/find.ts';
import { checkEmbedding } from '../../servers/memory/embedding/check.ts';
import { OpenViking } from '../../servers/memory/openviking.ts';
import { libraryHealth, readLibrary } from '../../servers/skills/library.ts';
import { checkSearch } from '../../servers/web/search.ts';
import { checkWorkspace } from '../../servers/workspace/index.ts';
import { checkBudgetsArePriced } from '../../hub/models/price-check.ts';
import { tryTurn, type Trial } from '../trial.ts';
import { configuredChannels } from '../wiring/channels.ts';
import { isHidden, OPTIONAL_SERVERS, type OptionalServer } from '../wiring/optional-servers.ts';
import { openDriver, serverContainers } from '../wiring/sandbox.ts';
import { fail, fromHealth, ok, warn, type Finding } from './finding.ts';
import { serversAwake, type Live } from './live.ts';

const deadline = (): AbortSignal => AbortSignal.timeout(20 * SECOND_MS);

export interface Subject {
  settings: Settings;
  groups: Group[];
  hasOwner?: boolean;
  /** Unset while the hub is stopped. */
  live?: Live;
  /** Something listens at the hub's address, whether or not it has answered. */
  running: boolean;
  log: Log;
}

export async function checkModels({ settings, groups, live }: Subject): Promise<Finding[]> {
  const { model, fallback, providers } = settings.models;
  const { harness: usual } = settings.agents;
  const trials = new Map<string, Trial>();
  for (const user of [{ model, harness: usual }, ...groups]) {
    const harness = user.harness ?? usual;
    // A group has no fallback that its harness cannot speak to.
    const spare = fallback && findModel(fallback, providers);
    const fits = spare && 'provider' in spare && !unfitModel(harness, spare);
    for (const name of [user.model ?? model, fits && fallback])
      if (name) trials.set(`${name} ${harness}`, { model: name, harness });
  }
  const tryOut = async (trial: Trial): Promise<Finding> => {
    const { model: name, harness } = trial;
    const found = findModel(name, providers);
    if ('problem' in found) return fail('model', found.problem);
    const verdict = await tryTurn(settings, trial);
    if (verdict.kind === 'failed') return fail('model', verdict.reason);
    if (verdict.contextTokens) {
      const mend = `Set AI_CONTEXT_TOKENS=${verdict.contextTokens}.`;
      return fail('model', `Ollama gives ${name} less context than the hub counts on, and cuts prompts. ${mend}`);
    }
    if (verdict.kind === 'calls') return ok('model', `${name} called a tool on ${harness}`);
    if (harness === 'lite') return ok('model', `${name} answers the lite harness`);
    return fail('model', `${name} does not call tools. Choose a model that does, or set AGENT_HARNESS=lite.`);
  };
  // One after another, since each starts an agent and a local server holds one model at a time.
  const findings = await checkBudgetsArePriced(settings.models).then(
    (): Finding[] => [],
    (error: unknown) => [fail('budget', describeError(error))],
  );
  for (const trial of trials.values()) findings.push(await tryOut(trial));
  if (!model) return [fail('model', 'None is set. Run "hubbub setup", or put MODEL and its key in .env.'), ...findings];
  if (!live || live.model === (groups.find(({ id }) => id === MAIN_GROUP)?.model ?? model)) return findings;
  return [
    ...findings,
    live.model
      ? warn('model', `The running hub still uses ${live.model}. Restart it.`)
      : fail('model', 'The running hub was started without one. Restart it.'),
  ];
}

export async function checkSandbox({ settings, live, log }: Subject): Promise<Finding[]> {
  const { sandbox, harness } = settings.agents;
  const [own, ...agents] = live?.agents ?? [];
  let [health, hint] = [own, ''];
  if (!health && sandbox !== 'process') {
    try {
      health = await (await openDriver(settings, log)).check();
    } catch (error) {
      if (sandbox !== 'auto') return [fail('sandbox', describeError(error))];
      if (needsContainer(harness))
        return [fail('sandbox', `The ${harness} harness runs only in a container. ${describeError(error)}`)];
      hint = `. For a shell: ${describeError(error)}`;
    }
    // Where an engine answers, the hub takes it, whatever is wrong with the image.
    if (health?.state === 'down') return [fail('sandbox', health.detail ?? '')];
  }
  health ??= { name: 'sandbox', state: 'ok', detail: `process: the hub's tools only, no shell${hint}` };
  if (harness === 'opencode' && health.detail?.startsWith('process')) await findOpenCode(settings, log);
  return [
    // An engine that cannot set limits still runs agents.
    health.state === 'degraded' ? warn('sandbox', health.detail ?? '') : fromHealth(health),
    ...agents.filter(({ state }) => state === 'down' || state === 'degraded').map((each) => fromHealth(each, 'agents')),
  ];
}

export async function checkChannels({ settings, groups, hasOwner, live }: Subject): Promise<Finding[]> {
  const tryOut = async (channel: Channel): Promise<Finding[]> => {
    const tried = await channel.check?.(deadline());
    if (!tried) return [];
    if (tried.state !== 'ok') return [fromHealth(tried)];
    // Good credentials do not show that the hub is connected: another program may be taking its updates.
    const running = live?.channels.find(({ name }) => name === tried.name);
    if (live && !running) return [fail(tried.name, 'The running hub was started without it. Restart the hub.')];
    const rooms = groups.flatMap(({ chat }) => (chat && platformOf(chat) === channel.platform ? [chat] : []));
    const warnings = await Promise.all(rooms.map(async (chat) => channel.roomWarning?.(chat)));
    return [
      fromHealth(running && running.state !== 'ok' ? running : tried),
      ...warnings.flatMap((text) => (text ? [fail(tried.name, text)] : [])),
    ];
  };
  const channels = await configuredChannels(settings);
  const findings = (await Promise.all(channels.map(tryOut))).flat();
  if (channels.length === 0 || hasOwner !== false || settings.people.ownerAccounts.length > 0) return findings;
  const mend = `With the hub running, get a code from: hubbub call groups_invite '{"account_of": "owner"}'`;
  return [...findings, warn('owner', `No account is paired, so the bot answers nobody. ${mend}`)];
}

export async function checkServers({ settings, live, running, log }: Subject): Promise<Finding[]> {
  // Starting them beside a running hub would take its containers for leftovers.
  if (running && !live) return [];
  const deps = { settings, log, clock: systemClock, startInContainer: serverContainers(settings) };
  const awake = live && (await serversAwake(settings));
  const tryOut = async (server: Settings['servers'][number]): Promise<Finding> => {
    const health = awake ? awake.find(({ name }) => name === server.name) : await checkServer(server, deps);
    if (!health)
      return fail('servers', `${server.name}: the running hub does not have it. Run "hubbub server reload".`);
    const finding = fromHealth(health, 'servers');
    return health.state === 'degraded' && health.detail === server.warning ? { ...finding, level: 'warn' } : finding;
  };
  const own = [checkWorkspace(settings), libraryHealth((await readLibrary(settings.hub.dataDir)).problems)];
  return [
    ...(await Promise.all(settings.servers.map(tryOut))),
    ...own.filter(({ state }) => state !== 'ok').map((health) => fromHealth(health, 'servers')),
  ];
}

export async function checkOptionalServers({ settings, live }: Subject): Promise<Finding[]> {
  const tryOut = async (server: OptionalServer): Promise<Finding[]> => {
    const { name } = server;
    if (isHidden(name, settings)) {
      const own = `MCP_SERVER_${name.toUpperCase()}`;
      return [warn(name, `Your server ${own} hides the built-in "${name}" and its tools. Rename yours to have both.`)];
    }
    if (!server.isSetUp(settings)) return [];
    const found = (await (await server.load()).check(settings)).map((health) => fromHealth(health, name));
    // The running hub may know of a problem that its settings do not show.
    const known =
      found.every(({ level }) => level === 'ok') && live?.servers.find((each) => each.name === name)?.detail;
    return known ? [...found, warn(name, known)] : found;
  };
  const findings = OPTIONAL_SERVERS.map((server) =>
    tryOut(server).catch((error: unknown) => [fail(server.name, describeError(error))]),
  );
  return (await Promise.all(findings)).flat();
}

/** Search works without a model, so one that cannot be used is only a warning. */
export async function checkMemory({ settings }: Subject): Promise<Finding[]> {
  const { state, detail = '' } = await checkEmbedding(settings, AbortSignal.timeout(MINUTE_MS));
  return [(state === 'ok' ? ok : warn)('memory', detail)];
}

/** A sidecar that nobody has asked for is not missed. */
export async function checkSidecars({ settings }: Subject): Promise<Finding[]> {
  const { speech, memory, web } = settings;
  const [browser, search, ...checked] = await Promise.all([
    tryBrowser(settings),
    checkSearch(web),
    new Speech(speech).check(AbortSignal.timeout(MINUTE_MS)),
    memory.openViking && new OpenViking(memory.openViking, deadline).check(),
  ]);
  const searching = web.search
    ? fromHealth({ ...search, name: 'search' }, 'sidecars')
    : ok('sidecars', search.detail ?? '');
  return [...checked.flatMap((health) => (health ? [fromHealth(health, 'sidecars')] : [])), searching, browser];
}

/** Only a browser that the settings name has to work. */
async function tryBrowser(settings: Settings): Promise<Finding> {
  const { cloak, path } = settings.web.browser;
  if (cloak ?? path) return fromHealth(await checkBrowser(settings), 'sidecars');
  try {
    findChromium(settings);
  } catch {
    return ok('sidecars', 'no browser (install Chromium to give agents one)');
  }
  const finding = fromHealth(await checkBrowser(settings), 'sidecars');
  return finding.level === 'ok' ? finding : { ...finding, level: 'warn' };
}
