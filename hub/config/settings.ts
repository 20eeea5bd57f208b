// The environment and the .env file become typed settings here. Nothing outside this folder reads process.env.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describeError, Refusal } from '../runtime/errors.ts';
import { Secrets } from '../runtime/log.ts';
import { readAgents, type AgentSettings } from './agents.ts';
import { readCalendar, type CalendarSettings } from './calendar.ts';
import { withServersFrom, type ComposeReading } from './compose-file.ts';
import { readDiscord, type DiscordSettings } from './discord.ts';
import { readContainers, type ContainerSettings } from './containers.ts';
import { readEmail, withAllowedSenders, type EmailSettings } from './email.ts';
import { decodeText, parseEnvFile, type EnvFile } from './env-file.ts';
import { checkHarness } from './harnesses.ts';
import { readHub, type HubSettings } from './hub.ts';
import { readMail, type MailSettings } from './mail.ts';
import { readMatrix, type MatrixSettings } from './matrix.ts';
import { readMedia, type MediaSettings } from './media.ts';
import { readMemory, type MemorySettings } from './memory.ts';
import { readModels, type ModelSettings } from './models.ts';
import { readPeople, type PeopleSettings } from './people.ts';
import { Reader, type Environment } from './reader.ts';
import { readRepos, type Repo } from './repos.ts';
import { readServers, type ServerSettings } from './servers.ts';
import { readSpeech, type SpeechSettings } from './speech.ts';
import { readDatabases, type Database } from './sql.ts';
import { readSshHosts, type SshHost } from './ssh.ts';
import { readTelegram, type TelegramSettings } from './telegram.ts';
import { readWeb, type WebSettings } from './web.ts';
import { readWorkspace, type WorkspaceSettings } from './workspace.ts';

interface Areas {
  hub: HubSettings;
  people: PeopleSettings;
  models: ModelSettings;
  agents: AgentSettings;
  containers: ContainerSettings;
  web: WebSettings;
  workspace: WorkspaceSettings;
  repos: Repo[];
  memory: MemorySettings;
  speech: SpeechSettings;
  media: MediaSettings;
  servers: ServerSettings[];
  mail: MailSettings;
  sshHosts: SshHost[];
  databases: Database[];
  calendar: CalendarSettings;
  telegram?: TelegramSettings;
  email?: EmailSettings;
  discord?: DiscordSettings;
  matrix?: MatrixSettings;
}

function readAreas(read: Reader, environment: Environment): Areas {
  const hub = readHub(read, environment);
  const mail = readMail(read);
  const email = readEmail(read, mail);
  const people = withAllowedSenders(readPeople(read), email);
  const models = readModels(read, hub.dataDir);
  const agents = readAgents(read);
  checkHarness(read, agents, models);
  return {
    hub,
    people,
    memory: readMemory(read, environment),
    models,
    agents,
    web: readWeb(read),
    workspace: readWorkspace(read),
    repos: readRepos(read),
    speech: readSpeech(read),
    media: readMedia(read),
    servers: readServers(read),
    mail,
    sshHosts: readSshHosts(read),
    databases: readDatabases(read),
    calendar: readCalendar(read),
    telegram: readTelegram(read),
    email,
    discord: readDiscord(read),
    matrix: readMatrix(read),
    // Last, so that it knows the others' secrets.
    containers: readContainers(read, environment, agents.harness),
  };
}

export interface Source {
  environment: Environment;
  /** The folder whose .env file is read. */
  cwd: string;
}

export interface Settings extends Areas {
  /** What these settings were read from, for reading them again. */
  source: Source;
  /** Under Compose: where the project's .env is mounted, and how reading the servers from it went. */
  compose?: { file: string } & Omit<ComposeReading, 'environment'>;
  secrets: Secrets;
  /** What is wrong, a line each. A wrong value is left at its default. */
  problems: string[];
  warnings: string[];
  /** Every variable that was looked for. */
  variables: ReadonlySet<string>;
}

export function processSource(): Source {
  return { environment: process.env, cwd: process.cwd() };
}

/** The settings as far as they can be read, with their problems. `unset` names lines of .env to do without. */
export function readSettings(source: Source = processSource(), unset: string[] = []): Settings {
  const file = readEnvFile(join(source.cwd, '.env'));
  for (const name of unset) delete file.values[name];
  const set = Object.entries(source.environment).filter(([, value]) => value?.trim());
  const given = { ...file.values, ...Object.fromEntries(set) };
  const mounted = given.HUBBUB_COMPOSE_ENV;
  const { environment, ...reading } = mounted ? withServersFrom(mounted, given) : { environment: given, warnings: [] };
  const read = new Reader(environment, source.cwd);
  const areas = readAreas(read, environment);
  const secrets = new Secrets();
  for (const secret of read.secrets) secrets.add(secret);
  return {
    ...areas,
    source,
    compose: mounted ? { file: mounted, ...reading } : undefined,
    secrets,
    problems: [...file.problems, ...read.problems].map((problem) => secrets.hide(problem)),
    warnings: read.misspellings(new Set(Object.keys(file.values))),
    variables: read.known,
  };
}

/** The settings, or one refusal that lists everything wrong with them. */
export function loadSettings(source: Source = processSource()): Settings {
  const settings = readSettings(source);
  return refuseIfAny(settings.problems, settings);
}

/** The problems that could lead a command to the wrong hub, folder or engine. An unreadable line may be any setting. */
const OF_PLACES = /^(DATA_|HUB_|BACKUP_|PROMPTS_DIR|DOCKER_|AGENT_SANDBOX|AGENT_NAMESPACE)|\.env\b/;

/** For a command beside the hub, which a mistake in a model's or a channel's settings must not stop. */
export function loadCommandSettings(): Settings {
  const settings = readSettings();
  return refuseIfAny(
    settings.problems.filter((problem) => OF_PLACES.test(problem)),
    settings,
  );
}

function refuseIfAny(problems: string[], settings: Settings): Settings {
  if (problems.length === 0) return settings;
  const lines = [...problems, ...settings.warnings].map((line) => `  - ${line}`);
  throw new Refusal(['The settings need mending:', ...lines].join('\n'));
}

function readEnvFile(path: string): EnvFile {
  try {
    return parseEnvFile(existsSync(path) ? decodeText(readFileSync(path)) : '');
  } catch (error) {
    return { values: {}, problems: [`${path} cannot be read (${describeError(error)}). Make it a readable file.`] };
  }
}
