import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { afterEach, test } from 'node:test';
import { load } from 'js-yaml';
import { ref } from '../support/programs/kube.ts';
import { asStream, namespace, resource, secret, valuesOf } from '../support/manifests.ts';
import { eventually, tempFile, tenantry } from '../support/processes.ts';
import { behindProxy, startProxy } from '../support/programs/proxy.ts';
import { clientFrom, s3Client } from '../support/s3.ts';
import { backendFor, startGarage, startMinio } from '../support/programs/servers.ts';
import { conditionOf, QUICK, startWorld } from '../support/world.ts';
import { asRestored, forceDelete } from '../support/restores.ts';

const recordOf = (version) =>
  load(readFileSync(new URL(`../fixtures/stored-by-${version}.yaml`, import.meta.url), 'utf8'));

/** The record of the test that is running. */
let stored;

const secretKeyOf = (accessKey) => {
  if (stored.secretKeys?.[accessKey]) return stored.secretKeys[accessKey];
  const storedSecrets = stored.objects
    .filter(({ kind }) => kind === 'Secret')
    .map(({ stringData }) => stringData ?? {});
  const found = storedSecrets.find((values) => Object.values(values).includes(accessKey));
  return found?.AWS_SECRET_ACCESS_KEY ?? found?.secretkey ?? 'f'.repeat(64);
};

/** From what the record has, to what stands for it here: addresses, and the ids that servers choose. */
const standIns = new Map();
const translated = (value) =>
  JSON.parse([...standIns].reduce((text, [then, now]) => text.replaceAll(then, now), JSON.stringify(value)));

let world;
afterEach(() => world.stop());

async function addTier({ mc }, cold) {
  const { accesskey, secretkey } = cold.keys;
  await cold.s3.write('/cold');
  const remote = ['--endpoint', cold.endpoint, '--bucket', 'cold', '--prefix', 'prod/'];
  await mc('ilm', 'tier', 'add', 'minio', 's', 'COLD', ...remote, '--access-key', accesskey, '--secret-key', secretkey);
}

async function restoreMinio({ s3, mc }) {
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
  for (const [accessKey, { parent, policy }] of Object.entries(stored.minio.serviceAccounts ?? {})) {
    const keys = ['--access-key', accessKey, '--secret-key', secretKeyOf(accessKey)];
    await mc('admin', 'user', 'svcacct', 'add', 's', parent, ...keys, '--policy', tempFile('policy.json', policy));
  }
  if (!stored.heartbeat) return;
  await s3.write('/tnt.h.prod');
  await s3.write('/tnt.h.prod/record.json', translated(stored.heartbeat));
}

async function restoreGarage({ call, endpoint }) {
  const imported = new Set();
  for (const { id: oldId, aliases, maxSize = null, keys, lifecycle } of stored.garage) {
    const { id } = await call('CreateBucket', {});
    standIns.set(oldId, id).set(oldId.slice(0, 32), id.slice(0, 32));
    for (const globalAlias of translated(aliases)) await call('AddBucketAlias', { bucketId: id, globalAlias });
    await call(`UpdateBucket?id=${id}`, { quotas: { maxSize, maxObjects: null } });
    for (const { accessKeyId, name, permissions } of translated(keys)) {
      if (!imported.has(accessKeyId))
        await call('ImportKey', { accessKeyId, name, secretAccessKey: secretKeyOf(accessKeyId) });
      imported.add(accessKeyId);
      await call('AllowBucketKey', { bucketId: id, accessKeyId, permissions });
    }
    const { accessKeyId: accesskey } = keys.find(({ permissions }) => permissions.write) ?? {};
    if (!accesskey) continue;
    const s3 = s3Client(endpoint, { accesskey, secretkey: secretKeyOf(accesskey) }, 'garage');
    if (lifecycle) await s3.write(`/${aliases[0]}?lifecycle`, lifecycle);
    if (aliases[0] === 'tnt.h.prod') await s3.write('/tnt.h.prod/record.json', translated(stored.heartbeat));
    else if (!aliases[0].startsWith('tnt.')) await s3.write(`/${aliases[0]}/object`, 'from before');
  }
}

async function restoreCluster(kube, rootKeys) {
  for (const name of new Set(stored.objects.map(({ metadata }) => metadata.namespace)))
    await kube.apply(namespace(name));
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

/** Puts a record back. `prepare` resolves to more root keys. */
async function restore(version, prepare) {
  let minio, garage;
  stored = recordOf(version);
  standIns.clear();
  [world, minio, garage] = await Promise.all([startWorld({ host: 'builtin', env: null }), startMinio(), startGarage()]);
  const { kube } = world;
  const proxies = [await behindProxy(minio), await behindProxy(garage), await startProxy(garage.endpoint)];
  for (const [index, host] of ['minio', 'admin', 'garage'].entries())
    standIns.set(`http://${host}.example.com`, proxies[index].url);
  standIns.set(stored.kubeSystemUid, (await kube.get(namespace('kube-system'))).metadata.uid);
  const { serverId } = stored.objects.find(({ spec }) => spec?.backend === 'minio').status;
  if (serverId) standIns.set(serverId, await backendFor(minio).serverId());
  const more = await prepare?.before(minio);
  await Promise.all([restoreMinio(minio), restoreGarage(garage)]);
  await prepare?.after(minio);
  await restoreCluster(kube, { 'on-minio/root': minio.keys, 'on-garage/root': garage.keys, ...more });
  for (const [name, server] of Object.entries({ minio, garage }))
    for (const [key, text] of Object.entries(stored.ledger?.[name] ?? {}))
      await backendFor(server).records.put(translated(`tnt.h.${stored.kubeSystemUid}`), key, text, true);
  return { kube, minio, proxies };
}

/** Starts today's worker on a record. */
async function upgradeFrom(version, prepare) {
  const { kube, minio, proxies } = await restore(version, prepare);
  const secretsBefore = await kube.list('Secret');

  await world.useWorker({ ...QUICK, CLUSTER_ID: 'prod' });
  const resources = stored.objects.filter(({ kind }) => kind !== 'Secret');
  // The statuses were Ready already, so only time shows that this version agrees.
  await eventually(async () => (await world.counter(/^tenantry_reconciles_total/)) > 4 * resources.length);
  for (const object of resources) {
    await eventually(async () => object.kind === 'Tenant' || 'serverId' in (await kube.get(object)).status);
    const status = await kube.ready(object);
    const fields = ['bucketName', 'bucketId', 'ownerMark', 'managed', 'accessKeyIds'];
    for (const field of [...fields, ...(object.status.keys ? ['keys', 'keyring', 'rotatedFor'] : [])])
      assert.deepEqual(status[field], translated(object.status)[field], `${object.metadata.name}: ${field}`);
  }
  await eventually(async () => (await world.counter(/^tenantry_reconciles_total.*KeyAccounting.*ok/)) > 4);
  for (const store of resources.filter(({ kind }) => kind === 'ObjectStore'))
    assert.equal(conditionOf((await kube.get(store)).status, 'KeysAccounted'), undefined);
  // Each key's policy gains the harmless reads, once.
  const isAboutRights = /add-canned-policy|set-user-or-group-policy|update-service-account/;
  const writes = proxies.flatMap((proxy) => proxy.writes());
  assert.deepEqual(
    writes.filter((line) => !isAboutRights.test(line)),
    [],
  );
  assert.ok(
    writes.length <= 2 * stored.objects.flatMap(({ status }) => status?.keys ?? status?.connectionSecret ?? []).length,
  );
  assert.ok(!(await kube.list('Event')).some(({ reason }) => ['DriftRepaired', 'KeyRevoked'].includes(reason)));
  for (const before of secretsBefore) {
    const [values, now] = [valuesOf(before), valuesOf(await kube.get({ ...ref('Secret'), metadata: before.metadata }))];
    const { hostname, port } = URL.parse(values.AWS_ENDPOINT_URL) ?? {};
    const added = hostname && {
      AWS_DEFAULT_REGION: values.AWS_REGION,
      BUCKET_HOST: hostname,
      BUCKET_PORT: port,
      RCLONE_S3_NO_CHECK_BUCKET: 'true',
    };
    assert.deepEqual(now, { ...values, ...added });
    if (values.BUCKET_NAME && values.AWS_REGION !== 'garage')
      await clientFrom(now).read(`/${values.BUCKET_NAME}?versioning`);
  }
  return { kube, minio };
}

test('what format 3 stored without a cluster id keeps its keys, and plan names beforehand the grants that go', async () => {
  const { kube, minio } = await restore('format-3');
  const names = ['backups', 'restore', 'inbox', 'sender'];
  const keysNow = () => Promise.all(names.map(async (name) => valuesOf(await kube.get(ref('Secret', 'team', name)))));
  const keys = await keysNow();
  const [backups, reader, inbox, sender] = keys;
  const put = (values, { BUCKET_NAME }) => clientFrom(values).status('PUT', `/${BUCKET_NAME}/new`, 'text');
  const writes = async () => [await put(backups, backups), await put(inbox, inbox), await put(sender, inbox)];
  assert.deepEqual(await writes(), [200, 200, 200]);

  const tenants = stored.objects.filter(({ kind }) => kind === 'Tenant');
  const inGit = tenants.map(({ metadata: { name, namespace }, spec }) =>
    resource('Tenant', namespace, name, translated(spec)),
  );
  for (const files of [[], ['-']]) {
    const options = { input: asStream(inGit), env: { KUBECONFIG: world.cluster.kubeconfig } };
    const { items } = JSON.parse((await tenantry(['plan', '--cluster', '-o', 'json', ...files], options)).stdout);
    const narrowed = items.filter(({ changes }) => changes.some(({ field }) => field.startsWith('grants of key')));
    assert.deepEqual(narrowed.map(({ name, error, note }) => `${name} ${(error ?? note).reason}`).sort(), [
      'team/backups RiskNotAccepted',
      'team/sender RiskNotAccepted',
    ]);
  }

  await world.useWorker(QUICK);
  for (const item of [ref('Bucket', 'team', 'backups'), ref('AccessKey', 'team', 'sender')])
    await kube.reaches(item, 'Failed', 'RiskNotAccepted');
  assert.deepEqual(await writes(), [403, 200, 403]);
  for (const tenant of inGit) await kube.patch(tenant, { spec: { acceptRisks: ['ForceDelete', 'WriteDeletes'] } });
  await eventually(async () => assert.deepEqual(await writes(), [200, 200, 200]));
  await eventually(async () => (await world.counter(/^tenantry_reconciles_total.*KeyAccounting.*ok/)) > 4);
  for (const object of stored.objects.filter(({ kind }) => kind !== 'Secret'))
    assert.equal(conditionOf(await kube.ready(object), 'KeysAccounted'), undefined);
  assert.equal(await clientFrom(reader).read(`/${backups.BUCKET_NAME}/object`), 'from before');

  // As Velero brings it back, with no status.
  const key = await kube.get(ref('AccessKey', 'team', 'restore'));
  await world.worker.stop();
  await forceDelete(kube, key);
  await kube.patch(ref('Secret', 'team', 'restore'), { metadata: { ownerReferences: null } });
  await kube.apply(asRestored(key));
  await world.useWorker(QUICK);
  await kube.ready(key);
  const pairOf = ({ AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY }) => [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY];
  assert.deepEqual((await keysNow()).map(pairOf), keys.map(pairOf));

  await kube.patch(ref('Tenant', 'on-minio', 'prod'), { spec: { users: [], buckets: [] } });
  const ana = s3Client(minio.endpoint, { accesskey: 'ana', secretkey: secretKeyOf('ana') });
  for (const client of [ana, s3Client(minio.endpoint)])
    await eventually(async () => assert.equal(await client.status('GET', '/site/object'), 403));
});

test('the keys that format 2 stored, rotated ones too, come up with the same values, and gain only what is new', async () => {
  const { kube } = await upgradeFrom('format-2');
  const items = stored.objects.filter(({ status }) => status?.keys);
  assert.equal(items.flatMap(({ status }) => status.keys).length, 9);
  for (const { metadata, status } of items) {
    const values = valuesOf(await kube.get(ref('Secret', metadata.namespace, status.connectionSecret)));
    for (const { accessKeyId } of status.keys) {
      const app = clientFrom({
        ...values,
        AWS_ACCESS_KEY_ID: accessKeyId,
        AWS_SECRET_ACCESS_KEY: secretKeyOf(accessKeyId),
      });
      assert.equal(await app.read(`/${values.BUCKET_NAME ?? values.BUCKET_NAME_DATA}/object`), 'from before');
    }
  }
});

test('what version 0.1.0 stored comes up Ready, with the same buckets and keys', async () => {
  const { kube, minio } = await upgradeFrom('0.1.0', {
    async before(hot) {
      const cold = await startMinio();
      standIns.set('http://cold.example.com', cold.endpoint);
      await addTier(hot, cold);
      return { 'on-minio/cold': cold.keys };
    },
    after: ({ mc }) => mc('quota', 'set', 's/logs', '--size', '1GiB'),
  });

  for (const name of ['site', 'backups']) {
    const values = valuesOf(await kube.get(ref('Secret', 'team', name)));
    assert.equal(await clientFrom(values).read(`/${values.BUCKET_NAME}/object`), 'from before');
  }
  const app = s3Client(minio.endpoint, { accesskey: 'app', secretkey: secretKeyOf('app') });
  assert.equal(await app.read('/logs/object'), 'from before');
});
