import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { after, test } from 'node:test';
import { load } from 'js-yaml';
import { ref } from '../support/kube.ts';
import { namespace, secret, valuesOf } from '../support/manifests.ts';
import { eventually, tempFile } from '../support/processes.ts';
import { behindProxy, startProxy } from '../support/proxy.ts';
import { clientFrom, s3Client } from '../support/s3.ts';
import { startGarage, startMinio } from '../support/servers.ts';
import { QUICK, startWorld } from '../support/world.ts';

const stored = load(readFileSync(new URL('../fixtures/stored-by-0.1.0.yaml', import.meta.url), 'utf8'));
const storedSecrets = stored.objects.filter(({ kind }) => kind === 'Secret').map(({ stringData }) => stringData ?? {});
const secretKeyOf = (accessKey) => {
  const found = storedSecrets.find((values) => Object.values(values).includes(accessKey));
  return found?.AWS_SECRET_ACCESS_KEY ?? found?.secretkey ?? 'f'.repeat(64);
};

/** From what the record has, to what stands for it here: addresses, and the ids that servers choose. */
const standIns = new Map();
const translated = (value) =>
  JSON.parse([...standIns].reduce((text, [then, now]) => text.replaceAll(then, now), JSON.stringify(value)));

let world;
after(() => world.stop());

async function restoreMinio({ s3, mc }, cold) {
  const { accesskey, secretkey } = cold.keys;
  await cold.s3.write('/cold');
  const remote = ['--endpoint', cold.endpoint, '--bucket', 'cold', '--prefix', 'prod/'];
  await mc('ilm', 'tier', 'add', 'minio', 's', 'COLD', ...remote, '--access-key', accesskey, '--secret-key', secretkey);
  for (const [name, settings] of Object.entries(stored.minio.buckets)) {
    await s3.write(`/${name}`);
    for (const [setting, text] of Object.entries(settings)) await s3.write(`/${name}?${setting}`, text);
    await s3.write(`/${name}/object`, 'from before');
  }
  for (const [name, text] of Object.entries(stored.minio.policies))
    await mc('admin', 'policy', 'create', 's', name, tempFile('policy.json', text));
  for (const [accessKey, policy] of Object.entries(stored.minio.users)) {
    await mc('admin', 'user', 'add', 's', accessKey, secretKeyOf(accessKey));
    await mc('admin', 'policy', 'attach', 's', policy, '--user', accessKey);
  }
  await mc('quota', 'set', 's/logs', '--size', '1GiB');
  await s3.write('/tnt.h.prod');
  await s3.write('/tnt.h.prod/record.json', translated(stored.heartbeat));
}

async function restoreGarage({ call, endpoint }) {
  const imported = new Set();
  for (const { id: oldId, aliases, maxSize = null, keys, lifecycle } of stored.garage) {
    const { id } = await call('CreateBucket', {});
    standIns.set(oldId, id).set(oldId.slice(0, 32), id.slice(0, 32));
    for (const globalAlias of aliases) await call('AddBucketAlias', { bucketId: id, globalAlias });
    await call(`UpdateBucket?id=${id}`, { quotas: { maxSize, maxObjects: null } });
    for (const { accessKeyId, name, permissions } of translated(keys)) {
      if (!imported.has(accessKeyId))
        await call('ImportKey', { accessKeyId, name, secretAccessKey: secretKeyOf(accessKeyId) });
      imported.add(accessKeyId);
      await call('AllowBucketKey', { bucketId: id, accessKeyId, permissions });
    }
    const [{ accessKeyId: accesskey } = {}] = keys;
    if (!accesskey) continue;
    const s3 = s3Client(endpoint, { accesskey, secretkey: secretKeyOf(accesskey) }, 'garage');
    if (lifecycle) await s3.write(`/${aliases[0]}?lifecycle`, lifecycle);
    if (aliases[0] === 'tnt.h.prod') await s3.write('/tnt.h.prod/record.json', translated(stored.heartbeat));
    else await s3.write(`/${aliases[0]}/object`, 'from before');
  }
}

async function restoreCluster(kube, rootKeys) {
  await kube.apply(...['on-minio', 'on-garage', 'team'].map((name) => namespace(name)));
  for (const object of stored.objects) {
    const { uid, resourceVersion, generation: _generation, ...metadata } = object.metadata;
    const keys = rootKeys[`${metadata.namespace}/${metadata.name}`];
    const { status, ...body } = translated({ ...object, metadata });
    const created = await kube.apply(keys ? secret(metadata.namespace, metadata.name, keys) : body);
    standIns.set(uid, created.metadata.uid);
    if (resourceVersion) standIns.set(`":"${resourceVersion}"`, `": "${created.metadata.resourceVersion}"`);
    if (status) await kube.patch(created, { status }, '/status');
  }
}

test('what version 0.1.0 stored comes up Ready, with the same buckets and keys, and no write to storage', async () => {
  let minio, cold, garage;
  [world, minio, cold, garage] = await Promise.all([
    startWorld({ host: 'builtin', env: null }),
    startMinio(),
    startMinio(),
    startGarage(),
  ]);
  const { kube } = world;
  const proxies = [await behindProxy(minio), await behindProxy(garage), await startProxy(garage.endpoint)];
  for (const [index, host] of ['minio', 'admin', 'garage'].entries())
    standIns.set(`http://${host}.example.com`, proxies[index].url);
  standIns.set('http://cold.example.com', cold.endpoint);
  standIns.set(stored.kubeSystemUid, (await kube.get(namespace('kube-system'))).metadata.uid);
  await Promise.all([restoreMinio(minio, cold), restoreGarage(garage)]);
  await restoreCluster(kube, {
    'on-minio/root': minio.keys,
    'on-minio/cold': cold.keys,
    'on-garage/root': garage.keys,
  });
  const secretsBefore = await kube.list('Secret', 'team');

  await world.useWorker({ ...QUICK, CLUSTER_ID: 'prod' });
  for (const object of stored.objects.filter(({ kind }) => kind !== 'Secret')) {
    // Only a later version names the server, so this is its verdict and not the old one.
    await eventually(async () => object.kind === 'Tenant' || 'serverId' in (await kube.get(object)).status);
    const { bucketName, bucketId, ownerMark, managed, accessKeyIds } = await kube.ready(object);
    for (const [field, value] of Object.entries({ bucketName, bucketId, ownerMark, managed, accessKeyIds }))
      assert.deepEqual(value, translated(object.status)[field], `${object.metadata.name}: ${field}`);
  }
  assert.deepEqual(
    proxies.flatMap((proxy) => proxy.writes()),
    [],
  );
  assert.deepEqual(await kube.list('Secret', 'team'), secretsBefore);

  for (const name of ['site', 'backups']) {
    const values = valuesOf(await kube.get(ref('Secret', 'team', name)));
    assert.equal(await clientFrom(values).read(`/${values.BUCKET_NAME}/object`), 'from before');
  }
  const app = s3Client(minio.endpoint, { accesskey: 'app', secretkey: secretKeyOf('app') });
  assert.equal(await app.read('/logs/object'), 'from before');
});
