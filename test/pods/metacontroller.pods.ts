import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { newCa } from '../support/certificates.ts';
import { openCrd } from '../support/programs/hosts.ts';
import { ref } from '../support/programs/kube.ts';
import { resource, secret } from '../support/manifests.ts';
import { eventually } from '../support/processes.ts';
import { without } from '../support/tools.ts';
import { podCluster, RESTRICTED, SYSTEM } from './support/cluster.ts';
import { CONTAINER_SECURITY, POD_SECURITY, startMinioPod } from './support/minio.ts';

const API = 'metacontroller.k8s.io/v1alpha1';
const HOOKS = `tenantry-hooks.${SYSTEM}.svc`;
const skip = without('METACONTROLLER_BIN') || (process.env.PODS_KUBECONFIG && 'this installs a controller for good');

async function startMetacontroller(cluster) {
  const files = { '/usr/bin/metacontroller': process.env.METACONTROLLER_BIN };
  const image = await cluster.loadImage('local.test/metacontroller:1', { files });
  const name = await cluster.namespace(RESTRICTED, 'metacontroller');
  const command = ['metacontroller', '--discovery-interval=2s', '--client-go-qps=100', '--client-go-burst=200'];
  await cluster.kubectl([
    'create',
    'clusterrolebinding',
    name,
    '--clusterrole=cluster-admin',
    `--serviceaccount=${name}:default`,
  ]);
  await cluster.kube.apply({
    ...ref('Pod', name, name),
    spec: {
      securityContext: POD_SECURITY,
      containers: [{ name, image, command, securityContext: CONTAINER_SECURITY }],
    },
  });
}

describe("Metacontroller calls the hooks' pods over TLS", { skip }, () => {
  let cluster, kube, minio, tenant;
  const certificate = newCa().issue(HOOKS).files;

  before(async () => {
    cluster = await podCluster();
    ({ kube } = cluster);
    if (process.env.METACONTROLLER_CRDS) await cluster.kubectl(['create', '-f', process.env.METACONTROLLER_CRDS]);
    else
      await kube.installCrds([
        openCrd(API, 'CompositeController', 'Cluster'),
        openCrd(API, 'DecoratorController', 'Cluster'),
        openCrd(API, 'ControllerRevision'),
      ]);
    await cluster.namespace(RESTRICTED, SYSTEM);
    await kube.apply(secret(SYSTEM, 'hooks-tls', { ...certificate, 'ca.crt': newCa().pem }));
    const values = { host: 'metacontroller', hooks: { tls: { secretName: 'hooks-tls' } } };
    [minio] = await Promise.all([startMinioPod(cluster), cluster.installChart(values)]);
    await startMetacontroller(cluster);
    const space = await cluster.namespace();
    const spec = {
      external: minio.external,
      credsSecret: { name: 'root' },
      buckets: [{ name: 'data', deletionPolicy: 'Delete' }],
    };
    tenant = await kube.apply(secret(space, 'root', minio.keys), resource('Tenant', space, 'prod', spec));
  });
  after(() => cluster?.stop());

  const buckets = () => minio.mcAs(minio.keys)(['ls', 's']);

  test('with the wrong CA, it sends them nothing', async () => {
    const log = () => cluster.kubectl(['logs', '-n', 'metacontroller', 'metacontroller']);
    await eventually(async () => assert.match(await log(), /certificate signed by unknown authority/), 90_000, 500);
    assert.deepEqual(await kube.list('Bucket', tenant.metadata.namespace), []);
  });

  test('with the right CA, read at its restart, a Tenant becomes Ready', async () => {
    await kube.apply(secret(SYSTEM, 'hooks-tls', certificate));
    await cluster.kubectl(['exec', '-n', 'metacontroller', 'metacontroller', '--', 'kill', '1']);
    await kube.ready(tenant, 120_000);
    assert.match(await buckets(), / data\/$/m);
  });

  test('the finalize hook deletes it', async () => {
    await kube.delete(tenant);
    await kube.gone(tenant, 120_000);
    assert.doesNotMatch(await buckets(), / data\/$/m);
  });
});
