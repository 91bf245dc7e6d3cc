import { execFileSync, spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const PREFIX = join(ROOT, '.tools');

/** Each program, and the conda-forge package that has it. */
const TEST_PACKAGES = {
  etcd: 'etcd',
  'kube-apiserver': 'kubernetes-server',
  'kube-controller-manager': 'kubernetes-server',
  kubectl: 'kubernetes-client',
  minio: 'minio-server',
  mc: 'minio-client',
  garage: 'garage',
  weed: 'seaweedfs',
  helm: 'kubernetes-helm',
  kustomize: 'kustomize',
  flux: 'flux',
  grpcurl: 'grpcurl',
  actionlint: 'actionlint',
  shellcheck: 'shellcheck',
  lua: 'lua',
  rclone: 'rclone',
  mosquitto: 'mosquitto',
  mosquitto_passwd: 'mosquitto',
  mosquitto_sub: 'mosquitto',
  openssl: 'openssl',
  nginx: 'nginx',
};
/** What a node needs besides. Only the pod tests install these. */
const NODE_PACKAGES = {
  'kube-scheduler': 'kubernetes-server',
  kubelet: 'kubernetes-node',
  'kube-proxy': 'kubernetes-node',
  coredns: 'coredns',
};
const PACKAGES = { ...TEST_PACKAGES, ...NODE_PACKAGES };
export const ALL_TOOLS = Object.keys(TEST_PACKAGES);
export const NODE_PROGRAMS = [
  ...Object.keys(NODE_PACKAGES),
  'etcd',
  'kube-apiserver',
  'kube-controller-manager',
  'kubectl',
  'openssl',
];

function find(name) {
  const folders = [...process.env.PATH.split(delimiter), join(PREFIX, 'bin'), join(PREFIX, 'sbin')];
  const paths = folders.map((folder) => join(folder, name)).filter((path) => existsSync(path));
  // Midnight Commander is also called mc.
  return paths.find(
    (path) => name !== 'mc' || spawnSync(path, ['--version'], { encoding: 'utf8' }).stdout.includes('MinIO'),
  );
}

export function condaInstall(prefix, packages) {
  const installer = ['micromamba', 'mamba', 'conda'].find(find);
  if (!installer) {
    console.error(`These conda-forge packages are needed: ${packages.join(' ')}`);
    console.error('Put their programs on PATH, or install micromamba, mamba or conda and run this again.');
    process.exit(1);
  }
  console.error(`Installing with ${installer}: ${packages.join(' ')}`);
  const verb = existsSync(join(prefix, 'conda-meta')) ? 'install' : 'create';
  execFileSync(installer, [verb, '-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge', ...packages], {
    stdio: ['ignore', 2, 2],
  });
}

/** Installs into .tools whatever is not on PATH. */
export function ensureTools(names) {
  const packages = [...new Set(names.filter((name) => !find(name)).map((name) => PACKAGES[name]))];
  if (packages.length > 0) condaInstall(PREFIX, packages);
}

const found = new Map();

export function tool(name) {
  if (!found.has(name)) {
    ensureTools([name]);
    found.set(name, find(name));
  }
  return found.get(name);
}

/** The oldest MinIO that we support, in a folder of its own. */
export function oldestMinio() {
  const prefix = join(PREFIX, 'oldest');
  const program = join(prefix, 'bin/minio');
  if (!existsSync(program)) condaInstall(prefix, ['minio-server=2024.02.06.21.36.22']);
  return program;
}

/** Why a test that needs a program from `variable` is skipped, or false. */
export function without(variable) {
  return !process.env[variable] && `set ${variable} to run this against the real program`;
}
