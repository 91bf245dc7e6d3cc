// The main job on real servers: four of RustFS with no Secrets given, every kind of item, and a large encrypted object
// on a tier over HTTPS. The tier's remote is a second Tenant. TENANTRY_HOST chooses the host.
import assert from 'node:assert/strict';
import { createHash, randomBytes } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, describe, test } from 'node:test';
import { newCa } from '../support/certificates.ts';
import { everyKind } from '../support/samples/every-kind.ts';
import { ref } from '../support/programs/kube.ts';
import { MARKER, newKeys, resource, secret, valuesOf } from '../support/manifests.ts';
import { eventually, tempDir, tempFile } from '../support/processes.ts';
import { s3Client } from '../support/s3.ts';
import { startWebhook } from '../support/programs/webhook.ts';
import { conditionOf } from '../support/world.ts';
import { podCluster } from './support/cluster.ts';
import { NEEDS_OWN_NODE, startHost, watchRestart } from './support/pools.ts';
import { loadRustfs, runMc, RUSTFS_IMAGE, variables } from './support/rustfs.ts';

const PATIENCE = 900_000;
/** A tier on several servers takes a new key only this long after it was added. */
const REST_MS = 21 * 60_000;
const NODE_ADDRESS = '10.244.0.1';
const OBJECT = 'data/cold/large';

const cluster = await podCluster();
const { kube } = cluster;
after(() => cluster.stop());

const digestOf = (bytes) => createHash('sha256').update(bytes).digest('hex');
const pools = (servers) => [{ name: 'a', servers, persistence: { volumesPerServer: 1 } }];
const masterKey = { RUSTFS_SSE_S3_MASTER_KEY: { secretKeyRef: { name: 'sse', key: 'key' } } };

describe('four RustFS servers with every kind of item', { skip: NEEDS_OWN_NODE }, () => {
  const [ca, app, first, second] = [newCa(), newKeys('app'), newKeys('first'), newKeys('second')];
  const content = Buffer.concat([Buffer.from('plain text '.repeat(1000)), randomBytes(200 * 2 ** 20)]).subarray(
    0,
    200 * 2 ** 20,
  );
  let space, tenant, remote, worker, hook;
  const endpoint = () => `http://prod-io.${space}.svc.cluster.local:9000`;
  const remoteHost = () => `remote-io.${space}.svc.cluster.local`;
  const put = (name, values) => kube.apply(secret(space, name, values));
  const secretNamed = async (name) => valuesOf(await kube.get(ref('Secret', space, name)));
  const onRemote = (keys, ...args) => runMc(`https://${remoteHost()}:9000`, keys, ca.pem, args);

  /** With the key that the AccessKey was given. */
  async function assertReadsBack() {
    const {
      AWS_ACCESS_KEY_ID: accesskey,
      AWS_SECRET_ACCESS_KEY: secretkey,
      AWS_ENDPOINT_URL,
    } = await secretNamed('reader');
    const copy = join(tempDir(), 'copy');
    await runMc(AWS_ENDPOINT_URL, { accesskey, secretkey }, ca.pem, ['cp', '--quiet', `s/${OBJECT}`, copy]);
    assert.equal(digestOf(readFileSync(copy)), digestOf(content));
  }

  before(async () => {
    await loadRustfs(cluster);
    [worker, hook, space] = [await startHost(cluster), await startWebhook(NODE_ADDRESS), await cluster.namespace()];
    const secrets = {
      app,
      first,
      second,
      cold: first,
      tls: ca.issue(remoteHost()).files,
      sse: { key: randomBytes(32).toString('base64') },
    };
    for (const [name, values] of Object.entries(secrets)) await put(name, values);
    remote = resource('Tenant', space, 'remote', {
      image: RUSTFS_IMAGE,
      env: variables(masterKey),
      tls: { mode: 'external', secretName: 'tls' },
      pools: pools(1),
      buckets: [{ name: 'cold' }],
      users: ['first', 'second'].map((name) => ({ name, policies: ['readwrite'] })),
    });
    const s3 = { endpoint: `https://${remoteHost()}:9000`, bucket: 'cold', prefix: 'prod/', region: 'us-east-1' };
    tenant = resource('Tenant', space, 'prod', {
      image: RUSTFS_IMAGE,
      env: variables({ ...masterKey, SSL_CERT_FILE: '/remote/ca.crt' }),
      additionalVolumes: [
        { name: 'remote', secret: { secretName: 'tls', items: [{ key: 'ca.crt', path: 'ca.crt' }] } },
      ],
      additionalVolumeMounts: [{ name: 'remote', mountPath: '/remote' }],
      pools: pools(4),
      ...everyKind({ type: 's3', s3, proof: { timeoutSeconds: 600 } }, hook.origin),
    });
    await kube.apply(remote, tenant);
  });

  test('both Tenants become Ready with generated Secrets, on a version that is tested', async (t) => {
    for (const one of [remote, tenant])
      assert.equal(conditionOf(await kube.ready(one, PATIENCE), 'SecretsGenerated').status, 'True');
    const { status } = await kube.get(ref('ObjectStore', space, 'prod'));
    t.diagnostic(`RustFS ${status.serverVersion}`);
    assert.equal(conditionOf(status, 'VersionTested').status, 'True');
  });

  test("a group's member uploads 200 MiB, which moves to the tier as ciphertext, and reads back", async () => {
    await runMc(endpoint(), app, ca.pem, ['cp', '--quiet', tempFile('large', content), `s/${OBJECT}`]);
    const headers = async () => (await s3Client(endpoint(), app).send('HEAD', `/${OBJECT}`)).headers;
    await eventually(async () => (await headers())['x-amz-storage-class'] === 'COLD', PATIENCE, 2000);
    assert.equal((await headers())['x-amz-server-side-encryption'], 'AES256');
    const moved = (await onRemote(first, 'find', 's/cold/prod', '--larger', '199MiB')).trim();
    assert.doesNotMatch(await onRemote(first, 'head', '--lines', '1', moved), /plain text/);
    await assertReadsBack();
  });

  test("it reads back once the tier's key is rotated and the old one is switched off", async () => {
    const { resourceVersion } = (await put('cold', second)).metadata;
    const tier = ref('Tier', space, 'prod.cold');
    await kube.reaches(tier, 'Pending', 'TiersBusy');
    await assertReadsBack();
    await eventually(
      async () => (await kube.ready(tier, 0)).observedSecretResourceVersion === resourceVersion,
      REST_MS + PATIENCE,
      1000,
    );
    const [old, current] = remote.spec.users;
    await kube.ready(await kube.patch(remote, { spec: { users: [{ ...old, disabled: true }, current] } }), PATIENCE);
    await assert.rejects(onRemote(first, 'ls', 's/cold'));
    await assertReadsBack();
  });

  test('a new root key restarts the servers one at a time, and the object still reads back', async () => {
    const { sideBySide, fewestReady } = await watchRestart(
      cluster,
      tenant,
      () => put('prod-generated-root', newKeys()),
      PATIENCE,
    );
    assert.deepEqual([sideBySide, fewestReady], [true, 3]);
    await assertReadsBack();
  });

  test("every server sends the Bucket's notifications", async () => {
    for (const index of [0, 1, 2, 3]) {
      await s3Client(`http://prod-a-${index}.prod-hl.${space}.svc.cluster.local:9000`, app).write(
        `/data/${index}`,
        'x',
      );
      await eventually(() => hook.eventFor(`data/${index}`));
    }
  });

  test('no secret was told', async () => {
    const told = worker.output + JSON.stringify([await kube.list('Tenant', space), await kube.list('Event', space)]);
    const generated = [
      (await secretNamed('remote-generated-root')).secretkey,
      (await secretNamed('prod-generated-rpc')).secret,
    ];
    for (const value of [MARKER, ...generated]) assert.ok(!told.includes(value));
  });
});
