import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { newCa } from '../support/certificates.ts';
import { renderChart } from '../support/chart.ts';
import { ref } from '../support/programs/kube.ts';
import { resource, secret } from '../support/manifests.ts';
import { eventually, mustRun, tempDir } from '../support/processes.ts';
import { ROOT, tool, without } from '../support/tools.ts';
import { podCluster } from './support/cluster.ts';

const { CROSSPLANE_CLI, PODS_IMAGE_ARCHIVE, PODS_KUBECONFIG } = process.env;
const ownNodeOnly = (PODS_KUBECONFIG || !PODS_IMAGE_ARCHIVE) && 'this needs our own node, and the image built here';

/** A package's archive has no name in it, so containerd gives it one. */
async function loadPackage(file) {
  const ctr = (...args) => mustRun('ctr', ['-n', 'k8s.io', 'images', ...args]);
  await ctr('import', '--digests', '--base-name', 'local.test/function-tenantry', file);
  const loaded = (await ctr('list', '--quiet')).split('\n').find((name) => name.includes('function-tenantry@'));
  await ctr('tag', loaded, 'local.test/function-tenantry:v1');
  return 'local.test/function-tenantry:v1';
}

/** The chart's template, with what Crossplane's package manager adds to it. */
function podSpec(image) {
  const config = renderChart({ host: 'crossplane' }).find(({ kind }) => kind === 'DeploymentRuntimeConfig');
  const { spec } = config.spec.deploymentTemplate.spec.template;
  const [container] = spec.containers;
  container.env.push({ name: 'TLS_SERVER_CERTS_DIR', value: '/tls/server' });
  return {
    ...spec,
    containers: [{ ...container, image, volumeMounts: [{ name: 'tls', mountPath: '/tls/server' }] }],
    volumes: [{ name: 'tls', secret: { secretName: 'tls' } }],
  };
}

test(
  "the package that Crossplane's command builds runs as a pod, and answers over mutual TLS",
  { skip: without('CROSSPLANE_CLI') || ownNodeOnly },
  async (t) => {
    const cluster = await podCluster();
    t.after(() => cluster.stop());
    const file = join(tempDir(), 'function.xpkg');
    const build = ['--package-root', 'deploy/crossplane/package', '--embed-runtime-image-tarball', PODS_IMAGE_ARCHIVE];
    await mustRun(CROSSPLANE_CLI, ['xpkg', 'build', ...build, '--package-file', file], { cwd: ROOT });

    const [space, ca] = [await cluster.namespace(), newCa()];
    const pod = { ...ref('Pod', space, 'function'), spec: podSpec(await loadPackage(file)) };
    await cluster.kube.apply(secret(space, 'tls', ca.issue('function').files), pod);
    await cluster.kubectl(['wait', '-n', space, '--for=condition=Ready', 'pod/function', '--timeout=90s']);

    const { dir } = ca.issue('crossplane');
    const args = [
      ...['-servername', 'function', '-cacert', 'ca.crt', '-cert', 'tls.crt', '-key', 'tls.key', '-d', '@'],
      `${(await cluster.kube.get(pod)).status.podIP}:9443`,
      'apiextensions.fn.proto.v1.FunctionRunnerService/RunFunction',
    ];
    const spec = { external: { backend: 'minio', endpoint: 'http://minio:9000' }, credsSecret: { name: 'root' } };
    const input = JSON.stringify({ observed: { composite: { resource: resource('Tenant', space, 'prod', spec) } } });
    const { requirements } = JSON.parse(await eventually(() => mustRun(tool('grpcurl'), args, { cwd: dir, input })));
    assert.deepEqual(
      Object.values(requirements.resources).find(({ kind }) => kind === 'Secret'),
      { apiVersion: 'v1', kind: 'Secret', matchName: 'root', namespace: space },
    );
  },
);
