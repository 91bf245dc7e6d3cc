import { randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Agent } from 'undici';
import { connect } from '../../../backends/connect.ts';
import { httpTransport } from '../../../backends/http/transport.ts';
import { newKeys, newSecret } from '../manifests.ts';
import { freePort } from '../ports.ts';
import { answers, Daemon, eventually, mustRun, tempDir, tempFile } from '../processes.ts';
import { s3Client } from '../s3.ts';
import { oldestMinio, tool } from '../tools.ts';

// Each server has `external` and `keys` for a Tenant, and `s3` to look behind Tenantry's back.

export function backendFor({ external, keys, transport }, ca) {
  const rootKeys = async () => ({ accessKey: keys.accesskey ?? '', secretKey: keys.secretkey ?? keys.token });
  return connect(external, { transport: transport ?? httpTransport(60_000, ca), rootKeys }, 0);
}

/** RustFS takes no loopback address for a tier, and does not look a name up. */
export function byName(endpoint) {
  const names = [...readFileSync('/etc/hosts', 'utf8').matchAll(/^127\.0\.0\.1\s+([^#\n]+)/gm)];
  const name = names.flatMap(([, line]) => line.trim().split(/\s+/)).find((found) => found !== 'localhost');
  if (!name) throw new Error('this needs a second name for loopback: add "127.0.0.1 remote.test" to /etc/hosts');
  return endpoint.replace('127.0.0.1', name);
}

/** The address by which another server of its kind can have it as a tier. */
export const remoteAddressOf = ({ external, endpoint }) =>
  external.backend === 'rustfs' ? byName(endpoint) : endpoint;

/** MinIO's own client, which knows the server as `s`. */
function mcFor(address, keys) {
  const [home, env] = [
    tempDir(),
    { MC_HOST_s: `http://${keys.accesskey}:${keys.secretkey}@${address}`, MC_UPDATE: 'off' },
  ];
  const withInput =
    (input) =>
    (...args) =>
      mustRun(tool('mc'), ['--config-dir', home, ...args], { env, input });
  return Object.assign(withInput(), { withInput });
}

export async function newMinio({
  kms = true,
  certificate,
  address,
  scansOften,
  drives = 1,
  more,
  program = tool('minio'),
  keys = newKeys('root'),
} = {}) {
  address ??= `127.0.0.1:${await freePort()}`;
  const certs = tempDir();
  if (certificate) {
    writeFileSync(join(certs, 'public.crt'), certificate.files['tls.crt']);
    writeFileSync(join(certs, 'private.key'), certificate.files['tls.key']);
  }
  const endpoint = `${certificate ? 'https' : 'http'}://${address}`;
  const s3 = s3Client(
    endpoint,
    keys,
    undefined,
    certificate && new Agent({ connect: { ca: certificate.files['ca.crt'] } }),
  );
  const env = {
    ...{
      MINIO_ROOT_USER: keys.accesskey,
      MINIO_ROOT_PASSWORD: keys.secretkey,
      MINIO_UPDATE: 'off',
      MINIO_BROWSER: 'off',
    },
    ...(scansOften && { MINIO_SCANNER_SPEED: 'fastest' }),
    ...(kms && { MINIO_KMS_SECRET_KEY: `test-key:${randomBytes(32).toString('base64')}` }),
  };
  const isUp = () => s3.read('/minio/admin/v3/list-canned-policies');
  const folders = Array.from({ length: drives }, () => tempDir());
  const daemon = new Daemon(
    program,
    ['server', '--address', address, '--certs-dir', certs, ...folders],
    { ...env, ...more },
    isUp,
  );
  const mc = mcFor(address, keys);
  return Object.assign(daemon, { external: { backend: 'minio', endpoint }, endpoint, keys, s3, mc, folders });
}

export const startMinio = async (options) => (await newMinio(options)).start();

export const startOldestMinio = (options) => startMinio({ ...options, program: oldestMinio() });

// A build without optimisation overflows the default stack.
export const RUSTFS_QUIET = {
  RUSTFS_CHECK_UPDATE: 'false',
  RUSTFS_CONSOLE_ENABLE: 'false',
  RUSTFS_RUNTIME_THREAD_STACK_SIZE: 2 ** 26,
};

export async function startRustfs({ kms = true, scansOften, more } = {}) {
  const [address, keys] = [`127.0.0.1:${await freePort()}`, newKeys('root')];
  const endpoint = `http://${address}`;
  const s3 = s3Client(endpoint, keys);
  const env = {
    ...{
      ...RUSTFS_QUIET,
      RUSTFS_ADDRESS: address,
      RUSTFS_VOLUMES: tempDir(),
      RUSTFS_ACCESS_KEY: keys.accesskey,
      RUSTFS_SECRET_KEY: keys.secretkey,
    },
    ...(scansOften && { RUSTFS_SCANNER_SPEED: 'fastest', RUSTFS_SCANNER_CYCLE: 1, RUSTFS_SCANNER_START_DELAY_SECS: 1 }),
    ...{ RUSTFS_KMS_ENABLE: kms, RUSTFS_KMS_BACKEND: 'local', RUSTFS_KMS_LOCAL_MASTER_KEY: newSecret() },
    ...{
      RUSTFS_KMS_KEY_DIR: tempDir(),
      RUSTFS_KMS_ALLOW_INSECURE_DEV_DEFAULTS: 'true',
      RUSTFS_KMS_DEFAULT_KEY_ID: 'test-key',
    },
  };
  const daemon = new Daemon(process.env.RUSTFS_BIN, [], { ...env, ...more }, () => s3.read('/'));
  const mc = mcFor(address, keys);
  return Object.assign(await daemon.start(), { external: { backend: 'rustfs', endpoint }, endpoint, keys, s3, mc });
}

async function startGarageNode(token, rpcSecret, replicas) {
  const [s3, web, admin, rpc] = [await freePort(), await freePort(), await freePort(), await freePort()].map(
    (port) => `127.0.0.1:${port}`,
  );
  const folders = [tempDir(), tempDir()];
  const settings = [
    ...[
      `metadata_dir = "${folders[0]}"`,
      `data_dir = "${folders[1]}"`,
      'db_engine = "sqlite"',
      `replication_factor = ${replicas}`,
    ],
    ...[`rpc_bind_addr = "${rpc}"`, `rpc_public_addr = "${rpc}"`, `rpc_secret = "${rpcSecret}"`],
    ...['[s3_api]', 's3_region = "garage"', `api_bind_addr = "${s3}"`],
    ...['[s3_web]', `bind_addr = "${web}"`, 'root_domain = ".web.test"'],
    ...['[admin]', `api_bind_addr = "${admin}"`, `admin_token = "${token}"`],
  ];
  const config = tempFile('garage.toml', settings.join('\n'));
  const call = async (operation, body) => {
    const options = {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${token}` },
      body: body && JSON.stringify(body),
    };
    const reply = await fetch(`http://${admin}/v2/${operation}`, options);
    const text = await reply.text();
    if (!reply.ok) throw new Error(`${operation}: ${text}`);
    return text && JSON.parse(text);
  };
  const daemon = await new Daemon(tool('garage'), ['-c', config, 'server'], { RUST_LOG: 'warn' }, () =>
    call('GetClusterStatus'),
  ).start();
  const [{ id }] = (await call('GetClusterStatus')).nodes;
  const external = { backend: 'garage', endpoint: `http://${s3}`, adminEndpoint: `http://${admin}` };
  const garage = (...args) => mustRun(tool('garage'), ['-c', config, ...args]);
  return Object.assign(daemon, {
    id,
    folders,
    rpc,
    call,
    garage,
    external,
    endpoint: external.endpoint,
    web: `http://${web}`,
    keys: { token },
  });
}

/** The first node, with all of them in `nodes`. */
export async function startGarage(count = 1) {
  const [token, rpcSecret] = [newSecret(), randomBytes(32).toString('hex')];
  const nodes = await Promise.all(Array.from({ length: count }, () => startGarageNode(token, rpcSecret, count)));
  const [first, ...others] = nodes;
  for (const node of nodes)
    await node.call(
      'ConnectClusterNodes',
      others.filter((other) => other !== node).map(({ id, rpc }) => `${id}@${rpc}`),
    );
  await first.call('UpdateClusterLayout', {
    roles: nodes.map(({ id }) => ({ id, zone: id.slice(0, 8), capacity: 1e10, tags: [] })),
  });
  await first.call('ApplyClusterLayout', { version: 1 });
  for (const node of nodes) await eventually(answers(`${node.external.adminEndpoint}/health`));
  return Object.assign(first, { nodes });
}
