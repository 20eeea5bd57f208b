// What every channel must do. A channel's own test file calls `channelContract` with a driver for its service.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { inbound, RESENT_MARK } from '../../hub/channels/channel.ts';
import type { Channel, ChannelHost, InboundMessage, Outgoing } from '../../hub/channels/channel.ts';
import { createLog, Secrets } from '../../hub/runtime/log.ts';
import { MovableClock } from './clock.ts';
import { until } from './until.ts';

export interface DriverFile {
  name: string;
  mime: string;
  bytes: Uint8Array;
}

/** One known person in a private chat with the hub, on a service that is new for each test. */
export interface ChannelDriver {
  /** A channel that is not running yet. A second call stands for a restart of the hub. */
  channel(): Channel | Promise<Channel>;
  account: string;
  /** Where the hub writes to the person. */
  chat: string;
  /** The person sends a message. */
  write(text: string, file?: DriverFile): unknown;
  /** The hub's messages as the person reads them, oldest first, with any markup applied and gone. */
  received(): Seen[] | Promise<Seen[]>;
  /** The service drops its connections, and fails all requests until `comeBack`. */
  goAway(): unknown;
  comeBack(): unknown;
  /** Set where the service drops a second message with the same idempotency key. Otherwise a resend is marked. */
  idempotent?: boolean;
  close?(): unknown;
}

export interface Seen {
  text: string;
  file?: { name: string; bytes: Uint8Array };
}

const FILE = {
  name: 'report.pdf',
  mime: 'application/pdf',
  bytes: Buffer.from('%PDF-1.4\n\u0000\u00ff\r\n', 'latin1'),
};

export function channelContract(name: string, setup: () => ChannelDriver | Promise<ChannelDriver>) {
  const start = async () => {
    const rig = new Rig(await setup());
    onTestFinished(() => rig.close());
    await rig.start();
    return rig;
  };

  describe(`${name} keeps the channel contract`, () => {
    test('a message arrives with its sender, and each message has a key of its own', async () => {
      const rig = await start();
      await rig.driver.write('first');
      await rig.driver.write('second');
      const [first, second] = [await rig.stored('first'), await rig.stored('second')];
      expect(first).toMatchObject({ account: rig.driver.account, private: true });
      expect(first.key).not.toBe(second.key);
    });

    test.each(['goes on', 'restarts'])(
      'what could not be stored comes again with the same key when the hub %s',
      async (how) => {
        const rig = await start();
        // What opens the chat is stored first, so that the first thing to be refused is the message.
        await rig.driver.write('hello');
        await rig.stored('hello');
        rig.diskFull = true;
        await rig.driver.write('precious');
        const refused = await rig.hurry(() => rig.refused.find(({ text }) => text.includes('precious')));
        if (how === 'restarts') await rig.stop();
        rig.diskFull = false;
        if (how === 'restarts') await rig.start();
        expect((await rig.stored('precious')).key).toBe(refused.key);
      },
    );

    test('health says why while the service is away, and the channel reconnects by itself', async () => {
      const rig = await start();
      await rig.driver.goAway();
      await rig.hurry(() => ['degraded', 'down'].includes(rig.channel.health().state));
      expect(rig.channel.health().detail).toBeTruthy();
      await rig.driver.comeBack();
      await rig.hurry(() => rig.channel.health().state === 'ok');
      await rig.driver.write('back again');
      await rig.stored('back again');
    });

    test('a long text with a code block across the limit arrives whole and in order', async () => {
      const rig = await start();
      const words = Array.from({ length: 1500 }, (_, index) => `word${index}`);
      const text = `${words.slice(0, 200).join(' ')}\n\n\`\`\`\n${words.slice(200, 1200).join('\n')}\n\`\`\`\n\n${words.slice(1200).join(' ')}`;
      await rig.send({ text });
      expect((await rig.read('word1499')).match(/word\d+/g)).toEqual(words);
    });

    test('a note is shown as written, even after a code fence that was left open', async () => {
      const rig = await start();
      const note = 'Run **rm** <b>a_b_c</b> & [x](y) `now`? THE-END';
      await rig.send({ text: 'Look:\n```js\nconst open = true;', note });
      const read = await rig.read('THE-END');
      expect(read).toContain(note);
      expect(read.indexOf('const open = true;')).toBeGreaterThan(-1);
      expect(read.indexOf('const open = true;')).toBeLessThan(read.indexOf(note));
    });

    test('a part that is sent again is dropped by the service, or else marked', async () => {
      const rig = await start();
      await rig.send({ text: 'only once' }, 'same');
      await rig.send({ text: 'only once' }, 'same', true);
      await rig.send({ text: 'THE-END' });
      await rig.read('THE-END');
      const copies = (await rig.driver.received()).filter(({ text }) => text.includes('only once'));
      expect(copies.map(({ text }) => text.includes(RESENT_MARK))).toEqual(
        rig.driver.idempotent ? [false] : [false, true],
      );
    });

    test("a person's file arrives with its name, type and bytes, and is not fetched past a limit", async () => {
      const rig = await start();
      await rig.driver.write('see this', FILE);
      const { attachments } = await rig.hurry(() => rig.messages.find((message) => message.attachments?.length));
      expect(attachments).toMatchObject([{ name: FILE.name, mime: FILE.mime }]);
      const { ref, base64 } = attachments![0]!;
      const limits = { maxBytes: 1000, signal: new AbortController().signal };
      const bytes = ref === undefined ? Buffer.from(base64!, 'base64') : await rig.channel.download!(ref, limits);
      expect(Buffer.from(bytes)).toEqual(FILE.bytes);
      // Mail has no download: its files come with it, under the limit of a whole mail.
      if (ref === undefined) return;
      const tooSmall = { ...limits, maxBytes: FILE.bytes.length - 1 };
      await expect(rig.channel.download!(ref, tooSmall)).rejects.toThrow('over the limit');
    });

    test("the hub's file arrives with its name, bytes and text", async () => {
      const rig = await start();
      const path = join(rig.folder, 'stored-file');
      writeFileSync(path, FILE.bytes);
      await rig.send({ text: 'here it is', file: { path, name: FILE.name, mime: FILE.mime } });
      await rig.read('here it is');
      const { file } = await until(async () => (await rig.driver.received()).find((seen) => seen.file));
      expect({ name: file!.name, bytes: Buffer.from(file!.bytes) }).toEqual({ name: FILE.name, bytes: FILE.bytes });
    });

    test('the channel stops when told to, also while the service is away, and leaves no timer', async () => {
      const rig = await start();
      await rig.driver.goAway();
      await rig.hurry(() => rig.channel.health().state !== 'ok');
      await rig.stop();
      expect(rig.clock.pendingTimers).toBe(0);
      await rig.driver.comeBack();
    });
  });
}

/** The hub's side of a channel, with a store that can fail. */
class Rig {
  readonly folder = mkdtempSync(join(tmpdir(), 'hubbub-channel-'));
  readonly clock = new MovableClock();
  readonly messages: InboundMessage[] = [];
  readonly refused: InboundMessage[] = [];
  readonly driver: ChannelDriver;
  channel!: Channel;
  diskFull = false;
  stop = async () => {};
  #cursor?: string;

  constructor(driver: ChannelDriver) {
    this.driver = driver;
  }

  async start() {
    const host: ChannelHost = {
      accept: (events, cursor) => {
        const messages = events.map((event) => inbound.parse(event)).filter((event) => event.kind === 'message');
        (this.diskFull ? this.refused : this.messages).push(...messages);
        if (this.diskFull && events.length > 0) throw new Error('database or disk is full');
        this.#cursor = cursor ?? this.#cursor;
      },
      cursor: () => this.#cursor,
      knows: (account) => account === this.driver.account,
      awaitsPairing: () => false,
      privateTo: (chat) => (chat === this.driver.chat ? [this.driver.account] : undefined),
      commands: [{ name: 'help', description: 'These commands' }],
      folder: join(this.folder, 'channel'),
      clock: this.clock,
      log: createLog({ level: 'silent', format: 'json', contentLimit: 0 }, new Secrets(), { write() {} }),
    };
    const stopping = new AbortController();
    this.channel = await this.driver.channel();
    const running = this.channel.run(host, stopping.signal);
    this.stop = () => (stopping.abort(), running);
    await until(
      () => this.diskFull || this.channel.health().state === 'ok',
      () => `the channel to connect: ${JSON.stringify(this.channel.health())}`,
    );
  }

  async close() {
    await this.stop();
    await this.driver.close?.();
    rmSync(this.folder, { recursive: true, force: true });
  }

  /** Waits with the clock running fast, so that a back-off costs little time. */
  hurry<T>(look: () => T) {
    return until(() => look() || this.clock.advance(100), String(look)) as Promise<NonNullable<Exclude<T, false>>>;
  }

  stored(words: string) {
    return this.hurry(() => this.messages.find(({ text }) => text.includes(words)));
  }

  async send(message: Outgoing, key: string = crypto.randomUUID(), resent = false) {
    for (const [index, part] of this.channel.render(this.driver.chat, message).entries())
      await part({ key: `${key}-${index}`, resent, signal: new AbortController().signal });
  }

  /** All that the person has read, once it holds these words. */
  read(words: string) {
    return until(async () => {
      const all = (await this.driver.received()).map(({ text }) => text).join('\n');
      return all.includes(words) && all;
    }, `the person to read "${words}"`);
  }
}
