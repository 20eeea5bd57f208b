// A real Docker engine in a network namespace of its own, so that its bridges and firewall rules stay off the machine.
import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { connect, createServer, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream';
import { run } from '../../support/install.ts';
import { until } from '../../support/until.ts';
import { BASE_ENVIRONMENT, baseImageParts, engineFiles, machinePackages } from './downloads.ts';

const BASE_IMAGE = 'node:24-bookworm-slim';

export class PrivateEngine {
  readonly folder = mkdtempSync(join(tmpdir(), 'hubbub-engine-'));
  readonly namespace = basename(this.folder);
  readonly socket = join(this.folder, 'docker.sock');
  /** Put before a command, to run it on the engine's "machine". */
  readonly inside = ['nsenter', `--net=/run/netns/${this.namespace}`];
  env: Record<string, string> = {};
  #daemon?: ChildProcess;
  #servers: Server[] = [];
  #relays: ChildProcess[] = [];

  async createNamespace() {
    await machinePackages();
    await run('ip', ['netns', 'add', this.namespace]);
    await this.ip('link set lo up');
  }

  async start(...moreArguments: string[]) {
    const [files, parts] = await Promise.all([engineFiles(), baseImageParts()]);
    const libraries = join(files, 'usr/lib', `${(await run('uname', ['-m'])).trim()}-linux-gnu`);
    this.env = {
      PATH: `${files}/usr/sbin:${files}/usr/bin:${process.env.PATH}:/usr/sbin`,
      LD_LIBRARY_PATH: libraries,
      XTABLES_LIBDIR: join(libraries, 'xtables'),
      HOME: this.folder,
      DOCKER_HOST: `unix://${this.socket}`,
      DOCKER_BUILDKIT: '0',
    };
    const own = (name: string) => join(this.folder, name);
    writeFileSync(own('daemon.json'), '{}');
    const log = openSync(own('log'), 'w');
    const options = {
      host: this.env.DOCKER_HOST,
      'data-root': own('data'),
      'exec-root': own('run'),
      pidfile: own('pid'),
      'config-file': own('daemon.json'),
      'cgroup-parent': this.namespace,
      'init-path': join(files, 'usr/bin/tini-static'),
    };
    const flags = Object.entries(options).map(([name, value]) => `--${name}=${value}`);
    this.#daemon = spawn('nsenter', [this.inside[1]!, 'dockerd', ...flags, ...moreArguments], {
      env: this.env,
      stdio: ['ignore', log, log],
    });
    await until(() => {
      const said = readFileSync(own('log'), 'utf8');
      if (this.#daemon?.exitCode !== null) throw new Error(`dockerd did not start:\n${said}`);
      return said.includes(`API listen on ${this.socket}`);
    });
    const script = `tar -c "$@" | docker import --change 'ENV ${BASE_ENVIRONMENT.join(' ')}' - ${BASE_IMAGE}`;
    await run('bash', ['-o', 'pipefail', '-c', script, 'import', ...parts], { env: this.env });
  }

  async docker(...args: string[]) {
    return (await run('docker', args, { env: this.env })).trim();
  }

  /** The ids that `docker ps` or `docker network ls` lists with these labels. */
  async list(what: 'ps' | 'network ls', ...labels: string[]) {
    const filters = labels.map((label) => `--filter=label=${label}`);
    return (await this.docker(...what.split(' '), what === 'ps' ? '-aq' : '-q', ...filters))
      .split('\n')
      .filter(Boolean);
  }

  ip(command: string) {
    return run('ip', ['-n', this.namespace, ...command.split(' ')]);
  }

  /** Makes a server of the test reachable on the engine's machine, and resolves with its address there. */
  async bringIn(url: string, host = '127.0.0.1') {
    const script = `const s = require('net').createServer().listen(0, '${host}', () => process.send('', s, () => process.exit()))`;
    const child = spawn('nsenter', [this.inside[1]!, process.execPath, '-e', script], {
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    });
    const server: Server = (await once(child, 'message'))[1];
    server.on('connection', (socket) =>
      pipeline(socket, connect(Number(new URL(url).port), '127.0.0.1'), socket, () => {}),
    );
    this.#servers.push(server);
    const inside = new URL(url);
    inside.host = `${host}:${(server.address() as { port: number }).port}`;
    return inside.href.replace(/\/$/, '');
  }

  /** Makes a server on the engine's machine reachable by the test, and resolves with its address here. */
  async bringOut(url: string) {
    const path = join(this.folder, `out-${this.#relays.length}.sock`);
    const script = `const net = require('net');
      net.createServer((s) => require('stream').pipeline(s, net.connect(${new URL(url).port}, '127.0.0.1'), s, () => {}))
        .listen(process.argv[1], () => process.send(''));
      process.on('disconnect', () => process.exit())`;
    const relay = spawn('nsenter', [this.inside[1]!, process.execPath, '-e', script, path], {
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    });
    this.#relays.push(relay);
    await once(relay, 'message');
    const server = createServer((socket) => pipeline(socket, connect(path), socket, () => {})).listen(0, '127.0.0.1');
    this.#servers.push(server);
    await once(server, 'listening');
    return `http://127.0.0.1:${(server.address() as { port: number }).port}`;
  }

  async close() {
    for (const relay of this.#relays) relay.kill();
    for (const server of this.#servers) server.close();
    if (this.#daemon?.exitCode === null) {
      const containers = await this.list('ps').catch(() => []);
      if (containers.length > 0) await this.docker('rm', '-f', ...containers).catch(() => {});
      this.#daemon.kill();
      await once(this.#daemon, 'exit');
    }
    await run('ip', ['netns', 'delete', this.namespace]).catch(() => {});
    const mounts = readFileSync('/proc/mounts', 'utf8')
      .split('\n')
      .map((line) => line.split(' ')[1] ?? '');
    for (const mount of mounts.filter((path) => path.startsWith(`${this.folder}/`)).toReversed())
      await run('umount', [mount]);
    await run('rm', ['-rf', this.folder]);
  }
}
