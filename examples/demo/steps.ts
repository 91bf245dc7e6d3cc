import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { ref } from '../../test/support/programs/kube.ts';
import { namespace, newKeys, secret, valuesOf } from '../../test/support/manifests.ts';
import { eventually, tenantry } from '../../test/support/processes.ts';
import { clientFrom, s3Client } from '../../test/support/s3.ts';
import { backendFor, type startMinio } from '../../test/support/programs/servers.ts';
import type { startWorld } from '../../test/support/world.ts';
import type { startSeaweedfs } from '../../test/support/programs/plain-servers.ts';

type World = Awaited<ReturnType<typeof startWorld>>;
type Minio = Awaited<ReturnType<typeof startMinio>>;
type Seaweedfs = Awaited<ReturnType<typeof startSeaweedfs>>;
/** Throws if what the title says did not happen, and otherwise resolves to what was seen. */
type Step = [title: string, run: () => Promise<string>];

const TEXT = 'the only copy of this line\n'.repeat(10_000);

export function steps({ kube, cluster }: World, hot: Minio, cold: Seaweedfs): Step[] {
  const tier = ref('Tier', 'storage', 'prod.cold');

  const apply = async (example: string): Promise<void> => {
    const text = readFileSync(new URL(`../${example}`, import.meta.url), 'utf8');
    const local = text
      .replace('https://s3.example.com', hot.endpoint)
      .replaceAll(/https:\/\/(gateway|iam)\.example\.com/g, cold.endpoint);
    const { code, stderr } = await cluster.kubectl(['apply', '-f', '-'], local);
    assert.equal(code, 0, stderr);
  };
  const statusOnceReady = async (name: string): Promise<string> => {
    await kube.ready(ref('Tenant', 'storage', name));
    return (await tenantry(['status', name, '-n', 'storage'], { env: { KUBECONFIG: cluster.kubeconfig } })).stdout;
  };
  const readsBackWhole = async (): Promise<string> => {
    assert.equal(await hot.s3.read('/logs/app.log'), TEXT);
    return `logs/app.log reads back whole: ${TEXT.length} bytes`;
  };

  const tiering = async (): Promise<string> => {
    await kube.apply(
      namespace('storage'),
      secret('storage', 'root', hot.keys),
      secret('storage', 'remote-root', cold.keys),
    );
    await apply('tiering/tenant.yaml');
    await apply('tiering/remote.yaml');
    return statusOnceReady('prod');
  };
  const upload = async (): Promise<string> => {
    await hot.s3.write('/logs/app.log', TEXT);
    await eventually(async () => (await hot.s3.storageClass('/logs/app.log')) === 'COLD');
    const [key] = await cold.s3.keysIn('tenant-cold');
    const { text, headers } = await cold.s3.send('GET', `/tenant-cold/${key}`);
    assert.ok(Number(headers['content-length']) > TEXT.length && !text.includes('only copy'));
    return `its storage class is COLD\n${await readsBackWhole()}\nthe remote holds ${headers['content-length']} bytes of ciphertext`;
  };
  const rotation = async (): Promise<string> => {
    const remoteKey = ref('Secret', 'storage', 'cold');
    const { AWS_ACCESS_KEY_ID: oldKey } = valuesOf(await kube.get(remoteKey));
    const changedAt = Date.now();
    const annotations = { 'tenantry.dev/rotate': 'now' };
    await kube.patch(ref('Bucket', 'storage', 'remote.tenant-cold'), { metadata: { annotations } });
    await eventually(async () => {
      const [now, { status }] = [await kube.get(remoteKey), await kube.get(tier)];
      return (
        valuesOf(now).AWS_ACCESS_KEY_ID !== oldKey &&
        status.observedSecretResourceVersion === now.metadata.resourceVersion
      );
    });
    const took = Date.now() - changedAt;
    await backendFor(cold).keyring({ bucket: 'tenant-cold' }).remove(oldKey);
    return `the new key was in use after ${took} ms, and the old one is now deleted\n${await readsBackWhole()}`;
  };
  const restoration = async (): Promise<string> => {
    await hot.s3.must('DELETE', '/minio/admin/v3/tier/COLD?force=true');
    const { reason, message } = await kube.event('storage', 'DriftRepaired', /tier/);
    return `Event ${reason}: ${message}\n${await readsBackWhole()}`;
  };
  const provisioning = async (): Promise<string> => {
    const keys = newKeys('app');
    await kube.apply(secret('storage', 'app-creds', keys));
    await apply('provisioning/tenant.yaml');
    const status = await statusOnceReady('web');
    const [app, anyone] = [s3Client(hot.endpoint, keys), s3Client(hot.endpoint)];
    await app.write('/assets/logo.txt', 'logo');
    assert.deepEqual(
      [
        await anyone.read('/assets/logo.txt'),
        await anyone.status('PUT', '/assets/x', 'x'),
        await app.status('GET', '/logs/app.log'),
      ],
      ['logo', 403, 403],
    );
    return `${status}app writes assets and cannot read logs; anyone reads assets and cannot write it`;
  };
  const reclaim = async (): Promise<string> => {
    const deployTeam = async (): Promise<Record<string, string>> => {
      await kube.apply(namespace('team1'));
      await apply('self-service/team.yaml');
      await kube.ready(ref('Bucket', 'team1', 'backups'));
      return valuesOf(await kube.get(ref('Secret', 'team1', 'backups-s3')));
    };
    await apply('self-service/platform.yaml');
    const before = await deployTeam();
    const object = `/${before.BUCKET_NAME}/dump.sql`;
    await clientFrom(before).write(object, TEXT);
    await kube.delete(namespace('team1'));
    await kube.gone(namespace('team1'));
    const after = await deployTeam();
    assert.deepEqual(
      [after.BUCKET_NAME, await clientFrom(after).read(object), await clientFrom(before).status('GET', object)],
      [before.BUCKET_NAME, TEXT, 403],
    );
    return `the same bucket, ${after.BUCKET_NAME}: the new Secret reads its object, and the old key is refused`;
  };

  return [
    ['Apply examples/tiering: one Tenant makes the remote bucket and key, for the tier of the other', tiering],
    ['Upload an object: it moves to the remote', upload],
    ["Rotate the remote's key", rotation],
    ['Delete the tier on the server: it comes back', restoration],
    ['Apply examples/provisioning: a policy, a user and two buckets', provisioning],
    ["Apply examples/self-service, delete the team's namespace, and apply it again", reclaim],
  ];
}
