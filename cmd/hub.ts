// Starts a hub and stops it again. What is opened first is closed last, also when the start fails half way.
import { rmSync } from 'node:fs';
import { join } from 'node:path';
import type { HarnessLoaders } from '../hub/harnesses/harnesses.ts';
import type { Channel, ChannelHost } from '../hub/channels/channel.ts';
import { LocalChannel } from '../hub/channels/local/index.ts';
import type { Settings } from '../hub/config/settings.ts';
import { COMMANDS } from '../hub/inbound/commands.ts';
import { InProcessUpstream } from '../hub/gateway/in-process.ts';
import { checkBudgetsArePriced } from '../hub/models/price-check.ts';
import { systemClock, type Clock } from '../hub/runtime/clock.ts';
import { describeError } from '../hub/runtime/errors.ts';
import { writeAtomically } from '../hub/runtime/files.ts';
import { listen, localUrl } from '../hub/runtime/http.ts';
import { createLog, type LogOutput } from '../hub/runtime/log.ts';
import { VERSION } from '../hub/runtime/package.ts';
import { fullDiskRefusal, lockFolder, openStore } from '../hub/store/open.ts';
import { finishRestore } from '../hub/store/restoring.ts';
import { startDailyBackups } from './backup/daily.ts';
import { buildHub, type Deps } from './build.ts';
import { urlFile } from './hub-client.ts';
import { configuredChannels } from './wiring/channels.ts';
import { buildRoutes, type Routes } from './wiring/routes.ts';
import { openSandbox } from './wiring/sandbox.ts';
import { MIGRATIONS } from './wiring/schema.ts';
import { builtinServers } from './wiring/servers.ts';

export interface HubOptions {
  output: LogOutput;
  /** Shows what the owner must see, such as a pairing code. By default it goes to `output`, at any log level. */
  announce?: (text: string) => void;
  clock?: Clock;
  harnesses?: HarnessLoaders;
  /** Awaited when all is opened and loaded, and nothing has been taken in or done yet. */
  beforeWork?: (deps: Deps) => Promise<void>;
}

export interface Hub extends Deps {
  stop(): Promise<void>;
}

export async function startHub(
  settings: Settings,
  { output, announce = announcer(settings, output), clock = systemClock, harnesses, beforeWork }: HubOptions,
): Promise<Hub> {
  const { dataDir, host } = settings.hub;
  const log = createLog(settings.hub.log, settings.secrets, output);
  for (const warning of settings.warnings) log.warn('system', warning);
  await checkBudgetsArePriced(settings.models);

  const opened = new AsyncDisposableStack();
  try {
    opened.defer(lockFolder(dataDir));
    finishRestore(dataDir);
    const store = openStore(dataDir, MIGRATIONS);
    opened.defer(() => store.close());

    // The port is taken before anything moves. Requests that come early wait for the routes.
    const ready = Promise.withResolvers<Routes>();
    const listener = await listen(settings.hub, async (...request) => (await ready.promise).main(...request), log);
    opened.defer(() => listener.close());
    const url = localUrl(host, listener.port);
    writeAtomically(urlFile(dataDir), `${url}\n`);
    opened.defer(() => rmSync(urlFile(dataDir), { force: true }));

    const sandbox = await openSandbox({
      settings,
      url,
      route: async (...request) => (await ready.promise).agents(...request),
      log,
    });
    opened.defer(() => sandbox.close());
    const local = new LocalChannel();
    const channels = new Map(
      [local, ...(await configuredChannels(settings))].map((channel) => [channel.platform, channel]),
    );
    const deps = buildHub({
      settings,
      store,
      channels,
      local,
      sandbox,
      url,
      harnessLoaders: harnesses,
      announce,
      clock,
      log,
    });
    deps.onboarding.applySettings(settings.people);
    if (settings.people.initialGroup) deps.onboarding.addInitialRoom(settings.people.initialGroup);
    opened.defer(() => deps.catalog.close());
    const servers = await builtinServers(deps);
    await beforeWork?.(deps);
    for (const server of servers) {
      deps.catalog.add(new InProcessUpstream(server, log));
      for (const source of server.context ?? []) deps.contextBuilder.addSource(source);
      server.start?.();
    }
    deps.thirdParty.start();
    opened.defer(() => deps.thirdParty.stop());
    const routes = buildRoutes(deps);
    opened.defer(() => routes.close());

    setInMotion(deps, opened);
    opened.defer(startDailyBackups(deps));
    ready.resolve(routes);
    log.info('system', `Hubbub ${VERSION} is listening on ${url}`, { data: dataDir, sandbox: sandbox.health().detail });
    if (!settings.models.model)
      log.warn('system', 'No model is set. Put MODEL and its key, or AI_PROVIDER_URL and AI_MODEL, in .env.');
    // The terminal is a channel too, and needs no pairing.
    if (channels.size > 1 && !deps.directory.people.hasOwner()) deps.onboarding.inviteOwner();
    return { ...deps, stop: () => opened.disposeAsync() };
  } catch (error) {
    await opened.disposeAsync();
    throw fullDiskRefusal(error, dataDir) ?? error;
  }
}

function announcer({ hub, secrets }: Settings, output: LogOutput): (text: string) => void {
  return (text) => createLog({ ...hub.log, level: 'info' }, secrets, output).info('system', text);
}

function setInMotion(deps: Deps, opened: AsyncDisposableStack): void {
  const { channels, groups, sessions, harnesses, log } = deps;
  groups.on(
    'deleted',
    (id) => void harnesses.release(id).catch((error: unknown) => log.warn('system', describeError(error))),
  );
  sessions.on('pruned', (groupId) => harnesses.prune(groupId));
  sessions.start();
  opened.defer(() => harnesses.close());

  // Channels are the last to stop, so that what is on its way out can still leave.
  const stopping = new AbortController();
  const running = [...channels.values()].map((channel) => channel.run(hostFor(channel, deps), stopping.signal));
  opened.defer(async () => {
    stopping.abort();
    await Promise.all(running);
  });
  const { delivery, answers, waitingNotice, scheduler, worker, intake, retention } = deps;
  for (const service of [delivery, answers, waitingNotice, scheduler, worker, intake, retention]) {
    service.start();
    opened.defer(() => service.stop());
  }
}

function hostFor(
  { platform }: Channel,
  { settings, intake, inbox, directory, pairing, clock, log }: Deps,
): ChannelHost {
  return {
    accept: (events, cursor) => intake.accept(platform, events, cursor),
    cursor: () => inbox.cursor(platform),
    knows: (account) => directory.people.withAccount(account) !== undefined,
    awaitsPairing: () => !directory.people.hasOwner() || pairing.hasOpenCode(),
    privateTo: (chat) => {
      const person = directory.people.withPrivateChat(chat);
      return person && directory.people.accountsOf(person.id);
    },
    commands: COMMANDS,
    folder: join(settings.hub.dataDir, 'channels', platform),
    clock,
    log,
  };
}
