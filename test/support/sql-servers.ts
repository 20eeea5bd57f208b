// A real PostgreSQL and a real MariaDB on loopback, each in a folder of its own, with a database called shop.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, globSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import mysql from 'mysql2/promise';
import pg from 'pg';
import { debianPackages, run } from './install.ts';
import { freePort } from './serve.ts';
import { until } from './until.ts';

export interface SqlServer {
  /** The test's own way in, with every right. It takes several statements. */
  admin: (sql: string) => Promise<any[]>;
  url: (user: string, password?: string, database?: string) => string;
  /** The statements that are running. */
  running(): Promise<string>;
  folder: string;
  close(): Promise<void>;
}

export const installSqlServers = () => debianPackages('postgresql', 'mariadb-server');

async function launch(program: string, args: string[], ready: string, user = {}) {
  const child = spawn(program, args, { ...user, cwd: tmpdir(), stdio: ['ignore', 'ignore', 'pipe'] });
  let log = '';
  child.stderr.on('data', (chunk) => (log += String(chunk)));
  await until(
    () => log.includes(ready),
    () => `${program}: ${log}`,
  );
  return async (signal: NodeJS.Signals, folder: string) => {
    child.kill(signal);
    await once(child, 'exit');
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  };
}

const urlOn =
  (scheme: string, port: number): SqlServer['url'] =>
  (user, password = 'choose-one', database = 'shop') =>
    `${scheme}://${user}:${password}@127.0.0.1:${port}/${database}`;

export async function startPostgres(): Promise<SqlServer> {
  const bin = globSync('/usr/lib/postgresql/*/bin').toSorted().at(-1)!;
  const folder = mkdtempSync(join(tmpdir(), 'hubbub-postgres-'));
  // It does not run as root.
  const user = { uid: Number(await run('id', ['-u', 'postgres'])), gid: Number(await run('id', ['-g', 'postgres'])) };
  chownSync(folder, user.uid, user.gid);
  const [data, passwordFile] = [join(folder, 'data'), join(folder, 'password')];
  writeFileSync(passwordFile, 'choose-one');
  const init = ['-D', data, '-N', '-E', 'UTF8', '--no-locale', '-A', 'scram-sha-256', '--pwfile', passwordFile];
  await run(join(bin, 'initdb'), init, { ...user, cwd: folder });
  // Taken last, since another test may get the port while it is free.
  const port = await freePort();
  const args = ['-D', data, '-F', '-h', '127.0.0.1', '-p', String(port), '-k', folder, '-c', 'timezone=Europe/Berlin'];
  const stop = await launch(join(bin, 'postgres'), args, 'ready to accept connections', user);
  const url = urlOn('postgres', port);
  const first = await new pg.Client(url('postgres', undefined, 'postgres')).connect();
  await first.query('CREATE DATABASE shop');
  await first.end();
  const client = await new pg.Client(url('postgres')).connect();
  const admin = async (sql: string) => (await client.query(sql)).rows;
  return {
    admin,
    url,
    folder,
    running: async () => JSON.stringify(await admin("SELECT query FROM pg_stat_activity WHERE state = 'active'")),
    close: () => client.end().then(() => stop('SIGQUIT', folder)),
  };
}

export async function startMariaDb(): Promise<SqlServer> {
  const folder = mkdtempSync(join(tmpdir(), 'hubbub-mariadb-'));
  const socketPath = join(folder, 'socket');
  const common = ['--no-defaults', '--user=root', `--datadir=${join(folder, 'data')}`, '--skip-name-resolve'];
  common.push('--innodb-log-file-size=4M', '--innodb-flush-method=nosync', '--character-set-server=utf8mb4');
  await run('mariadb-install-db', [...common, '--auth-root-authentication-method=normal']);
  const port = await freePort();
  const args = [...common, '--bind-address=127.0.0.1', `--port=${port}`, `--socket=${socketPath}`];
  const stop = await launch('/usr/sbin/mariadbd', args, 'ready for connections');
  const client = await mysql.createConnection({ socketPath, user: 'root', multipleStatements: true });
  const admin = async (sql: string) => (await client.query<any[]>(sql))[0];
  await admin('CREATE DATABASE shop; USE shop');
  return {
    admin,
    url: urlOn('mysql', port),
    folder,
    running: async () => JSON.stringify(await admin('SELECT info FROM information_schema.processlist')),
    close: () => client.end().then(() => stop('SIGKILL', folder)),
  };
}
