import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mustRun, tempDir } from '../../support/processes.ts';
import { RUSTFS_QUIET } from '../../support/programs/servers.ts';
import { tool } from '../../support/tools.ts';

export const RUSTFS_IMAGE = 'local.test/rustfs:1';

export function loadRustfs(cluster) {
  const contents = { files: { '/usr/bin/rustfs': process.env.RUSTFS_BIN }, config: { Entrypoint: ['rustfs'] } };
  return cluster.loadImage(RUSTFS_IMAGE, contents);
}

/** A Tenant's `env` on the one node, whose volumes are all on one disk. */
export function variables(more) {
  const all = { ...RUSTFS_QUIET, RUSTFS_UNSAFE_BYPASS_DISK_CHECK: true, ...more };
  return Object.entries(all).map(([name, value]) =>
    value.secretKeyRef ? { name, valueFrom: value } : { name, value: String(value) },
  );
}

/** Runs mc with the server as the alias `s`. */
export function runMc(endpoint, { accesskey, secretkey }, ca, args, input) {
  const home = tempDir();
  mkdirSync(join(home, 'certs/CAs'), { recursive: true });
  writeFileSync(join(home, 'certs/CAs/ca.crt'), ca);
  const env = { MC_HOST_s: endpoint.replace('//', `//${accesskey}:${secretkey}@`), MC_UPDATE: 'off' };
  return mustRun(tool('mc'), ['--config-dir', home, ...args], { env, input });
}
