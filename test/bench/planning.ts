import assert from 'node:assert/strict';
import { toYaml } from '../../text/yaml.ts';
import { secret } from '../support/manifests.ts';
import { tempFile, tenantry } from '../support/processes.ts';
import { startMinio } from '../support/programs/servers.ts';
import { startWorld } from '../support/world.ts';
import { median, range, timed, within } from './measure.ts';

const ROUNDS = 3;

export async function* planning() {
  // Plain `plan` refuses a server that a worker has, so it gets one of its own.
  const [minio, alone, world] = await Promise.all([
    startMinio(),
    startMinio(),
    startWorld({ host: 'builtin', env: { RESYNC: '1h', CLUSTER_ID: 'bench' } }),
  ]);
  const space = await world.space(minio);
  const tenantWith = (lastDays) =>
    space.tenant({
      buckets: range(1000).map((index) => ({
        name: `bucket-${index}`,
        anonymous: 'Download',
        lifecycle: { rules: [{ id: 'old', expiration: { days: index === 999 ? lastDays : 30 } }] },
      })),
    });
  await world.kube.ready(await world.kube.apply(tenantWith(30)), 900_000);
  const fileFor = ({ keys, external }, days) => {
    const { spec, ...tenant } = tenantWith(days);
    return tempFile(
      'tenant.yaml',
      toYaml(secret(space.name, 'root', keys), { ...tenant, spec: { ...spec, external } }),
    );
  };
  const env = { KUBECONFIG: world.cluster.kubeconfig, CLUSTER_ID: 'bench' };
  assert.equal((await tenantry(['apply', fileFor(alone, 30)], { env })).code, 0);

  const [old, next] = [30, 7].map((days) => fileFor(minio, days));
  const ways = [[fileFor(alone, 7)], [next, '--from', old], [next, '--cluster']];
  const rounds = ways.map(() => []);
  for (let round = 0; round < ROUNDS; round++) {
    for (const [index, args] of ways.entries()) {
      const plan = async () =>
        assert.match(
          (await tenantry(['plan', ...args], { env })).stdout,
          /^Plan: 1 to change \(1 risky\), 999 unchanged/m,
        );
      rounds[index].push(await timed(plan));
    }
  }
  const [plain, from, cluster] = rounds.map(median);
  yield within(1.5, '`plan --from`: 1,000 buckets', from, 'plain `plan`', plain);
  yield within(1.5, '`plan --cluster`: 1,000 buckets', cluster, 'plain `plan`', plain);
}
