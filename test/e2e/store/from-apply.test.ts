// A Tenant that moves from `apply` into a cluster, and back.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { loadAll } from 'js-yaml';
import { ref } from '../../support/programs/kube.ts';
import { asStream, newKeys, secret, valuesOf } from '../../support/manifests.ts';
import { eventually, tempDir, tenantry } from '../../support/processes.ts';
import { clientFrom, s3Client } from '../../support/s3.ts';
import { backendFor, startGarage, startMinio, startRustfs } from '../../support/programs/servers.ts';
import { without } from '../../support/tools.ts';
import { QUICK, startWorld } from '../../support/world.ts';

let world, kube;
before(async () => {
  world = await startWorld({ env: null });
  kube = world.kube;
});
after(() => world.stop());

for (const [title, start, settings, skip] of [
  ['MinIO', startMinio, QUICK],
  ['Garage', startGarage, { ...QUICK, CLUSTER_ID: 'prod' }],
  ['RustFS', startRustfs, { ...QUICK, CLUSTER_ID: 'prod' }, without('RUSTFS_BIN')],
])
  test(`on ${title} it keeps its keys and what it manages`, { skip }, async () => {
    const [server] = await Promise.all([start(), world.useWorker(settings)]);
    const [space, file, ann] = [await world.space(server), join(tempDir(), 'keys.yaml'), newKeys()];
    const given = [secret(space.name, 'root', server.keys), secret(space.name, 'ann', ann)];
    async function apply(spec, more = []) {
      const input = asStream([...given, space.tenant(spec), ...more]);
      const { code, stdout, stderr } = await tenantry(['apply', '-', '--secrets-out', file], { input });
      return `${code} ${stdout}${stderr}`;
    }
    const keyNamed = (name) => ({ name, grants: [{ bucket: 'logs', access: 'Read' }] });
    const logs = { name: 'logs', connectionSecret: { name: 'logs' } };
    const users = title === 'Garage' ? undefined : [{ name: 'ann', policies: ['readwrite'] }];
    const quota = () => backendFor(server).settings.quota.read('logs');
    const reads = (values) => clientFrom(values).status('GET', '/logs/object');
    const inCluster = async (name) => kube.get(ref('Secret', space.name, name));

    const applied = { users, buckets: [{ ...logs, quota: { size: '1Gi' } }], accessKeys: [keyNamed('early')] };
    assert.match(await apply(applied), /^0 /);
    const written = loadAll(readFileSync(file, 'utf8'));
    const [early, writer] = written.map(valuesOf);

    // The same commit that moves it takes a quota and a person out.
    const moved = { buckets: [logs], accessKeys: [keyNamed('early'), keyNamed('late')] };
    await kube.ready(await kube.apply(...written, space.tenant(moved)));
    assert.deepEqual([valuesOf(await inCluster('early')), valuesOf(await inCluster('logs'))], [early, writer]);
    assert.equal(await quota(), undefined);
    // Only now, because RustFS takes no write under a quota until it has counted the bucket.
    await clientFrom(writer).write('/logs/object', 'text');
    if (users)
      await eventually(async () => (await s3Client(server.endpoint, ann).status('GET', '/logs/object')) === 403);
    assert.match(await apply(moved), /^1 [^]*HeldByAnother: the worker of cluster .*paused=true/);

    const tenant = space.tenant({ ...moved, buckets: [{ ...logs, quota: { size: '2Gi' } }] });
    await kube.ready(await kube.apply(tenant));
    await kube.patch(tenant, { metadata: { annotations: { 'tenantry.dev/paused': 'true' } } });
    const late = await inCluster('late');
    await eventually(async () =>
      assert.match(await apply({ ...moved, accessKeys: [keyNamed('late')] }, [late]), /^0 /),
    );
    assert.deepEqual(
      [await quota(), await reads(valuesOf(late)), await reads(writer), await reads(early)],
      [undefined, 200, 200, 403],
    );
    assert.match(await apply({ ...moved, accessKeys: [keyNamed('late')] }), /^0 No changes/);

    // The worker has statuses of its own this time, and they know nothing of the rule.
    const lifecycle = { rules: [{ id: 'old', expiration: { days: 9 } }] };
    assert.match(await apply({ buckets: [{ ...logs, lifecycle }], accessKeys: [keyNamed('late')] }), /^0 /);
    const rules = () => backendFor(server).settings.lifecycle.read('logs');
    assert.equal((await rules()).length, 1);
    await kube.patch(tenant, { metadata: { annotations: { 'tenantry.dev/paused': null } } });
    await eventually(async () => (await rules()) === undefined);
    assert.deepEqual([await reads(valuesOf(late)), await reads(writer)], [200, 200]);
  });
