import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { load, loadAll } from 'js-yaml';
import { startFlux } from '../support/programs/flux.ts';
import { ref } from '../support/programs/kube.ts';
import { allow, asStream, namespace, resource, secret, valuesOf } from '../support/manifests.ts';
import { eventually, run } from '../support/processes.ts';
import { clientFrom } from '../support/s3.ts';
import { startMinio } from '../support/programs/servers.ts';
import { pool } from '../support/fakes/simulated-pods.ts';
import { ROOT, tool, without } from '../support/tools.ts';
import { QUICK, startWorld } from '../support/world.ts';

const READY = 'ReconciliationSucceeded';
const example = (path) => readFileSync(join(ROOT, 'examples', path), 'utf8');

describe('under Flux', { skip: without('FLUX_BIN') }, () => {
  let world, kube, minio, flux, storage, apps;
  const tenant = (spec) =>
    resource('Tenant', 'storage', 'shared', {
      external: { backend: 'minio', endpoint: '${S3_ENDPOINT}' },
      credsSecret: { name: 'root' },
      sharing: { namespaces: ['velero', 'loki'] },
      buckets: [{ name: 'logs', connectionSecret: { name: 'logs-s3' } }],
      ...spec,
    });
  const commitTenant = (spec) => flux.commit({ 'storage/tenant.yaml': asStream([tenant(spec)]) });
  const valuesIn = async (where, name) => valuesOf(await kube.get(ref('Secret', where, name)));
  const velero = loadAll(example('apps/velero.yaml')).filter(({ apiVersion }) => apiVersion.startsWith('tenantry'));

  before(async () => {
    [world, minio] = await Promise.all([
      startWorld({ env: { ...QUICK, CLUSTER_ID: 'prod' }, controllers: true }),
      startMinio(),
    ]);
    kube = world.kube;
    await world.space(minio, 'storage');
    await kube.apply(namespace('velero'), namespace('loki'));
    flux = await startFlux(world.cluster);
    storage = load(example('flux/storage.yaml'));
    Object.assign(storage.spec, { postBuild: { substitute: { S3_ENDPOINT: minio.endpoint } }, retryInterval: '5s' });
    const spec = { ...storage.spec, path: './apps', dependsOn: [{ name: 'storage' }] };
    apps = { ...storage, metadata: { ...storage.metadata, name: 'apps' }, spec };
  });
  after(() => world.stop());

  test("a commit becomes Ready, and the examples' templates get past substitution", async () => {
    await flux.commit({
      'apps/velero.yaml': asStream(velero),
      'apps/loki.yaml': example('apps/loki.yaml'),
      'storage/keep.yaml': asStream([ref('ConfigMap', 'storage', 'keep')]),
    });
    await commitTenant();
    await kube.apply(apps, storage);
    await flux.reaches(apps, READY);
    // With no waiting of our own: Flux's Ready must mean that the keys work.
    const values = await valuesIn('velero', 'velero-s3');
    assert.ok(values.cloud.includes(`aws_secret_access_key=${values.AWS_SECRET_ACCESS_KEY}\n`));
    await clientFrom(values).write('/velero/backup', 'data');
    assert.match((await valuesIn('loki', 'loki-s3'))['values.yaml'], /chunks: chunks-[0-9a-f]{16}\n/);
    await clientFrom(await valuesIn('storage', 'logs-s3')).write('/logs/line', 'kept');
  });

  test('nothing that we write is a difference from Git', async () => {
    for (const name of ['storage', 'apps']) {
      const args = ['diff', 'kustomization', name, '--path', join(flux.folder, name), '--progress-bar=false'];
      const { code, stdout, stderr } = await run(tool('flux'), args, { env: { KUBECONFIG: world.cluster.kubeconfig } });
      assert.deepEqual([code, stdout], [0, ''], stderr);
    }
  });

  test('a bad commit fails, holds back what depends on it, and a revert heals', async () => {
    await commitTenant({ external: { backend: 'garage', endpoint: minio.endpoint } });
    assert.match(
      await flux.reaches(storage, 'ReconciliationFailed'),
      /set adminEndpoint if, and only if, backend is garage/,
    );
    await flux.git('revert', '--no-edit', 'HEAD');
    await flux.reaches(apps, READY);

    await commitTenant({ users: [{ name: 'app' }] });
    assert.match(await flux.reaches(storage, 'HealthCheckFailed'), /Tenant\/storage\/shared status: 'Failed'/);
    assert.match((await kube.reaches(tenant(), 'Failed')).message, /Secret app does not exist/);
    await eventually(async () =>
      (await kube.get(apps)).status.conditions.some(({ reason }) => reason === 'DependencyNotReady'),
    );
    await flux.git('revert', '--no-edit', 'HEAD');
    await flux.reaches(apps, READY);
  });

  test('strict substitution stops at our variables; without it, what is blanked gets a warning', async () => {
    const [bucket, key] = velero;
    const bare = { ...key, metadata: { name: 'velero', namespace: 'velero' } };
    const document = { inline: allow(['s3:GetObject'], 'home/${aws:username}/*') };
    const policy = resource('Policy', 'storage', 'home', { name: 'home', storeRef: { name: 'shared' }, document });
    await flux.commit({ 'apps/velero.yaml': asStream([bucket, bare, policy]) });
    assert.match(await flux.reaches(apps, 'BuildFailed'), /variable not set/);

    await flux.restartWith('--feature-gates=StrictPostBuildSubstitutions=false');
    await flux.reaches(apps, READY);
    assert.match((await kube.reaches(bare, 'Ready', 'LikelySubstituted')).message, /names no variable.*postBuild/);
    assert.match((await kube.reaches(policy, 'Ready', 'LikelySubstituted')).message, /home\/\/\*.*postBuild/);
    await flux.git('revert', '--no-edit', 'HEAD');
    await flux.reaches(apps, READY);
    await kube.reaches(key, 'Ready', 'Reconciled');
  });

  test("a key's Secret that came from Git outlives its removal there", async () => {
    const { metadata } = await kube.get(ref('Secret', 'storage', 'logs-s3'));
    const values = await valuesIn('storage', 'logs-s3');
    await world.worker.stop();
    await kube.delete(ref('Secret', 'storage', metadata.name));
    await flux.commit({ 'storage/secret.yaml': asStream([secret('storage', 'logs-s3', values)]) });
    await flux.reaches(storage, READY);
    await world.useWorker();
    const adopted = await eventually(async () => {
      const found = await kube.get(ref('Secret', 'storage', 'logs-s3'));
      return found.metadata.ownerReferences !== undefined && found;
    });
    await flux.commit({ 'storage/secret.yaml': undefined });
    await flux.reaches(storage, READY);
    assert.equal((await kube.get(adopted)).metadata.uid, adopted.metadata.uid);
    assert.equal(await clientFrom(values).read('/logs/line'), 'kept');
  });

  test("pruning loses no objects, no claim and no pool's key, and a revert finds them again", async () => {
    const pooled = resource('Tenant', 'storage', 'pooled', { pools: [pool('a', 1, 1)] });
    const servers = {
      ...storage,
      metadata: { ...storage.metadata, name: 'servers' },
      spec: { ...storage.spec, path: './servers', wait: false },
    };
    await flux.commit({
      'servers/tenant.yaml': asStream([pooled]),
      'servers/keep.yaml': asStream([ref('ConfigMap', 'storage', 'stay')]),
    });
    await kube.apply(servers);
    const set = await eventually(async () => (await kube.get(ref('StatefulSet', 'storage', 'pooled-a'))) ?? false);
    const [{ metadata, spec }] = set.spec.volumeClaimTemplates;
    const claim = await kube.apply({
      ...ref('PersistentVolumeClaim'),
      metadata: { ...metadata, name: 'vol-0-pooled-a-0', namespace: 'storage' },
      spec,
    });
    const generated = (await kube.list('Secret', 'storage'))
      .filter((one) => /^pooled-/.test(one.metadata.name))
      .map((one) => ref('Secret', 'storage', one.metadata.name));
    const { bucketName } = await kube.ready(ref('Bucket', 'loki', 'chunks'));

    await flux.commit({
      'servers/tenant.yaml': undefined,
      'storage/tenant.yaml': undefined,
      'apps/loki.yaml': undefined,
    });
    for (const pruned of [pooled, set, tenant(), ref('Bucket', 'loki', 'chunks')]) await kube.gone(pruned);
    assert.equal(await minio.s3.read('/logs/line'), 'kept');
    assert.equal(generated.length, 2);
    for (const kept of [claim, ...generated])
      assert.equal((await kube.get(kept)).metadata.deletionTimestamp, undefined);

    await flux.git('revert', '--no-edit', 'HEAD');
    await flux.reaches(apps, READY);
    assert.equal(await clientFrom(await valuesIn('storage', 'logs-s3')).read('/logs/line'), 'kept');
    assert.equal((await valuesIn('loki', 'loki-s3')).BUCKET_NAME_CHUNKS, bucketName);
  });
});
