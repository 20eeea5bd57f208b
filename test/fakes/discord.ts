// Discord's gateway and REST API, version 10, with the limits and refusals that its documentation names.
import { createServer, type IncomingMessage } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { WebSocketServer, type WebSocket } from 'ws';
import type { DriverFile } from '../support/channel-contract.ts';
import { json } from '../support/serve.ts';
import { until } from '../support/until.ts';

export const DISCORD_TOKEN = 'discord.test.token';
export const BOT = { id: '1', username: 'Helper', bot: true };
export const [DIRECT, ROOM, THREAD, OTHER_ROOM] = ['10', '20', '21', '30'];
/** The role that Discord makes for a bot that is invited with rights. It has the bot's name. */
export const BOT_ROLE = '2';
export const GUILD = '5';
export const VIEW_CHANNEL = String(1 << 10);
const ROLES = [
  { id: BOT_ROLE, tags: { bot_id: BOT.id }, permissions: '0' },
  { id: '3', permissions: '0' },
  { id: '4', permissions: '8' },
  { id: GUILD, permissions: VIEW_CHANNEL },
];
const CHANNELS = [
  { id: DIRECT, type: 1 },
  { id: ROOM, type: 0 },
  { id: THREAD, type: 11, parent_id: ROOM },
  { id: OTHER_ROOM, type: 0 },
];
const MESSAGE_CONTENT = 1 << 15;
type Reply = [status: number, body?: unknown, headers?: object];
const INVALID: Reply = [400, { code: 50035, message: 'Invalid Form Body' }];

export class FakeDiscord {
  url = '';
  hasContentIntent = true;
  maySendVoice = true;
  away = false;
  linksExpired = false;
  joinedAt = new Date(0);
  maxFileBytes = 20 * 2 ** 20;
  /** How many of the next messages meet a rate limit. */
  limited = 0;
  /** The roles of each user who is in the server. */
  readonly members = new Map<string, string[]>();
  overwrites: { id: string; allow: string; deny: string }[] = [];
  readonly messages: any[] = [];
  /** Method and path of each request. */
  readonly requests: string[] = [];
  readonly #files: Uint8Array[] = [];
  readonly #sessions = new Map<WebSocket, number>();
  #lastId = 0n;
  #read = 0;
  readonly #server = createServer((request, response) => {
    void this.#answer(request).then(([status, body, headers]) => {
      if (body === undefined || body instanceof Uint8Array) response.writeHead(status).end(body);
      else json(response, status, body, headers);
    });
  });
  readonly #gateway = new WebSocketServer({ server: this.#server, verifyClient: () => !this.away });

  static async start() {
    const fake = new FakeDiscord();
    fake.#gateway.on('connection', (socket) => fake.#greet(socket));
    await new Promise<void>((resolve) => fake.#server.listen(0, '127.0.0.1', resolve));
    fake.url = `http://127.0.0.1:${(fake.#server.address() as AddressInfo).port}`;
    return fake;
  }

  get env() {
    return { DISCORD_TOKEN, DISCORD_API_ROOT: `${this.url}/api` };
  }

  get sent() {
    return this.messages.filter(({ author }) => author === BOT);
  }

  /** The bot's next message. */
  async next() {
    await until(() => this.sent.length > this.#read, 'a Discord message');
    return this.sent[this.#read++];
  }

  write(
    content: string,
    { channel = DIRECT, from = '99', file }: { channel?: string; from?: string; file?: DriverFile } = {},
  ) {
    const url = file && `${this.url}/attachments/${this.#files.push(file.bytes) - 1}`;
    const attachments = file ? [{ filename: file.name, content_type: file.mime, size: file.bytes.length, url }] : [];
    const mentions = content.includes(`<@${BOT.id}>`) ? [BOT] : [];
    const mention_roles = ROLES.map(({ id }) => id).filter((id) => content.includes(`<@&${id}>`));
    const author = { id: from, username: `user${from}` };
    return this.#create(channel, { author, content, attachments, mentions, mention_roles });
  }

  edit(message: any, content: string) {
    this.#dispatch('MESSAGE_UPDATE', Object.assign(message, { content, edited_timestamp: new Date().toISOString() }));
  }

  press(message: any, index: number) {
    const data = { custom_id: message.components[0].components[index].custom_id, component_type: 2 };
    const user = { id: '99', username: 'user99' };
    const where = { channel_id: message.channel_id, message };
    this.#dispatch('INTERACTION_CREATE', { id: this.#id(), type: 3, token: 'press', data, user, ...where });
  }

  goAway() {
    this.away = true;
    for (const socket of this.#gateway.clients) socket.terminate();
  }

  close() {
    this.goAway();
    this.#server.closeAllConnections();
    return new Promise((resolve) => this.#server.close(resolve));
  }

  #id() {
    const now = BigInt(Date.now() - 1_420_070_400_000) << 22n;
    this.#lastId = (now > this.#lastId ? now : this.#lastId) + 1n;
    return String(this.#lastId);
  }

  #create(channel: string, fields: object) {
    const message = { id: this.#id(), channel_id: channel, type: 0, edited_timestamp: null, ...fields };
    this.messages.push(message);
    this.#dispatch('MESSAGE_CREATE', message);
    return message;
  }

  #dispatch(t: string, d: object, sockets = [...this.#sessions.keys()]) {
    for (const socket of sockets) {
      const s = this.#sessions.get(socket)! + 1;
      this.#sessions.set(socket, s);
      socket.send(JSON.stringify({ op: 0, t, s, d }));
    }
  }

  #greet(socket: WebSocket) {
    socket.send(JSON.stringify({ op: 10, d: { heartbeat_interval: 41_250 } }));
    socket.on('close', () => this.#sessions.delete(socket));
    socket.on('message', (raw: Buffer) => {
      const { op, d } = JSON.parse(String(raw));
      if (op === 1) return socket.send(JSON.stringify({ op: 11 }));
      if (op !== 2) return socket.close(4003);
      if (d.token !== DISCORD_TOKEN) return socket.close(4004);
      if (d.intents & MESSAGE_CONTENT && !this.hasContentIntent) return socket.close(4014);
      this.#sessions.set(socket, 0);
      this.#dispatch('READY', { user: BOT, session_id: 'session', resume_gateway_url: this.url }, [socket]);
      const all = CHANNELS.map((each) => ({ ...each, last_message_id: this.#in(each.id).at(-1)?.id ?? null }));
      const [channels, threads] = [0, 11].map((kind) => all.filter(({ type }) => type === kind));
      const guild = { id: GUILD, joined_at: this.joinedAt.toISOString(), roles: ROLES, channels, threads };
      this.#dispatch('GUILD_CREATE', guild, [socket]);
    });
  }

  #in(channel: string) {
    return this.messages.filter(({ channel_id }) => channel_id === channel);
  }

  async #answer(request: IncomingMessage): Promise<Reply> {
    const { pathname, searchParams } = new URL(request.url!, this.url);
    const type = request.headers['content-type'] ?? '';
    const raw = new Response(await buffer(request), { headers: { 'content-type': type } });
    const route = `${request.method} ${decodeURIComponent(pathname).replace('/api/v10', '')}`;
    this.requests.push(route);
    if (this.away) return [503];
    if (pathname.startsWith('/attachments/'))
      return this.linksExpired ? [404] : [200, this.#files[Number(pathname.split('/')[2])]];
    if (request.headers.authorization !== `Bot ${DISCORD_TOKEN}`)
      return [401, { code: 0, message: '401: Unauthorized' }];
    const limit = { total: 1000, remaining: 999, reset_after: 1000, max_concurrency: 1 };
    if (route === 'GET /gateway/bot')
      return [200, { url: this.url.replace('http', 'ws'), shards: 1, session_start_limit: limit }];
    if (route === 'GET /applications/@me') return [200, { name: 'Helper', flags: this.hasContentIntent ? 1 << 19 : 0 }];
    if (route.startsWith('POST /interactions/')) return [204];

    if (route === `GET /guilds/${GUILD}`) return [200, { id: GUILD, owner_id: '99', roles: ROLES }];
    if (route.startsWith(`GET /guilds/${GUILD}/members/`)) {
      const roles = this.members.get(route.split('/')[4]!);
      return roles ? [200, { roles }] : [404, { code: 10007, message: 'Unknown Member' }];
    }

    const [, method, id, rest = ''] = /^(\w+) \/channels\/(\d+)(.*)$/.exec(route) ?? [];
    const channel = CHANNELS.find((each) => each.id === id);
    if (!channel) return [404, { code: 10003, message: 'Unknown Channel' }];
    if (rest === '')
      return [
        200,
        channel.id === DIRECT ? channel : { ...channel, guild_id: GUILD, permission_overwrites: this.overwrites },
      ];
    if (rest === '/typing') return [204];
    if (method === 'GET') {
      const after = this.#in(channel.id).filter((each) => BigInt(each.id) > BigInt(searchParams.get('after') ?? 0));
      const count = Number(searchParams.get('limit') ?? 50);
      return count > 100 ? INVALID : [200, after.slice(0, count).toReversed()];
    }
    const target = this.#in(channel.id).find((each) => each.id === rest.split('/')[2]);
    if (method !== 'POST' && !target) return [404, { code: 10008, message: 'Unknown Message' }];
    if (method === 'PUT') return [204];

    if (this.limited > 0) {
      this.limited--;
      const body = { message: 'You are being rate limited.', retry_after: 0.05, global: false };
      return [429, body, { 'retry-after': '0.05', 'x-ratelimit-scope': 'user' }];
    }
    const form = type.startsWith('multipart') ? await raw.formData() : undefined;
    const body = JSON.parse(form ? (form.get('payload_json') as string) : await raw.text());
    const upload = form?.get('files[0]') as File | undefined;
    if (upload && upload.size > this.maxFileBytes) return [413, { code: 40005, message: 'Request entity too large' }];
    if (!(body.content ?? target?.content)?.trim() && !upload)
      return [400, { code: 50006, message: 'Cannot send an empty message' }];
    if (body.content?.length > 2000 || body.nonce?.length > 25) return INVALID;
    if (body.components?.some((row: any) => row.components.length > 5)) return INVALID;
    if (body.flags & (1 << 13)) {
      const [{ duration_secs, waveform } = {} as any] = body.attachments ?? [];
      if (!this.maySendVoice) return [403, { code: 50013, message: 'Missing Permissions' }];
      if (body.content || !duration_secs || !waveform || !upload?.type.startsWith('audio/')) return INVALID;
    }
    if (method === 'PATCH') return [200, Object.assign(target, body)];
    const file = upload && { name: upload.name, bytes: await upload.bytes() };
    const earlier = body.enforce_nonce && this.sent.find(({ nonce }) => nonce === body.nonce);
    return [200, earlier || this.#create(channel.id, { ...body, author: BOT, file })];
  }
}
