import assert from 'node:assert/strict';
import pLimit from 'p-limit';
import { toYaml } from '../../text/yaml.ts';
import { seal } from '../../backends/minio/sealing.ts';
import { anonymousPolicy } from '../../s3-documents/anonymous.ts';
import { canonicalRules, lifecycleXml } from '../../s3-documents/lifecycle.ts';
import { namespace, newKeys, resource, secret } from '../support/manifests.ts';
import { tempFile, tenantry } from '../support/processes.ts';
import { startMinio } from '../support/programs/servers.ts';
import { startWorld } from '../support/world.ts';
import { median, range, timed, within } from './measure.ts';

const rules = [{ id: 'old', expiration: { days: 30 } }];
const BUCKETS = range(1000).map((index) => `bucket-${index}`);
const USERS = range(200).map(() => newKeys('user'));
const ROUNDS = 3;

const secretsFor = (minio) => [
  secret('bench', 'root', minio.keys),
  ...USERS.map((keys) => secret('bench', keys.accesskey, keys)),
];
const tenantFor = (minio) =>
  resource('Tenant', 'bench', 'prod', {
    external: minio.external,
    credsSecret: { name: 'root' },
    users: USERS.map(({ accesskey }) => ({ name: accesskey, policies: ['readwrite'] })),
    buckets: BUCKETS.map((name) => ({
      name,
      anonymous: 'Download',
      lifecycle: { rules },
    })),
  });

/** Times `prepare`'s result on a new MinIO, and checks with `plan` that the server ended as it should. */
async function onNewServer(prepare, kubeconfig) {
  const minio = await startMinio();
  const file = tempFile('tenant.yaml', toYaml(...secretsFor(minio), tenantFor(minio)));
  const ms = await timed(await prepare(minio, file));
  const flags = kubeconfig ? ['--cluster'] : [];
  assert.match(
    (await tenantry(['plan', file, ...flags], { env: { KUBECONFIG: kubeconfig ?? '' } })).stdout,
    /^No changes/,
  );
  await minio.stop();
  return ms;
}

const bare =
  ({ s3, keys }) =>
  async () => {
    const lifecycle = lifecycleXml(canonicalRules(rules));
    await pLimit(16).map(USERS, async ({ accesskey, secretkey }) => {
      const body = await seal(keys.secretkey, Buffer.from(JSON.stringify({ secretKey: secretkey, status: 'enabled' })));
      await s3.write(`/minio/admin/v3/add-user?accessKey=${accesskey}`, body);
      await s3.write(
        `/minio/admin/v3/set-user-or-group-policy?policyName=readwrite&userOrGroup=${accesskey}&isGroup=false`,
      );
    });
    await pLimit(16).map(BUCKETS, async (name) => {
      await s3.write(`/${name}`);
      await s3.write(`/${name}?policy`, JSON.stringify(anonymousPolicy('Download', name)));
      await s3.write(`/${name}?lifecycle`, lifecycle);
    });
  };

const apply = (_minio, file) => async () => assert.equal((await tenantry(['apply', file])).code, 0);

export async function* provisioning() {
  const rounds = [];
  for (let round = 0; round < ROUNDS; round++) rounds.push([await onNewServer(bare), await onNewServer(apply)]);
  const [bareMs, applyMs] = [0, 1].map((side) => median(rounds.map((pair) => pair[side])));
  yield within(1.25, '`apply`: 1,000 buckets and 200 users', applyMs, 'bare undici', bareMs);

  const world = await startWorld({ host: 'builtin', env: {} });
  const tenantMs = await onNewServer(async (minio) => {
    await world.kube.apply(namespace('bench'), ...secretsFor(minio));
    return async () => {
      const kubectl = async (args, input) =>
        assert.equal((await world.cluster.kubectl(['-n', 'bench', ...args], input)).code, 0);
      await kubectl(['apply', '--server-side', '-f', '-'], toYaml(tenantFor(minio)));
      await kubectl(['wait', '--for=condition=Ready', '--timeout=10m', 'tenant/prod']);
    };
  }, world.cluster.kubeconfig);
  yield within(2.5, 'the same as one Tenant, `kubectl apply` to Ready', tenantMs, 'bare undici', bareMs);
  yield {
    work: 'syncs of that Tenant, for 1,200 items',
    measured: await world.counter(/^tenantry_reconciles_total\{kind="Tenant"/),
  };
  await world.worker.stop('SIGTERM');
}
