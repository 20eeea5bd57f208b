// Builds the hub from the bottom up. Each module is handed those below it, and takes what its own type names.
import { Addresses } from '../hub/access/addresses.ts';
import { Hooks } from '../hub/access/hooks.ts';
import { AuditLog } from '../hub/access/audit-log.ts';
import { Journal } from '../hub/access/journal.ts';
import { Grants } from '../hub/approvals/grants.ts';
import { Questions } from '../hub/approvals/questions.ts';
import { Rights } from '../hub/access/rights.ts';
import { ensureOwnerToken, Tokens } from '../hub/access/tokens.ts';
import type { Seat } from '../hub/harnesses/agents/pool.ts';
import type { Harness } from '../hub/harnesses/harness.ts';
import type { Runtime } from '../hub/config/images.ts';
import { Harnesses, type HarnessLoaders } from '../hub/harnesses/harnesses.ts';
import { Sessions } from '../hub/sessions/sessions.ts';
import { attachedFiles } from '../hub/turns/attached-files.ts';
import { ContextBuilder } from '../hub/turns/context.ts';
import type { OwnSite } from '../hub/sandboxes/gate.ts';
import { ShellMarks } from '../hub/sandboxes/marks.ts';
import type { Sandbox } from '../hub/sandboxes/sandbox.ts';
import type { Channels } from '../hub/channels/channel.ts';
import type { LocalChannel } from '../hub/channels/local/index.ts';
import { Prompts } from '../hub/config/prompts.ts';
import type { Settings } from '../hub/config/settings.ts';
import { Logins } from '../hub/dashboard/logins.ts';
import { Directory } from '../hub/directory/directory.ts';
import { Pairing } from '../hub/directory/pairing.ts';
import { AnswerIntake } from '../hub/inbound/answer-intake.ts';
import { Answers } from '../hub/approvals/answers.ts';
import { Attachments } from '../hub/inbound/attachments.ts';
import { Commands } from '../hub/inbound/commands.ts';
import { DocumentReader } from '../hub/documents/reader.ts';
import { Delivery } from '../hub/outbound/delivery.ts';
import { Onboarding } from '../hub/inbound/onboarding.ts';
import { Intake } from '../hub/inbound/intake.ts';
import { PrivateChats } from '../hub/inbound/private-chats.ts';
import { Requests } from '../hub/inbound/requests.ts';
import { Retention } from '../hub/retention/index.ts';
import { Router } from '../hub/inbound/router.ts';
import { Scheduler } from '../hub/schedules/scheduler.ts';
import { Speech } from '../hub/inbound/speech.ts';
import { Finisher } from '../hub/turns/finisher.ts';
import { requestBytes } from '../hub/turns/request-size.ts';
import { Runner } from '../hub/turns/runner.ts';
import { WaitingNotice } from '../hub/turns/waiting-notice.ts';
import { Worker } from '../hub/turns/worker.ts';
import { Catalog } from '../hub/gateway/catalog.ts';
import { ClientApprovals } from '../hub/approvals/client-approvals.ts';
import { Gateway } from '../hub/gateway/gateway.ts';
import { AgentResults } from '../hub/gateway/results.ts';
import { ServerChanges } from '../hub/gateway/third-party/adding/index.ts';
import { serverContext } from '../hub/gateway/third-party/context.ts';
import { ThirdPartyServers } from '../hub/gateway/third-party/index.ts';
import { Budgets } from '../hub/models/budgets.ts';
import { Models } from '../hub/models/models.ts';
import { Usage } from '../hub/models/usage.ts';
import { Caps } from '../hub/access/caps.ts';
import { Files } from '../hub/queue/files.ts';
import { Generations } from '../hub/queue/generations.ts';
import { Inbox } from '../hub/inbound/inbox.ts';
import { SignIns } from '../hub/oauth/sign-ins.ts';
import { Outbox } from '../hub/outbound/outbox.ts';
import { Messenger } from '../hub/outbound/messenger.ts';
import { Recalls } from '../hub/turns/recalls.ts';
import { Schedules } from '../hub/schedules/schedules.ts';
import { Tasks } from '../hub/queue/tasks.ts';
import { Transcript } from '../hub/queue/transcript.ts';
import type { Clock } from '../hub/runtime/clock.ts';
import type { Log } from '../hub/runtime/log.ts';
import type { Store } from '../hub/store/store.ts';
import type { HubHealth } from '../servers/status/index.ts';
import { serverContainers } from './wiring/sandbox.ts';

/** What has been opened before the hub is built. */
export interface Opened {
  settings: Settings;
  store: Store;
  channels: Channels;
  local: LocalChannel;
  sandbox: Sandbox;
  /** Where this machine reaches the hub's listener. */
  url: string;
  /** Harnesses that take the place of the hub's own. */
  harnessLoaders?: HarnessLoaders;
  announce: (text: string) => void;
  clock: Clock;
  log: Log;
}

export type Deps = ReturnType<typeof withMotion>;

export function buildHub(opened: Opened): Deps {
  return withMotion(withAgents(withGateway(withRecords(opened))));
}

function withRecords(opened: Opened) {
  const { settings, store, channels, clock } = opened;
  const { timeZone } = settings.hub;
  const directory = new Directory(store, (platform) => channels.has(platform));
  const ownerToken = ensureOwnerToken(settings.hub);
  const tokens = new Tokens(store, clock, ownerToken);
  const hooks = new Hooks(store, clock);
  const ownSites: OwnSite[] = [];
  const deps = {
    ...opened,
    timeZone,
    requestBytes: requestBytes(settings, directory.groups),
    secrets: settings.secrets,
    prompts: new Prompts(settings.hub.promptsDir),
    directory,
    groups: directory.groups,
    pairing: new Pairing(store, directory.people, clock),
    inbox: new Inbox(store, clock),
    transcript: new Transcript(store, clock),
    tasks: new Tasks(store, clock),
    recalls: new Recalls(store, clock),
    outbox: new Outbox(store, clock),
    files: new Files(settings.hub.dataDir),
    documents: new DocumentReader(),
    speech: new Speech(settings.speech),
    generations: new Generations(store, clock),
    shellMarks: new ShellMarks(store, opened.sandbox),
    ownSites,
    schedules: new Schedules(store),
    tokens,
    logins: new Logins(store, clock, ownerToken),
    signIns: new SignIns(clock),
    hooks,
    rights: new Rights(directory, tokens, hooks),
    journal: new Journal(store, clock),
    questions: new Questions(store, clock),

    grants: new Grants(store, clock),
    addresses: new Addresses(store, clock),
    usage: new Usage(store, clock, timeZone),
  };
  const messenger = new Messenger(deps);
  const auditLog = new AuditLog(deps);
  return { ...deps, messenger, auditLog, sessions: new Sessions(deps), caps: new Caps({ ...deps, messenger }) };
}

function withGateway(deps: ReturnType<typeof withRecords>) {
  const budgets = new Budgets({ ...deps, settings: deps.settings.models });
  const models = new Models({
    ...deps,
    budgets,
    settings: deps.settings.models,
    harness: deps.settings.agents.harness,
  });
  const catalog = new Catalog();
  const agentResults = new AgentResults(deps.prompts);
  const gateway = new Gateway({ ...deps, catalog, agentResults, clientApprovals: new ClientApprovals(deps) });
  const thirdParty = new ThirdPartyServers({ ...deps, catalog, startInContainer: serverContainers(deps.settings) });
  const serverChanges = new ServerChanges({ ...deps, catalog, thirdParty });
  return { ...deps, budgets, models, catalog, gateway, thirdParty, serverChanges };
}

function withAgents(deps: ReturnType<typeof withGateway>) {
  const { settings, channels, sandbox, catalog } = deps;
  const contextBuilder = new ContextBuilder({ ...deps, settings: settings.hub, attachedFiles: attachedFiles(deps) });
  contextBuilder.addSource(serverContext(deps));
  const pooled = { ...deps, seats: new Set<Seat>() };
  const acp = (runtime: Runtime) => async (): Promise<Harness> =>
    (await import('../hub/harnesses/acp/index.ts')).acpHarness(pooled, runtime);
  const harnesses = new Harnesses({
    opencode: async () => (await import('../hub/harnesses/opencode/index.ts')).openCodeHarness(pooled),
    'claude-code': acp('claude-code'),
    codex: acp('codex'),
    adk: acp('adk'),
    acp: acp('acp'),
    lite: async () => new (await import('../hub/harnesses/lite/index.ts')).LiteHarness(deps),
    ...deps.harnessLoaders,
  });
  const runner = new Runner({ ...deps, settings: settings.agents, contextBuilder, harnesses });
  const health = (): HubHealth => ({
    channels: [...channels.values()].map((channel) => channel.health()),
    agents: [sandbox.health(), ...runner.health(), ...harnesses.health()],
    // A built-in server is worth a line only when something is wrong with it.
    servers: [
      ...catalog.upstreams().filter((server) => server.trust === 'builtin' && server.health().state !== 'ok'),
      ...deps.thirdParty.all(),
    ].map((server) => server.health()),
  });
  return { ...deps, contextBuilder, harnesses, runner, health };
}

function withMotion(deps: ReturnType<typeof withAgents>) {
  const { settings } = deps;
  const answers = new Answers(deps);
  const onboarding = new Onboarding(deps);
  const worker = new Worker({ ...deps, settings: settings.agents, finisher: new Finisher(deps) });
  const privateChats = new PrivateChats({ ...deps, worker });
  const router = new Router({
    ...deps,
    answerIntake: new AnswerIntake({ ...deps, answers }),
    onboarding,
    worker,
    privateChats,
    commands: new Commands(deps),
    attachments: new Attachments(deps),
    requests: new Requests(deps),
    assistantName: settings.hub.assistantName,
  });
  return {
    ...deps,
    answers,
    onboarding,
    privateChats,
    intake: new Intake({ ...deps, router }),
    worker,
    waitingNotice: new WaitingNotice(deps),
    scheduler: new Scheduler(deps),
    retention: new Retention(deps),
    delivery: new Delivery(deps),
  };
}
