// Runs the tests that need real pods: every *.pods.ts file, or those whose name contains one of the arguments.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { CLIENTS, installClient } from '../support/programs/clients.ts';
import { ensureTools, NODE_PROGRAMS, ROOT, tool, without } from '../support/tools.ts';
import { debianPrograms, NODE_TOOLS } from './node/debian.ts';
import { whyNoBuild, whyNoNetwork, whyNoNode } from './node/obstacles.ts';
import { buildImage } from './support/build.ts';
import { writeImage } from './support/images.ts';
import { kubeFrom } from './support/kubeconfig.ts';

/** Files whose name starts with a key need that program, and get no node without it. */
const NEEDS = { rustfs: 'RUSTFS_BIN', metacontroller: 'METACONTROLLER_BIN', 'function-package': 'CROSSPLANE_CLI' };

const { values: flags, positionals: wanted } = parseArgs({
  allowPositionals: true,
  options: { 'if-possible': { type: 'boolean' }, shell: { type: 'boolean' } },
});

function refuse(message, code = 1) {
  console.error(message);
  process.exit(code);
}

function giveUpOnNode(reason) {
  const way = 'To use a cluster of your own, set PODS_KUBECONFIG to its kubeconfig file.';
  refuse(`No pod test ran. This machine cannot run a node: ${reason}.\n${way}`, flags['if-possible'] ? 0 : 1);
}

/** Gives the command that runs another beside a new node, and its variables. */
async function ownNode() {
  if (whyNoNode()) giveUpOnNode(whyNoNode());
  ensureTools(NODE_PROGRAMS);
  const folders = [debianPrograms(), process.env.PATH, ...NODE_PROGRAMS.map((name) => dirname(tool(name)))];
  const env = {
    NODE_TOOLS,
    PATH: [...new Set(folders)].join(delimiter),
    PODS_LOAD_IMAGE: 'ctr -n k8s.io images import',
  };
  if (whyNoNetwork(env)) giveUpOnNode(whyNoNetwork(env));
  await writeImage(join(NODE_TOOLS, 'pause.tar'), 'local.test/pause:1', { config: { Cmd: ['sleep', 'inf'] } });
  // However this process ends, the node is told to clean up.
  return { prefix: ['setpriv', '--pdeathsig', 'TERM', join(ROOT, 'test/pods/node/run')], env };
}

async function namedCluster(path) {
  if (!existsSync(path)) refuse(`PODS_KUBECONFIG names no file: ${path}`);
  if (!process.env.PODS_IMAGE && whyNoBuild())
    refuse(`This machine cannot build the image: ${whyNoBuild()}. Set PODS_IMAGE to one that the cluster can pull.`);
  if (!process.env.PODS_IMAGE && !process.env.PODS_LOAD_IMAGE)
    refuse('Set PODS_LOAD_IMAGE to a command that loads an image archive, or PODS_IMAGE to an image to pull.');
  const kube = await kubeFrom(path);
  const tenants = await kube
    .list('Tenant')
    .catch((error) => (error.status === 404 ? [] : refuse(`The cluster at ${kube.url} failed: ${error.message}`)));
  if (tenants.length > 0)
    refuse(`The cluster at ${kube.url} has Tenants, which the tests' worker would take over. Name a disposable one.`);
  return { prefix: [], env: { PODS_KUBECONFIG: resolve(path) } };
}

async function image() {
  if (process.env.PODS_IMAGE) return {};
  const { name, archive } = await buildImage();
  return { PODS_IMAGE: name, PODS_IMAGE_ARCHIVE: archive };
}

function canRun(file) {
  const variable = Object.entries(NEEDS).find(([start]) => file.startsWith(start))?.[1];
  const skip = variable && without(variable);
  if (skip) console.log(`Skipped ${file}: ${skip}`);
  return !skip;
}

const matching = readdirSync(join(ROOT, 'test/pods'))
  .filter((name) => name.endsWith('.pods.ts') && (wanted.length === 0 || wanted.some((part) => name.includes(part))))
  .sort();
if (matching.length === 0) refuse(`no pod test file matches ${wanted.join(', ')}`);
const files = matching.filter(canRun);
if (files.length === 0) refuse('No pod test ran.', flags['if-possible'] ? 0 : 1);

if (!process.env.PODS_KUBECONFIG) delete process.env.PODS_KUBECONFIG;
const named = process.env.PODS_KUBECONFIG;
const cluster = await (named ? namedCluster(named) : ownNode());
ensureTools(['kubectl', 'helm', 'minio', 'mc', 'garage', 'rclone', 'openssl']);
// The node has no route out.
if (!named && files.includes('sts.pods.ts')) installClient(CLIENTS['the AWS CLI']);
const env = { ...process.env, ...cluster.env, ...(await image()) };

const testCommand = (file) => [
  process.execPath,
  '--import',
  'tsx',
  '--test',
  '--test-reporter=spec',
  `test/pods/${file}`,
];
for (const command of flags.shell ? [['bash']] : files.map(testCommand)) {
  const [program, ...args] = [...cluster.prefix, ...command];
  const [code] = await once(spawn(program, args, { cwd: ROOT, env, stdio: 'inherit' }), 'exit');
  if (code !== 0) process.exitCode = 1;
}
