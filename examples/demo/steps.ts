import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { ref } from '../../test/support/kube.ts';
import { namespace, newKeys, secret, valuesOf } from '../../test/support/manifests.ts';
import { eventually, tenantry } from '../../test/support/processes.ts';
import { clientFrom, s3Client } from '../../test/support/s3.ts';
import { backendFor, type startMinio } from '../../test/support/servers.ts';
import type { startWorld } from '../../test/support/world.ts';

type World = Awaited<ReturnType<typeof startWorld>>;
type Minio = Awaited<ReturnType<typeof startMinio>>;
/** Throws if what the title says did not happen, and otherwise resolves to what was seen. */
type Step = [title: string, run: () => Promise<string>];

const TEXT = 'the only copy of this line\n'.repeat(10_000);

export function steps({ kube, cluster }: World, hot: Minio, cold: Minio): Step[] {
  const { identities } = backendFor(cold);
  const [firstKey, secondKey] = [newKeys('first'), newKeys('second')];
  const tier = ref('Tier', 'storage', 'prod.cold');

  const apply = async (example: string): Promise<void> => {
    const text = readFileSync(new URL(`../${example}`, import.meta.url), 'utf8');
    const local = text
      .replace('https://s3.example.com', hot.endpoint)
      .replace('https://gateway.example.com', cold.endpoint);
    const { code, stderr } = await cluster.kubectl(['apply', '-f', '-'], local);
    assert.equal(code, 0, stderr);
  };
  const useRemoteKey = async (keys: typeof firstKey): Promise<string> => {
    await identities.writeUser({ accessKey: keys.accesskey, secretKey: keys.secretkey });
    await identities.attachPolicies(keys.accesskey, ['readwrite']);
    return (await kube.apply(secret('storage', 'cold', keys))).metadata.resourceVersion;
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
    await cold.s3.write('/tenant-cold');
    await kube.apply(namespace('storage'), secret('storage', 'root', hot.keys));
    await useRemoteKey(firstKey);
    await apply('tiering/tenant.yaml');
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
    const version = await useRemoteKey(secondKey);
    const changedAt = Date.now();
    await eventually(async () => (await kube.get(tier)).status.observedSecretResourceVersion === version);
    const took = Date.now() - changedAt;
    await identities.removeUser(firstKey.accesskey);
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
    ['Apply examples/tiering: the Tenant turns Ready', tiering],
    ['Upload an object: it moves to the remote', upload],
    ["Rotate the remote's key in its Secret", rotation],
    ['Delete the tier on the server: it comes back', restoration],
    ['Apply examples/provisioning: a policy, a user and two buckets', provisioning],
    ["Apply examples/self-service, delete the team's namespace, and apply it again", reclaim],
  ];
}
