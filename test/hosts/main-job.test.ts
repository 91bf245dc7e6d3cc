// The job that the product is for, under each real host: an encrypted, tiered bucket of what apps write.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { APP_OBJECTS, assertReadsBack, writeObject } from '../backends/app-objects.ts';
import { HOSTS } from '../support/programs/hosts.ts';
import { ref } from '../support/programs/kube.ts';
import { newKeys, secret } from '../support/manifests.ts';
import { eventually } from '../support/processes.ts';
import { s3Client } from '../support/s3.ts';
import { remoteAddressOf, startMinio, startRustfs } from '../support/programs/servers.ts';
import { without } from '../support/tools.ts';
import { ONLY_EVENTS, startWorld } from '../support/world.ts';

const OBJECTS = Object.entries(APP_OBJECTS).filter(([, { isLocked }]) => !isLocked);
/** As docs/reference/tiers.md has it. */
const SERVERS = [
  ['minio', startMinio, ['folder/']],
  ['rustfs', startRustfs, ['_SUCCESS', 'folder/', 'one-byte', 'empty-in-parts', 'with-expires'], without('RUSTFS_BIN')],
];

for (const [host, noHost] of Object.entries(HOSTS)) {
  for (const [type, start, staying, noServer] of SERVERS) {
    test(
      `under ${host} on ${type}, every tiered object reads back, and a user and a public bucket leave and return`,
      { skip: noHost || noServer },
      async (t) => {
        const env = { ...ONLY_EVENTS, RETRY: '1s' };
        const [world, hot, cold] = await Promise.all([startWorld({ host, controllers: true, env }), start(), start()]);
        t.after(() => world.stop());
        const [{ kube }, space, keys] = [world, await world.space(hot), newKeys('ana')];
        await cold.s3.write('/cold');
        await kube.apply(secret(space.name, 'ana', keys), secret(space.name, 'cold', cold.keys));
        const remote = { endpoint: remoteAddressOf(cold), bucket: 'cold', prefix: 'prod/' };
        const lifecycle = { rules: [{ id: 'archive', transitions: [{ days: 0, storageClass: 'COLD' }] }] };
        const data = { name: 'data', encryption: { type: 'SSE-S3' }, lifecycle };
        const tiers = [{ name: 'COLD', type, [type]: remote, credsSecret: { name: 'cold' } }];
        const whole = space.tenant({
          tiers,
          users: [{ name: 'ana', policies: ['readwrite'] }],
          buckets: [data, { name: 'site', anonymous: 'Download' }],
        });
        await kube.ready(await kube.apply(whole));

        const [ana, anyone] = [s3Client(hot.endpoint, keys), s3Client(hot.endpoint)];
        for (const [key, object] of OBJECTS) await writeObject(ana, `/data/${key}`, object);
        await ana.write('/site/index.html', 'welcome');
        for (const [key] of OBJECTS.filter(([name]) => !staying.includes(name)))
          await eventually(async () => assert.equal(await hot.s3.storageClass(`/data/${key}`), 'COLD', key));
        async function assertAllReadsBack() {
          for (const [key, object] of OBJECTS) await assertReadsBack(ana, `/data/${key}`, object);
          assert.equal(await anyone.read('/site/index.html'), 'welcome');
        }
        await assertAllReadsBack();

        await kube.apply(space.tenant({ tiers, users: [], buckets: [data] }));
        for (const item of [ref('User', space.name, 'prod.ana'), ref('Bucket', space.name, 'prod.site')])
          await kube.gone(item);
        assert.deepEqual(
          [await ana.status('GET', '/data/_SUCCESS'), await anyone.status('GET', '/site/index.html')],
          [403, 403],
        );

        await kube.ready(await kube.apply(whole));
        await assertAllReadsBack();

        await kube.delete(whole);
        for (const object of [whole, ref('User', space.name, 'prod.ana'), ref('Bucket', space.name, 'prod.site')])
          await kube.gone(object);
        await assertAllReadsBack();
      },
    );
  }
}
