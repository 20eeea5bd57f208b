// A whole hub with a fake Telegram and a scripted model around it, all on loopback and in a folder of their own.
import { execFile, spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { startHub, type Hub } from '../../cmd/hub.ts';
import type { HarnessName } from '../../hub/config/agents.ts';
import { loadSettings } from '../../hub/config/settings.ts';
import { textOf } from '../../hub/gateway/upstream.ts';
import { NODE_OPTIONS } from '../../hub/runtime/package.ts';
import { scriptedHarness } from '../fakes/harness.ts';
import { FakeModel, MODEL_KEY } from '../fakes/model.ts';
import { BOT_TOKEN, FakeTelegram, type Place } from '../fakes/telegram.ts';
import { MovableClock } from './clock.ts';
import { until } from './until.ts';

export const ROOT = join(import.meta.dirname, '../..');
export const OWNER_TOKEN = 'owner-token-for-tests';

/** For the harnesses that cannot speak to a local server. */
export const HOSTED_MODELS: Record<string, string | undefined> = {
  'claude-code': 'anthropic/claude-sonnet-5-5',
  codex: 'openai/gpt-6-sol',
};

function hostedModel(harness: string, url: string) {
  const model = HOSTED_MODELS[harness];
  const provider = model?.split('/')[0]?.toUpperCase();
  return model ? { MODEL: model, [`${provider}_API_KEY`]: MODEL_KEY, [`${provider}_BASE_URL`]: url } : {};
}

export interface WorldOptions {
  /** Added to the settings. An empty value unsets one. */
  env?: Record<string, string>;
  /** `scripted` starts in no time; the others are the real ones. */
  harness?: 'scripted' | HarnessName;
  /** The hub gets a process of its own, which can be killed. Then there is no `hub`, and `clock` is not the hub's. */
  ownProcess?: boolean;
  /** Put before the command of a hub in its own process and of `cli`, such as one that enters a namespace. */
  prefix?: string[];
  /** When the clock starts, as an ISO time. */
  startAt?: string;
}

export class World {
  readonly folder = realpathSync(mkdtempSync(join(tmpdir(), 'hubbub-test-')));
  readonly dataDir = join(this.folder, 'data');
  readonly clock: MovableClock;
  readonly env: Record<string, string>;
  readonly telegram: FakeTelegram;
  readonly model: FakeModel;
  /** All that the hub has printed, across restarts. */
  output = '';
  url = '';
  hub!: Hub;
  process?: ChildProcess;
  readonly #options: WorldOptions;
  #clients: Client[] = [];
  #owner?: Promise<Client>;

  /** The hub is not started yet. The owner is `tg:42`. */
  static async create(options: WorldOptions = {}) {
    return new World(options, await FakeTelegram.start(), await FakeModel.start());
  }

  constructor(options: WorldOptions, telegram: FakeTelegram, model: FakeModel) {
    this.#options = options;
    this.telegram = telegram;
    this.model = model;
    this.clock = new MovableClock(options.startAt);
    const { harness = 'scripted' } = options;
    this.env = {
      PATH: process.env.PATH ?? '',
      HOME: this.folder,
      DATA_DIR: this.dataDir,
      HUB_PORT: '0',
      HUB_TOKEN: OWNER_TOKEN,
      TZ: 'UTC',
      OWNER: 'tg:42',
      TELEGRAM_BOT_TOKEN: BOT_TOKEN,
      TELEGRAM_API_ROOT: telegram.url,
      AI_PROVIDER_URL: model.url,
      AI_MODEL: 'test-model',
      AI_API_KEY: MODEL_KEY,
      // It has no speech endpoint, and keeps the hub from looking on the usual port.
      STT_URL: model.url,
      // Nothing is downloaded, and a script gets no request that its test has not made.
      EMBEDDING_MODEL: 'off',
      MCP_REGISTRY_URL: model.url,
      MEMORY_LEARN: 'false',
      BACKUP_KEEP: '0',
      AGENT_SANDBOX: 'process',
      AGENT_HARNESS: harness === 'scripted' ? 'opencode' : harness,
      ...hostedModel(harness, model.url),
      ...options.env,
    };
  }

  async start() {
    const scripted = (this.#options.harness ?? 'scripted') === 'scripted';
    if (this.#options.ownProcess)
      return this.#spawn(scripted ? ['test/support/scripted-hub.ts'] : ['cmd/hubbub.js', 'start']);
    const started: Promise<Hub> = startHub(loadSettings({ environment: this.env, cwd: this.folder }), {
      output: { write: (line) => (this.output += line) },
      clock: this.clock,
      harnesses: scripted ? { opencode: async () => scriptedHarness(() => started) } : undefined,
    });
    this.hub = await started;
    this.url = this.hub.url;
  }

  /** Resolves with the exit code of a hub in its own process. */
  async stop(signal: NodeJS.Signals = 'SIGTERM') {
    const { process: child } = this;
    const exited = child && child.exitCode === null && child.signalCode === null ? once(child, 'exit') : undefined;
    child?.kill(signal);
    this.#owner = undefined;
    await Promise.all(this.#clients.splice(0).map((client) => client.close()));
    await this.hub?.stop();
    await exited;
    return child?.exitCode;
  }

  async restart(signal?: NodeJS.Signals) {
    await this.stop(signal);
    await this.start();
  }

  async close() {
    await this.stop();
    await Promise.all([this.telegram.close(), this.model.close()]);
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }

  /** Writes in Telegram, and resolves with the text of the bot's next message in that chat. */
  async say(text: string, place: Place = {}) {
    this.telegram.write(text, place);
    return this.hear(place.chat ?? place.from);
  }

  async hear(chat?: number) {
    return (await this.telegram.next(chat)).text;
  }

  /** Resolves when the hub has dealt with all that it was sent, and has nothing left to run or send. */
  async settled() {
    const { inbox, tasks, outbox } = this.hub;
    await until(
      () => this.telegram.pending.length + inbox.chats().length + tasks.open().length + outbox.chats().length === 0,
      'the hub to settle',
    );
  }

  /** An MCP client, closed when the hub stops. */
  async connect(token = OWNER_TOKEN, path = '/mcp', options: ConstructorParameters<typeof Client>[1] = {}) {
    const client = new Client({ name: 'test', version: '1' }, options);
    const requestInit = { headers: { authorization: `Bearer ${token}` } };
    await client.connect(new StreamableHTTPClientTransport(new URL(this.url + path), { requestInit }));
    this.#clients.push(client);
    return client;
  }

  /** A token for the one turn that is running, as its agent has. */
  async agentToken() {
    const { session } = await until(() => this.model.requests.length > 0 && this.hub.sessions.turns()[0]);
    return this.hub.tokens.issueForAgent(session.groupId, new Map([[session.id, undefined]])).token;
  }

  /** Calls a tool over HTTP as the owner. */
  async call(name: string, args: Record<string, unknown> = {}) {
    const result = await (await (this.#owner ??= this.connect())).callTool({ name, arguments: args });
    return { text: textOf(result), data: result.structuredContent as any, isError: result.isError ?? false };
  }

  /** Runs the `hubbub` command with the hub's settings. */
  cli(args: string[], { input = '', env = {} } = {}) {
    return new Promise<{ code: number | null; stdout: string; stderr: string }>((resolve) => {
      const options = { cwd: this.folder, env: { ...this.env, ...env } };
      const child = execFile(
        ...this.#command('cmd/hubbub.js', args),
        { ...options, maxBuffer: 2 ** 28 },
        (_, stdout, stderr) => resolve({ code: child.exitCode, stdout, stderr }),
      );
      child.stdin?.end(input);
    });
  }

  #command(entry: string, args: string[]): [string, string[]] {
    const node = [process.execPath, ...(entry.endsWith('.ts') ? NODE_OPTIONS : [])];
    const [program = '', ...rest] = [...(this.#options.prefix ?? []), ...node, join(ROOT, entry), ...args];
    return [program, rest];
  }

  async #spawn([entry = '', ...args]: string[]) {
    const from = this.output.length;
    const child = spawn(...this.#command(entry, args), {
      cwd: this.folder,
      env: this.env,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    this.process = child;
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (this.output += String(chunk)));
    const listening = () => {
      if (child.exitCode !== null) throw new Error(`The hub did not start:\n${this.output.slice(from)}`);
      return /Hubbub \S+ is listening on (http:[^\s"]+)/.exec(this.output.slice(from))?.[1];
    };
    this.url = await until(listening, 'the hub to listen');
  }
}
