// Runs the pages that newcomers start from, as they are written.
import assert from 'node:assert/strict';
import { readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { after, before, test } from 'node:test';
import { load, loadAll } from 'js-yaml';
import { startCluster } from '../support/cluster.ts';
import { ref } from '../support/programs/kube.ts';
import { newKeys, valuesOf } from '../support/manifests.ts';
import { CLI, eventually, run, startTenantry, stopAll, tempDir } from '../support/processes.ts';
import { s3Client } from '../support/s3.ts';
import { startGarage, startMinio } from '../support/programs/servers.ts';
import { ROOT, tool } from '../support/tools.ts';

const bin = tempDir();
let cluster, minio;
before(async () => {
  [cluster, minio] = await Promise.all([startCluster(), startMinio()]);
  await cluster.startControllers();
  symlinkSync(CLI, join(bin, 'tenantry'));
  for (const name of ['kubectl', 'helm', 'rclone']) symlinkSync(tool(name), join(bin, name));
});
after(stopAll);

const placeholdersOf = ({ endpoint, keys }) => ({
  'https://minio.example.com': endpoint,
  'minio-root-key': keys.accesskey,
  'minio-root-secret': keys.secretkey,
});

function blocksIn(page, placeholders) {
  const fill = (text) => Object.entries(placeholders).reduce((all, [from, to]) => all.replaceAll(from, to), text);
  const blocks = readFileSync(join(ROOT, page), 'utf8').matchAll(/^```(\w+)\n(.*?)^```$/gms);
  return [...blocks].map(([, language, text]) => ({ language, text: fill(text) }));
}

/** Saves each file, runs each script, and looks in its output for the text that follows. Resolves to the exit codes. */
async function follow(blocks, { kubeconfig, cwd = tempDir(), afterScript } = {}) {
  const env = {
    PATH: [bin, process.env.PATH].join(delimiter),
    KUBECONFIG: kubeconfig,
    AWS_EC2_METADATA_DISABLED: true,
  };
  symlinkSync(join(ROOT, 'deploy'), join(cwd, 'deploy'));
  const codes = [];
  let last;
  for (const { language, text } of blocks) {
    if (language === 'yaml') writeFileSync(join(cwd, /^# (\S+)/.exec(text)[1]), text);
    if (language === 'text') assert.ok(last.stdout.includes(text), `it printed:\n${last.stdout}`);
    if (language !== 'sh') continue;
    last = await run('bash', ['-e', '-o', 'pipefail', '-c', text], { cwd, env });
    assert.ok([0, 2].includes(last.code), `${text}\n${last.stdout}${last.stderr}`);
    codes.push(last.code);
    await afterScript?.(text);
  }
  return codes;
}

test("the README's plan is what the command prints", async () => {
  const server = await startMinio();
  await server.mc('mb', 's/logs');
  const rule = '<ID>expire</ID><Status>Enabled</Status><Filter/><Expiration><Days>365</Days></Expiration>';
  await server.s3.write('/logs?lifecycle', `<LifecycleConfiguration><Rule>${rule}</Rule></LifecycleConfiguration>`);
  const root = blocksIn('docs/guides/start-platform.md', placeholdersOf(server)).find(({ text }) =>
    text.startsWith('# root'),
  );
  const readme = blocksIn('README.md', placeholdersOf(server));
  const example = readme.slice(readme.findIndex(({ text }) => text.startsWith('# tenant.yaml')));
  assert.deepEqual(await follow([root, ...example]), [2]);
  await server.stop();
});

test('a platform engineer gets a shared store', async () => {
  // No pod runs here, so the worker is started as the chart's Deployment would be.
  const afterScript = async (script) => {
    if (!script.startsWith('helm install')) return;
    const KUBECONFIG = await cluster.kubeconfigOf('tenantry-system', 'tenantry-worker');
    await startTenantry(['worker'], { KUBECONFIG, DRIVER: true, CLUSTER_ID: 'prod' });
  };
  const blocks = blocksIn('docs/guides/start-platform.md', placeholdersOf(minio));
  assert.deepEqual(await follow(blocks, { kubeconfig: cluster.kubeconfig, afterScript }), [2, 0, 0]);
  assert.match(await minio.s3.read('/artifacts?versioning'), /Enabled/);
});

test('an app developer, with the role edit alone, writes to a bucket', async () => {
  const { kube } = cluster;
  await kube.apply(ref('ServiceAccount', 'team1', 'dev'));
  await cluster.kubectl([
    'create',
    'rolebinding',
    'dev',
    '-n',
    'team1',
    '--clusterrole=edit',
    '--serviceaccount=team1:dev',
  ]);
  await eventually(async () => (await kube.list('StoreOffer', 'team1'))[0].status.phase === 'Ready');
  const kubeconfig = await cluster.kubeconfigOf('team1', 'dev');
  assert.deepEqual(await follow(blocksIn('docs/guides/start-app.md', {}), { kubeconfig }), [0, 0, 0]);

  const bucket = load(blocksIn('docs/guides/start-app.md', {}).find(({ language }) => language === 'yaml').text);
  const { bucketName } = await kube.ready(bucket);
  assert.equal(await minio.s3.read(`/${bucketName}/hello.txt`), 'hello\n');
  await kube.delete(bucket);
  await kube.gone(bucket);
  assert.equal((await kube.ready(await kube.apply(bucket))).bucketName, bucketName);
});

test("someone who leaves MinIO reads their objects on Garage, with their app's new key", async () => {
  const [source, garage, app, cwd] = [
    await startMinio({ scansOften: true }),
    await startGarage(),
    newKeys('app'),
    tempDir(),
  ];
  await source.mc('mb', 's/photos');
  await source.s3.write('/photos/cat.jpg', 'a cat');
  await source.mc('admin', 'user', 'add', 's', app.accesskey, app.secretkey);
  await source.mc('admin', 'policy', 'attach', 's', 'readwrite', '--user', app.accesskey);
  const blocks = blocksIn('docs/guides/start-migration.md', {
    ...placeholdersOf(source),
    'https://garage.example.com': garage.external.endpoint,
    'https://garage-admin.example.com': garage.external.adminEndpoint,
    'garage-admin-token': garage.keys.token,
  });
  assert.deepEqual(await follow(blocks, { cwd }), [2, 0, 0, 0]);

  const written = (file) => readFileSync(join(cwd, 'moved', file), 'utf8');
  const row = written('key-map.csv')
    .split(/\r?\n/)
    .find((line) => line.includes(app.accesskey));
  const keys = loadAll(written('secrets.yaml'))
    .map((one) => one.stringData ?? valuesOf(one))
    .find(({ accesskey }) => accesskey && row.includes(accesskey));
  assert.equal(await s3Client(garage.external.endpoint, keys, 'garage').read('/photos/cat.jpg'), 'a cat');
});
