// A real Synapse on loopback, without federation, and accounts on it.
import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pythonEnvironment } from './install.ts';
import { freePort } from './serve.ts';
import { until } from './until.ts';

export const PASSWORD = 'password-for-tests';
const UNLIMITED = { per_second: 10_000, burst_count: 10_000 };

export type Synapse = Awaited<ReturnType<typeof startSynapse>>;

export async function startSynapse() {
  const python = join(
    await pythonEnvironment('synapse', ['matrix-synapse==1.163.2', 'matrix-nio[e2e]==0.26.0']),
    'python',
  );
  const folder = mkdtempSync(join(tmpdir(), 'hubbub-synapse-'));
  const url = `http://127.0.0.1:${await freePort()}`;
  writeFileSync(join(folder, 'config.yaml'), JSON.stringify(config(Number(new URL(url).port))));
  const child = spawn(python, ['-m', 'synapse.app.homeserver', '-c', 'config.yaml'], { cwd: folder });
  let output = '';
  for (const stream of [child.stdout, child.stderr]) stream.on('data', (chunk) => (output += String(chunk)));
  const exited = once(child, 'exit');
  const answers = () => {
    if (child.exitCode !== null) throw new Error(`Synapse did not start:\n${output}`);
    return fetch(`${url}/health`).catch(() => false);
  };
  await until(answers, 'Synapse to listen', 180_000);
  return {
    url,
    python,
    folder,
    /** A new account. Its id begins with `name`. */
    async register(name: string) {
      const username = `${name}-${randomBytes(3).toString('hex')}`;
      const request = { username, password: PASSWORD, auth: { type: 'm.login.dummy' } };
      return new Account(url, await callApi(url, '', 'POST', '/register', request));
    },
    async close() {
      child.kill('SIGKILL');
      await exited;
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

export class Account {
  readonly url: string;
  readonly id: string;
  readonly deviceId: string;
  readonly token: string;

  constructor(url: string, login: { user_id: string; device_id: string; access_token: string }) {
    this.url = url;
    this.id = login.user_id;
    this.deviceId = login.device_id;
    this.token = login.access_token;
  }

  api(method: string, path: string, body?: object) {
    return callApi(this.url, this.token, method, path, body);
  }

  async createRoom(invited: Account[], { encrypted = false, name = undefined as string | undefined } = {}) {
    const encryption = { type: 'm.room.encryption', content: { algorithm: 'm.megolm.v1.aes-sha2' } };
    const room = { name, invite: invited.map(({ id }) => id), initial_state: encrypted ? [encryption] : [] };
    return (await this.api('POST', '/createRoom', room)).room_id as string;
  }

  /** Sends an event as it is, without encryption. */
  async put(room: string, content: object, type = 'm.room.message') {
    return (await this.api('PUT', `/rooms/${room}/send/${type}/${crypto.randomUUID()}`, content)).event_id as string;
  }

  async isIn(room: string) {
    return (await this.api('GET', '/joined_rooms')).joined_rooms.includes(room) as boolean;
  }
}

async function callApi(url: string, token: string, method: string, path: string, body?: object): Promise<any> {
  const headers = token ? { authorization: `Bearer ${token}` } : undefined;
  const response = await fetch(`${url}/_matrix/client/v3${path}`, { method, headers, body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${method} ${path}: ${await response.text()}`);
  return response.json();
}

function config(port: number) {
  return {
    server_name: 'hub.test',
    listeners: [{ port, bind_addresses: ['127.0.0.1'], type: 'http', resources: [{ names: ['client'] }] }],
    database: { name: 'sqlite3', args: { database: ':memory:' } },
    media_store_path: 'media',
    max_upload_size: '1M',
    signing_key: `ed25519 a ${randomBytes(32).toString('base64url')}`,
    macaroon_secret_key: 'secret-for-tests',
    report_stats: false,
    trusted_key_servers: [],
    federation_domain_whitelist: [],
    enable_registration: true,
    enable_registration_without_verification: true,
    bcrypt_rounds: 4,
    rc_message: UNLIMITED,
    rc_registration: UNLIMITED,
    rc_room_creation: UNLIMITED,
    rc_joins: { local: UNLIMITED },
    rc_login: { address: UNLIMITED, account: UNLIMITED },
    rc_invites: { per_room: UNLIMITED, per_user: UNLIMITED, per_issuer: UNLIMITED },
  };
}
