import type { Path, Problem } from '../validation/builders.ts';
import {
  drivesOf,
  erasureOf,
  knownValue,
  PARITY_VARIABLE,
  parityIn,
  possibleSetSizes,
  REDUCED_PARITY_VARIABLE,
  SET_SIZE_VARIABLE,
  variableIn,
} from './erasure.ts';
import { DEFAULT_IMAGE, isFrom, isOlder } from './rustfs-image.ts';
import type { Pool } from './servers.ts';
import type { TenantSpec } from './tenant.ts';

export const RPC_SECRET_VARIABLE = 'RUSTFS_RPC_SECRET';
/** Each half of the root key, under every name that RustFS reads it by. The first that is set counts. */
export const ROOT_KEY_VARIABLES = [
  ['RUSTFS_ACCESS_KEY', 'RUSTFS_ACCESS_KEY_FILE', 'RUSTFS_ROOT_USER', 'MINIO_ACCESS_KEY', 'MINIO_ROOT_USER'],
  ['RUSTFS_SECRET_KEY', 'RUSTFS_SECRET_KEY_FILE', 'RUSTFS_ROOT_PASSWORD', 'MINIO_SECRET_KEY', 'MINIO_ROOT_PASSWORD'],
];

type StartupCheck = (spec: TenantSpec, pools: Pool[]) => Problem[];

export function serverCount(pools: Pool[] = []): number {
  return pools.reduce((count, pool) => count + pool.servers, 0);
}

const problem = (path: Path, message: string): Problem[] => [{ path, message }];

function variablePath({ env = [] }: TenantSpec, name: string): Path {
  return ['env', env.findLastIndex((variable) => variable.name === name), 'value'];
}

const checkDrives: StartupCheck = (spec, pools) =>
  pools.flatMap((pool, index) => {
    if (drivesOf(pool) === 1) {
      const fix = 'give it at least 2 drives, or use a new Tenant';
      return pools.length > 1
        ? problem(['pools', index], `one server with one volume cannot have a second pool: ${fix}`)
        : [];
    }
    const sizes = possibleSetSizes(pool);
    if (sizes.length === 0) {
      const shape = `${pool.servers} x ${pool.persistence.volumesPerServer} drives`;
      const field = pool.servers > 1 ? ['servers'] : ['persistence', 'volumesPerServer'];
      const fix = 'use a number that has a divisor from 2 to 16';
      return problem(['pools', index, ...field], `RustFS cannot divide ${shape} into even erasure sets: ${fix}`);
    }
    const asked = knownValue(spec.env, SET_SIZE_VARIABLE);
    if (!asked || asked === '0' || sizes.map(String).includes(asked)) return [];
    const fix = `use ${sizes.join(' or ')}, or remove ${SET_SIZE_VARIABLE}`;
    return problem(variablePath(spec, SET_SIZE_VARIABLE), `pool ${pool.name} cannot have sets of that size: ${fix}`);
  });

const checkParity: StartupCheck = (spec, pools) =>
  [PARITY_VARIABLE, REDUCED_PARITY_VARIABLE].flatMap((name) => {
    const value = knownValue(spec.env, name);
    if (!value) return [];
    const asked = parityIn(value);
    if (asked === undefined) return problem(variablePath(spec, name), 'write a parity such as EC:2');
    return pools.flatMap((pool) => {
      const { setSize, parity } = erasureOf(pool, spec.env);
      // beta.10 does not check the reduced parity on the smallest sets.
      if (name === REDUCED_PARITY_VARIABLE && setSize <= 2) return [];
      const most = name === REDUCED_PARITY_VARIABLE && parity > 0 ? parity : Math.floor(setSize / 2);
      const why = `pool ${pool.name} has erasure sets of ${setSize} drives`;
      return asked > most ? problem(variablePath(spec, name), `${why}: use at most EC:${most}`) : [];
    });
  });

/** Up to beta.10, every pool gets the parity of the first, which can leave it no drive for data. */
export function checkSharedParity({ env, image = DEFAULT_IMAGE }: TenantSpec, pools: Pool[]): Problem[] {
  if (!pools[0] || !isOlder(image, ':1.0.0-beta.11')) return [];
  const { parity } = erasureOf(pools[0], env);
  const index = pools.findIndex((pool) => erasureOf(pool, env).setSize <= parity);
  if (index < 1) return [];
  const fix = `give it erasure sets of at least ${parity * 2} drives, or first set image to ${DEFAULT_IMAGE}`;
  return problem(['pools', index], `${image} gives every pool the first one's parity of ${parity}: ${fix}`);
}

export function hasRootKey({ credsSecret, env }: TenantSpec): boolean {
  return credsSecret !== undefined || ROOT_KEY_VARIABLES.every((names) => names.some((name) => variableIn(env, name)));
}

export function hasRpcSecret({ rpcSecret, env }: TenantSpec): boolean {
  return rpcSecret !== undefined || variableIn(env, RPC_SECRET_VARIABLE) !== undefined;
}

/** `env` sets only one half of the root key. No key is generated then, since the variable would replace half of it. */
export function hasHalfARootKey(spec: TenantSpec): boolean {
  return !hasRootKey(spec) && ROOT_KEY_VARIABLES.flat().some((name) => variableIn(spec.env, name));
}

const checkPeerSecret: StartupCheck = (spec, pools) => {
  if (serverCount(pools) < 2 || !hasHalfARootKey(spec) || hasRpcSecret(spec)) return [];
  return problem(['env'], 'has half of a root key: remove it, or set credsSecret');
};

function clientCaOf({ tls }: TenantSpec): object | undefined {
  if (!tls || (tls.mode ?? 'disabled') === 'disabled') return undefined;
  const primary = tls.certificates?.find((entry) => entry.default) ?? tls;
  return (tls.caTrust ?? primary.certManager?.caTrust)?.clientCaSecretRef;
}

/** With a client CA the kubelet only tries the port, which a server opens before it has quorum. */
function readinessNeedsQuorum(spec: TenantSpec): boolean {
  const { httpGet, tcpSocket, exec } = spec.readinessProbe ?? {};
  return !(httpGet ?? tcpSocket ?? exec ?? clientCaOf(spec));
}

const checkOrder: StartupCheck = (spec, pools) => {
  if (spec.podManagementPolicy !== 'OrderedReady' || !readinessNeedsQuorum(spec)) return [];
  const why = 'no server is ready without the others, so the first would wait for ever';
  return pools.some(({ servers }) => servers > 1) ? problem(['podManagementPolicy'], `${why}: use Parallel`) : [];
};

const checkVault: StartupCheck = ({ encryption }) =>
  encryption?.enabled && encryption.backend === 'vault' && encryption.vault?.endpoint.startsWith('http://')
    ? problem(['encryption', 'vault', 'endpoint'], 'RustFS does not start with Vault over http: use https')
    : [];

const checkClientCa: StartupCheck = (spec, pools) => {
  const isInEnv = ['RUSTFS_MTLS_CLIENT_CERT', 'RUSTFS_SERVER_MTLS_ENABLE'].some((name) => variableIn(spec.env, name));
  if (!clientCaOf(spec) || serverCount(pools) < 2 || isInEnv) return [];
  const fix =
    'remove clientCaSecretRef, or mount one and name it in RUSTFS_MTLS_CLIENT_CERT and RUSTFS_MTLS_CLIENT_KEY';
  return problem(['tls'], `the servers would demand a client certificate of each other: ${fix}`);
};

const OUR_VOLUME = /^(vol-\d+|logs|rustfs-tls-server|rustfs-oidc-ca)$/;

const checkVolumes: StartupCheck = (spec, pools) => {
  const names = (spec.additionalVolumes ?? []).map(({ name }) => name);
  const data = pools.map(
    ({ persistence }) => `${(persistence.path ?? spec.mountPath ?? '/data').replace(/\/+$/, '')}/rustfs`,
  );
  const isInData = (path: string): boolean =>
    data.some((stem) => path.startsWith(stem) && /^\d+(\/|$)/.test(path.slice(stem.length)));
  const volumes = names.flatMap((name, index) => {
    const path = ['additionalVolumes', index, 'name'];
    if (typeof name !== 'string') return problem(path, 'is required, as text: add it');
    const isTaken = OUR_VOLUME.test(name) || names.indexOf(name) < index;
    return isTaken ? problem(path, 'another volume has this name: choose another') : [];
  });
  const mounts = (spec.additionalVolumeMounts ?? []).flatMap(({ name, mountPath }, index) => {
    const path = ['additionalVolumeMounts', index];
    if (!names.includes(name)) return problem([...path, 'name'], 'no such volume: add it to additionalVolumes');
    return isInData(mountPath)
      ? problem([...path, 'mountPath'], 'would hide data on a volume: choose another path')
      : [];
  });
  return [...volumes, ...mounts];
};

const checkRequests: StartupCheck = ({ poolLifecycle }, pools) => {
  const requests = poolLifecycle?.decommissionRequests ?? [];
  const leaves = (pool: Pool): boolean =>
    requests.some(({ poolName, action }) => poolName === pool.name && action === 'Start');
  return pools.every(leaves)
    ? problem(
        ['poolLifecycle', 'decommissionRequests'],
        'the objects need a pool to move to: add one, or remove a request',
      )
    : [];
};

const FOR_EVERY_IMAGE = [checkDrives, checkParity, checkSharedParity, checkVolumes, checkRequests];
const FOR_STRICT_IMAGES = [checkPeerSecret, checkOrder, checkVault, checkClientCa];

/**
 * Whether the image refuses to start on weak settings. For any other image nothing is refused here, and a stuck pod's own
 * reason still reaches the status.
 */
export function isStrict(image: string): boolean {
  return isFrom(image, ':1.0.0-beta.10');
}

/** What would keep RustFS from starting, as far as the spec alone tells. */
export function checkStartup(spec: TenantSpec): Problem[] {
  const { pools, external, image = DEFAULT_IMAGE } = spec;
  if (!pools || external) return [];
  const checks = isStrict(image) ? [...FOR_EVERY_IMAGE, ...FOR_STRICT_IMAGES] : FOR_EVERY_IMAGE;
  return checks.flatMap((check) => check(spec, pools));
}
