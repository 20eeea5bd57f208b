// A real Dovecot, an SMTP server and a DNS server, on loopback and in a folder of their own.
import { execFileSync, spawn, type ChildProcess } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { chmodSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { connect, createServer, type AddressInfo, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { callbackify } from 'node:util';
import { ImapFlow } from 'imapflow';
import { simpleParser, type ParsedMail } from 'mailparser';
import { SMTPServer } from 'smtp-server';
import type { FakeOAuth } from '../fakes/oauth.ts';
import { ANN, DKIM_RECORD, HUB } from './mail.ts';
import { freePort } from './serve.ts';
import { until } from './until.ts';

export const PASSWORD = 'mailbox-password';
/** The owner's second account. */
export const WORK = 'ann@work.example';
const USERS = [HUB, ANN, WORK];

interface Options {
  idle?: boolean;
  /** Dovecot also speaks TLS, with a certificate that it signed itself: by STARTTLS, and from the start at `imapsUrl`. */
  tls?: boolean;
  /** Both servers also take its access tokens. */
  oauth?: FakeOAuth;
}

export class MailServers {
  /** What the hub has sent, with its envelope's recipients. */
  readonly sent: (ParsedMail & { recipients: string[] })[] = [];
  dnsFails = false;
  /** While it is set, the SMTP server answers each mail with 550 and this text. */
  refusal?: string;
  /** Runs once the SMTP server has a mail, and before it says so. */
  onSent?: (source: Buffer) => unknown;
  /** The host that every domain's MX record names. */
  mx?: string;
  #oauth?: FakeOAuth;
  readonly #folder = mkdtempSync(join(tmpdir(), 'hubbub-mail-'));
  readonly #dns = createSocket('udp4');
  readonly #smtp = new SMTPServer({
    closeTimeout: 100,
    disableReverseLookup: true,
    authMethods: ['PLAIN', 'LOGIN', 'XOAUTH2'],
    onAuth: ({ username = '', password, accessToken = '' }, _, done) => {
      const byToken = username === this.#oauth?.user && this.#oauth.accessTokens.has(accessToken);
      if (byToken || (USERS.includes(username) && password === PASSWORD)) done(null, { user: username });
      else done(new Error('Wrong password'));
    },
    onRcptTo: ({ address }, _, done) => done(address.startsWith('nobody@') ? new Error('No such user') : undefined),
    onData: (stream, { envelope }, done) => {
      const recipients = envelope.rcptTo.map(({ address }) => address);
      const take = async () => {
        const source = await buffer(stream);
        if (this.refusal) throw Object.assign(new Error(this.refusal), { responseCode: 550 });
        this.sent.push({ ...(await simpleParser(source)), recipients });
        await this.onSent?.(source);
      };
      callbackify(take)((error) => done(error));
    },
  }).on('error', () => {});
  readonly #relays: Server[] = [];
  #imapPort = 0;
  #imapsPort = 0;
  #dovecot?: ChildProcess;
  #read = 0;

  static async start({ idle = true, tls = false, oauth }: Options = {}) {
    const servers = new MailServers();
    servers.#oauth = oauth;
    await servers.#start(idle, tls);
    return servers;
  }

  get env() {
    return {
      EMAIL_IMAP_ADDR: `127.0.0.1:${this.#imapPort}`,
      EMAIL_SMTP_ADDR: `127.0.0.1:${(this.#smtp.server.address() as AddressInfo).port}`,
      EMAIL_DNS_SERVER: `127.0.0.1:${this.#dns.address().port}`,
      EMAIL_USERNAME: HUB,
      EMAIL_PASSWORD: PASSWORD,
    };
  }

  get imapsUrl() {
    return `imaps://127.0.0.1:${this.#imapsPort}`;
  }

  get certificateFile() {
    return join(this.#folder, 'cert');
  }

  /** The settings of an account of the owner's, for the `mail` server. */
  account(name = 'HOME', user = ANN): Record<string, string> {
    const { EMAIL_IMAP_ADDR: IMAP_ADDR, EMAIL_SMTP_ADDR: SMTP_ADDR } = this.env;
    const values = Object.entries({ IMAP_ADDR, SMTP_ADDR, USERNAME: user, PASSWORD });
    return Object.fromEntries(values.map(([suffix, value]) => [`MAIL_${name}_${suffix}`, value]));
  }

  /** Puts a mail into a folder of the owner's. */
  async store(source: Buffer, { folder = 'INBOX', flags = Array<string>(), at = new Date(), user = ANN } = {}) {
    await this.imap((client) => client.append(folder, source, flags, at), user);
  }

  /** What a folder of the owner's holds, with mail that waits to be expunged. */
  contents(folder: string, user = ANN) {
    return this.imap(async (client) => {
      const { exists } = await client.mailboxOpen(folder, { readOnly: true });
      const rows = exists > 0 ? await client.fetchAll('1:*', { source: true, flags: true }) : [];
      const flagsOf = (flags = new Set<string>()) => [...flags].filter((flag) => flag !== '\\Recent').toSorted();
      return Promise.all(
        rows.map(async (row) => ({ ...(await simpleParser(row.source!)), flags: flagsOf(row.flags) })),
      );
    }, user);
  }

  maildirOf(user: string) {
    return join(this.#folder, 'mail', user, 'Maildir');
  }

  /** Puts a mail into the hub's inbox. */
  deliver(source: Buffer, arrivedAt?: Date) {
    return this.imap((client) => client.append('INBOX', source, [], arrivedAt));
  }

  async imap<T>(use: (client: ImapFlow) => Promise<T>, user = HUB) {
    const auth = { user, pass: PASSWORD };
    const client = new ImapFlow({
      host: '127.0.0.1',
      port: this.#imapPort,
      secure: false,
      doSTARTTLS: false,
      auth,
      logger: false,
    });
    await client.connect();
    const result = await use(client);
    await client.logout();
    return result;
  }

  /** An address at which Dovecot's answers are rewritten, to stand for a server with other habits. */
  async imapWith(rewrite: (answer: string) => string) {
    const relay = createServer((near) => {
      const far = connect(this.#imapPort, '127.0.0.1').setEncoding('latin1');
      far.on('data', (answer: string) => near.write(rewrite(answer), 'latin1'));
      far.on('error', () => {}).on('close', () => near.destroy());
      near.on('error', () => {}).pipe(far);
    });
    this.#relays.push(relay);
    await new Promise<void>((resolve) => relay.listen(0, '127.0.0.1', resolve));
    return `127.0.0.1:${(relay.address() as AddressInfo).port}`;
  }

  /** Breaks the SMTP server's connections without a word. */
  dropSmtp() {
    for (const connection of this.#smtp.connections) (connection as any)._socket.destroy();
  }

  /** The hub's next mail. */
  async next() {
    await until(() => this.sent.length > this.#read, 'a mail from the hub');
    return this.sent[this.#read++]!;
  }

  async startDovecot() {
    const options = { stdio: 'ignore', detached: true } as const;
    this.#dovecot = spawn('/usr/sbin/dovecot', ['-F', '-c', join(this.#folder, 'dovecot.conf')], options);
    await until(() => this.#listens(), 'Dovecot to listen');
  }

  /** Ends its whole process group, and with it every open session. */
  async stopDovecot() {
    const dovecot = this.#dovecot;
    this.#dovecot = undefined;
    if (!dovecot?.pid) return;
    process.kill(-dovecot.pid, 'SIGKILL');
    await once(dovecot, 'exit');
    // Its login processes hold the port too, and can end after it.
    await until(async () => !(await this.#listens()), 'Dovecot to leave its port');
    rmSync(join(this.#folder, 'run/master.pid'), { force: true });
  }

  /** With Dovecot stopped: makes it number the mail anew, under another UIDVALIDITY. */
  renumber() {
    rmSync(join(this.maildirOf(HUB), '../index'), { recursive: true });
    writeFileSync(join(this.maildirOf(HUB), 'dovecot-uidlist'), '3 V7 N1\n');
  }

  async close() {
    await this.stopDovecot();
    this.#dns.close();
    for (const relay of this.#relays) relay.close();
    await new Promise<void>((resolve) => this.#smtp.close(resolve));
    rmSync(this.#folder, { recursive: true, force: true, maxRetries: 5 });
  }

  #listens() {
    return new Promise((resolve) => {
      const socket = connect(this.#imapPort, '127.0.0.1', () => resolve(socket.destroy()));
      socket.on('error', () => resolve(false));
    });
  }

  async #start(idle: boolean, tls: boolean) {
    const folder = this.#folder;
    [this.#imapPort, this.#imapsPort] = [await freePort(), await freePort()];
    const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=imap -keyout key -out cert';
    if (tls)
      execFileSync('openssl', [...request.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1'], {
        cwd: folder,
        stdio: 'ignore',
      });
    const ssl = `ssl = yes; ssl_cert = <${folder}/cert; ssl_key = <${folder}/key`;
    mkdirSync(join(folder, 'mail'));
    chmodSync(folder, 0o755);
    chmodSync(join(folder, 'mail'), 0o777);
    writeFileSync(join(folder, 'passwd'), USERS.map((user) => `${user}:{PLAIN}${PASSWORD}\n`).join(''));
    const introspection = `introspection_url = ${this.#oauth?.url}/introspect; introspection_mode = post
      username_attribute = email; active_attribute = active; active_value = true\n`;
    writeFileSync(join(folder, 'oauth2'), introspection.replaceAll(';', '\n'));
    const byToken = `auth_mechanisms = plain xoauth2; passdb {; driver = oauth2; mechanisms = xoauth2; args = ${folder}/oauth2; }`;
    // The folders have a German provider's names, so that only their attributes tell what they are.
    const special = Object.entries({ Sent: 'Gesendet', Drafts: 'Vorlagen', Trash: 'Eimer', Junk: 'Werbung' }).map(
      ([use, name]) => `mailbox ${name} {; auto = subscribe; special_use = \\${use}; }`,
    );
    const config = `base_dir = ${folder}/run; state_dir = ${folder}/state; log_path = ${folder}/log
      listen = 127.0.0.1; protocols = imap; ${tls ? ssl : 'ssl = no'}; auth_failure_delay = 0; mail_fsync = never
      mail_location = maildir:~/Maildir:INDEX=~/index; ${idle ? '' : 'imap_capability = IMAP4rev1'}
      ${this.#oauth ? byToken : ''}
      passdb {; driver = passwd-file; mechanisms = plain; args = ${folder}/passwd; }
      namespace inbox {; inbox = yes; ${special.join(';')}; }
      userdb {; driver = static; args = uid=nobody gid=nogroup home=${folder}/mail/%u; }
      service anvil {; chroot =; }
      service imap-login {; chroot =; inet_listener imap {; port = ${this.#imapPort}; }
        inet_listener imaps {; port = ${tls ? this.#imapsPort : 0}; }; }\n`;
    writeFileSync(join(folder, 'dovecot.conf'), config.replaceAll(';', '\n'));
    this.#dns.on('message', (query, { port }) =>
      this.#dns.send(dnsAnswer(query, this.dnsFails, this.mx), port, '127.0.0.1'),
    );
    await new Promise<void>((resolve) => this.#dns.bind(0, '127.0.0.1', resolve));
    await new Promise<void>((resolve) => this.#smtp.listen(0, '127.0.0.1', resolve));
    await this.startDovecot();
  }
}

/** The DKIM record or the MX record for any name, or a server failure. */
function dnsAnswer(query: Buffer, fails: boolean, mx = 'mx.example.org') {
  const question = query.subarray(12, query.indexOf(0, 12) + 5);
  const head = Buffer.from([query[0]!, query[1]!, 0x81, fails ? 0x82 : 0x80, 0, 1, 0, fails ? 0 : 1, 0, 0, 0, 0]);
  const type = question.at(-3)!;
  const sized = (text: string) => [text.length, ...Buffer.from(text)];
  const data = type === 15 ? [0, 10, ...mx.split('.').flatMap(sized), 0] : sized(DKIM_RECORD);
  const record = Buffer.from([0xc0, 12, 0, type, 0, 1, 0, 0, 0, 0, 0, data.length, ...data]);
  return Buffer.concat(fails ? [head, question] : [head, question, record]);
}
