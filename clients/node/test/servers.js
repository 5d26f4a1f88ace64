// More servers, a pooler and a load balancer, all on private sockets under NC_RUN.

import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, existsSync, statSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';

import { defer, waitUntil } from './databases.js';

const RUN = process.env.NC_RUN;
const SOCKET = '.s.PGSQL.5432';

/** PostgreSQL and PgBouncer refuse to run as root, so NC_RUN may belong to another user. */
const { uid, gid } = statSync(RUN);
const AS_OWNER = { cwd: RUN, ...(process.getuid() === 0 && { uid, gid }) };

function run(command, ...args) {
  return execFileSync(command, args, { ...AS_OWNER, encoding: 'utf8' }).trim();
}

function newFolder() {
  return run('mktemp', '-d', `${RUN}/XXXX`);
}

export class Server {
  host = newFolder();
  data = `${this.host}/data`;

  /** A new server, or a standby of another. `settings` are further lines for postgresql.conf. */
  constructor(t, primary, settings = '') {
    if (primary) run('pg_basebackup', '-D', this.data, '-h', primary.host, '-U', 'postgres', '-RN', '--checkpoint=fast');
    else run('initdb', '-D', this.data, '-N', '-Atrust', '-Upostgres', '--locale=C.UTF-8');
    appendFileSync(
      `${this.data}/postgresql.conf`,
      `listen_addresses = ''\nunix_socket_directories = '${this.host}'\nshared_preload_libraries = namecheck\n` +
        `fsync = off\nwal_retrieve_retry_interval = 100ms\n${settings}\n`,
    );
    this.control('start');
    defer(t, () => existsSync(`${this.data}/postmaster.pid`) && this.control('stop', '-m', 'immediate'));
  }

  control(...args) {
    run('pg_ctl', '-D', this.data, '-l', `${this.host}.log`, ...args);
  }
}

/** The database as seen through a pooler with one backend, in transaction mode. */
export async function throughPgBouncer(t, db) {
  const host = newFolder();
  writeFileSync(`${host}/users`, '"postgres" ""\n');
  writeFileSync(
    `${host}/ini`,
    `[databases]\n* = host=${db.settings.host}\n[pgbouncer]\npool_mode = transaction\ndefault_pool_size = 1\n` +
      `listen_port = 5432\nunix_socket_dir = ${host}\nauth_type = trust\nauth_file = ${host}/users\n`,
  );
  const pooler = spawn('pgbouncer', ['-q', `${host}/ini`], { ...AS_OWNER, stdio: 'inherit' });
  defer(t, () => pooler.kill('SIGKILL'));
  await waitUntil(() => existsSync(`${host}/${SOCKET}`));
  return db.via({ host });
}

/** Passes each new connection to the next of its servers. */
export class Balancer {
  host = newFolder();
  #clients = new Set();

  static async start(t, ...servers) {
    const balancer = Object.assign(new Balancer(), { servers });
    const listener = createServer((client) => balancer.#accept(client)).listen(`${balancer.host}/${SOCKET}`);
    defer(t, () => (listener.close(), balancer.cut()));
    await once(listener, 'listening');
    return balancer;
  }

  cut() {
    for (const client of this.#clients) client.destroy();
  }

  #accept(client) {
    this.servers.push(this.servers.shift());
    this.#clients.add(client);
    pipeline(client, connect(`${this.servers.at(-1).host}/${SOCKET}`), client, () => this.#clients.delete(client));
  }
}
