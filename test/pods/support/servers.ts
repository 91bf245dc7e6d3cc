import { randomBytes } from 'node:crypto';
import { configMap, newKeys, newSecret } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { RUSTFS_QUIET } from '../../support/programs/servers.ts';
import { tool } from '../../support/tools.ts';
import { CONTAINER_SECURITY, POD_SECURITY } from './minio.ts';

/** One server in a pod behind a Service of its name, with `/data` to write to. Resolves to that Service's host. */
async function startServerPod(cluster, name, program, ports, { command, env = {}, files = {} }) {
  const image = await cluster.loadImage(`local.test/${name}:1`, { files: { [`/usr/bin/${name}`]: program } });
  const space = await cluster.namespace();
  const metadata = { name, namespace: space, labels: { app: name } };
  const container = {
    ...{ name, image, command, securityContext: CONTAINER_SECURITY },
    env: Object.entries(env).map(([variable, value]) => ({ name: variable, value: String(value) })),
    volumeMounts: ['data', 'config'].map((volume) => ({ name: volume, mountPath: `/${volume}` })),
    readinessProbe: { tcpSocket: { port: ports[0] }, periodSeconds: 1 },
  };
  const volumes = [
    { name: 'data', emptyDir: {} },
    { name: 'config', configMap: { name } },
  ];
  await cluster.kube.apply(
    configMap(space, name, files),
    {
      apiVersion: 'v1',
      kind: 'Service',
      metadata,
      spec: { selector: metadata.labels, ports: ports.map((port) => ({ name: `p${port}`, port })) },
    },
    {
      apiVersion: 'v1',
      kind: 'Pod',
      metadata,
      spec: { enableServiceLinks: false, securityContext: POD_SECURITY, containers: [container], volumes },
    },
  );
  await cluster.kubectl(['wait', '-n', space, '--for=condition=Ready', `pod/${name}`, '--timeout=180s']);
  return `${name}.${space}.svc`;
}

export async function startGaragePod(cluster) {
  const token = newSecret();
  const settings = [
    ...['metadata_dir = "/data/meta"', 'data_dir = "/data/blocks"', 'db_engine = "sqlite"', 'replication_factor = 1'],
    ...[
      'rpc_bind_addr = "127.0.0.1:3901"',
      'rpc_public_addr = "127.0.0.1:3901"',
      `rpc_secret = "${randomBytes(32).toString('hex')}"`,
    ],
    ...['[s3_api]', 's3_region = "garage"', 'api_bind_addr = "0.0.0.0:3900"'],
    ...['[admin]', 'api_bind_addr = "0.0.0.0:3903"', `admin_token = "${token}"`],
  ];
  const host = await startServerPod(cluster, 'garage', tool('garage'), [3900, 3903], {
    command: ['garage', '-c', '/config/garage.toml', 'server'],
    env: { RUST_LOG: 'warn' },
    files: { 'garage.toml': settings.join('\n') },
  });
  const external = { backend: 'garage', endpoint: `http://${host}:3900`, adminEndpoint: `http://${host}:3903` };
  async function call(operation, body) {
    const options = {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${token}` },
      body: JSON.stringify(body),
    };
    const reply = await fetch(`${external.adminEndpoint}/v2/${operation}`, options);
    if (!reply.ok) throw new Error(`${operation}: ${await reply.text()}`);
    return reply.json();
  }
  const [{ id }] = (await eventually(() => call('GetClusterStatus'))).nodes;
  await call('UpdateClusterLayout', { roles: [{ id, zone: 'one', capacity: 1e10, tags: [] }] });
  await call('ApplyClusterLayout', { version: 1 });
  return { external, keys: { token } };
}

export async function startRustfsPod(cluster) {
  const keys = newKeys('root');
  const host = await startServerPod(cluster, 'rustfs', process.env.RUSTFS_BIN, [9000], {
    command: ['rustfs'],
    env: {
      ...RUSTFS_QUIET,
      RUSTFS_ADDRESS: '0.0.0.0:9000',
      RUSTFS_VOLUMES: '/data',
      RUSTFS_ACCESS_KEY: keys.accesskey,
      RUSTFS_SECRET_KEY: keys.secretkey,
    },
  });
  return { external: { backend: 'rustfs', endpoint: `http://${host}:9000` }, keys };
}
