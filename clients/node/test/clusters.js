// A Citus cluster that ends with its test.

import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';

import { Database } from './databases.js';
import { Server } from './servers.js';

const SHARED = execFileSync('pg_config', ['--sharedir'], { encoding: 'utf8' }).trim();

/** A test's options, which skip it where there is no Citus. */
export const NEEDS_CITUS = {
  skip: !existsSync(`${SHARED}/extension/citus.control`) && 'Citus is not installed for this server',
};

const SETTINGS = `
  shared_preload_libraries = 'citus, namecheck'
  max_prepared_transactions = 100
  max_worker_processes = 24
  shared_buffers = 16MB
  citus.node_conninfo = 'sslmode=disable'
  citus.enable_statistics_collection = off
  citus.shard_count = 8`;

async function startNode(t) {
  const { host } = new Server(t, null, SETTINGS);
  const node = new Database(t, { host, database: 'postgres' });
  await node.sql(`ALTER SYSTEM SET citus.local_hostname = '${host}'`);
  await node.sql('SELECT pg_reload_conf(); CREATE EXTENSION citus');
  return node;
}

/** The databases of a coordinator and its two workers, with the extension. */
export async function startCluster(t) {
  const [coordinator, ...workers] = [await startNode(t), await startNode(t), await startNode(t)];
  await coordinator.sql('SELECT citus_set_coordinator_host($1, 5432)', coordinator.settings.host);
  for (const worker of workers) await coordinator.sql('SELECT citus_add_node($1, 5432)', worker.settings.host);
  await coordinator.sql('CREATE EXTENSION namecheck; CREATE EXTENSION citext');
  return [coordinator, ...workers];
}

/** Moves the shard of users that has a name to the other worker. */
export function moveShard(coordinator, name) {
  return coordinator.sql(
    `SELECT citus_move_shard_placement(shardid, source.nodename, 5432, target.nodename, 5432, 'block_writes')
     FROM pg_dist_shard_placement source JOIN pg_dist_node target ON groupid > 0 AND target.nodename <> source.nodename
     WHERE shardid = get_shard_id_for_distribution_column('users', '${name}')`,
  );
}
