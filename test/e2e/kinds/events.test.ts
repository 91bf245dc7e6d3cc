import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { ref } from '../../support/programs/kube.ts';
import { namespace, newSecret, resource, secret, unique } from '../../support/manifests.ts';
import { eventually } from '../../support/processes.ts';
import { behindProxy } from '../../support/programs/proxy.ts';
import { startMinio, startRustfs } from '../../support/programs/servers.ts';
import { without } from '../../support/tools.ts';
import { newWebhook, startWebhook } from '../../support/programs/webhook.ts';
import { QUICK, startWorld } from '../../support/world.ts';
import { startMqtt } from '../../support/programs/mqtt.ts';

let world, kube;
before(async () => {
  world = await startWorld({ env: QUICK });
  kube = world.kube;
});
after(() => world.stop());

const created = (target, filter) => ({ target, events: ['s3:ObjectCreated:*'], ...filter });

async function eventOf(hook, server, bucket, key = unique('object')) {
  await server.s3.write(`/${bucket}/${key}`, 'text');
  return eventually(() => hook.eventFor(`${bucket}/${key}`));
}

for (const [title, start, skip] of [
  ['MinIO', startMinio],
  ['RustFS', startRustfs, without('RUSTFS_BIN')],
]) {
  describe(title, { skip }, () => {
    let server, hook, late;
    before(async () => {
      [hook, late] = [await startWebhook(), await newWebhook()];
      const more = { RUSTFS_NOTIFY_ENABLE: true, RUSTFS_OUTBOUND_ALLOW_ORIGINS: `${hook.origin},${late.origin}` };
      server = await start({ more });
    });
    const notified = async (bucket) =>
      [...(await server.s3.read(`/${bucket}?notification`)).matchAll(/:sqs:[^:]*:([^:]+):/g)].map(([, name]) => name);

    test('a webhook gets the events that were asked for, with its URL and each new token as they were written', async () => {
      const watched = await behindProxy(server);
      const space = await world.space(watched);
      // Each holds what MinIO's own parser would take for another setting.
      const [path, token] = ["/s3?queue_dir=/tmp&a='b'", `Basic ${newSecret()}\\client_key=x'`];
      const indexer = { name: 'indexer', webhook: { endpoint: hook.origin + path }, allowRestart: true };
      const tenant = (target) =>
        space.tenant({
          eventTargets: [{ ...indexer, ...target }],
          buckets: [{ name: 'uploads', notifications: [created('indexer', { prefix: 'in/', suffix: '.pdf' })] }],
        });
      await kube.apply(secret(space.name, 'indexer', { token }));
      await kube.ready(await kube.apply(tenant({ credsSecret: { name: 'indexer' } })));
      await server.s3.write('/uploads/out/other.pdf', 'text');
      const event = await eventOf(hook, server, 'uploads', 'in/first.pdf');
      assert.deepEqual([decodeURIComponent(event.url), event.authorization, hook.received.length], [path, token, 1]);
      await world.assertQuiet(space.name, watched, /\?notification/);

      const second = newSecret();
      const { metadata } = await kube.apply(secret(space.name, 'indexer', { token: `${second}\n` }));
      await eventually(
        async () =>
          (await kube.ready(ref('EventTarget', space.name, 'prod.indexer'))).inputs['Secret/indexer'] ===
          metadata.resourceVersion,
      );
      assert.equal((await eventOf(hook, server, 'uploads', 'in/second.pdf')).authorization, `Bearer ${second}`);

      await kube.ready(await kube.apply(tenant()));
      assert.equal((await eventOf(hook, server, 'uploads', 'in/third.pdf')).authorization, undefined);
      await kube.delete(tenant());
    });

    test('a target that is down is Pending, holds back nothing else, and is not removed while it is named', async () => {
      const space = await world.space(server);
      const target = (name, { origin }) =>
        space.item('EventTarget', name, {
          webhook: { endpoint: `${origin}/hooks/hush0path?token=hush0query` },
          allowRestart: true,
          deletionPolicy: 'Delete',
        });
      const bucket = (notifications) =>
        space.item('Bucket', 'mixed', { naming: 'Exact', tags: { a: 'b' }, notifications });
      await kube.ready(await kube.apply(space.store(), target('late', late), target('up', hook)));
      const down = await kube.reaches(target('late', late), 'Pending', 'TargetDown');
      assert.doesNotMatch(
        JSON.stringify([down, await kube.list('Event', space.name), world.worker.output]),
        /hush0(path|query)/,
      );
      await kube.apply(bucket([created('late'), created('up')]));
      await eventually(async () => (await notified('mixed')).includes('up'));
      await eventOf(hook, server, 'mixed');
      assert.match(await server.s3.read('/mixed?tagging'), /<Key>a</);

      await late.start();
      await kube.ready(target('late', late));
      await kube.ready(bucket());
      await eventOf(late, server, 'mixed');
      late.stop();
      await kube.reaches(target('late', late), 'Pending', 'TargetDown');

      await kube.delete(target('late', late));
      await eventually(async () =>
        /bucket mixed still names it/.test((await kube.get(target('late', late))).status.message),
      );
      await kube.ready(await kube.apply(bucket([created('up')])));
      await kube.gone(target('late', late));
      assert.deepEqual(await notified('mixed'), ['up']);
    });

    test('an MQTT broker that wants a password gets the event', async () => {
      const [space, broker] = [await world.space(server), await startMqtt('robot', `${newSecret()} topic=x`)];
      const target = {
        mqtt: { broker: broker.url, topic: 'events/s3' },
        credsSecret: { name: 'mqtt' },
        allowRestart: true,
      };
      await kube.apply(
        space.store(),
        secret(space.name, 'mqtt', broker.login),
        space.item('EventTarget', 'queue', target),
      );
      await kube.ready(
        await kube.apply(space.item('Bucket', 'queued', { naming: 'Exact', notifications: [created('queue')] })),
      );
      const subscriber = await broker.subscribe('events/s3');
      await server.s3.write('/queued/object', 'text');
      await eventually(() => subscriber.output.includes('"Key":"queued/object"'));
    });

    test('another namespace may name only the targets that the store lists, and only while it does', async () => {
      const [space, team] = [await world.space(server), unique('team')];
      const share = (sharing) => kube.apply(space.store({ sharing: { namespaces: [team], ...sharing } }));
      const spec = { name: 'data', storeRef: { name: 'prod', namespace: space.name }, notifications: [created('up')] };
      const bucket = resource('Bucket', team, 'data', spec);
      const isRefused = (why) =>
        eventually(async () => assert.match((await kube.reaches(bucket, 'Failed', 'NotShared')).message, why));
      await share({ eventTargets: ['up'] });
      await kube.apply(namespace(team), bucket);
      await isRefused(/sharing.allow/);
      await share({ allow: ['notifications'] });
      await isRefused(/sharing.eventTargets does not name up/);

      for (const narrower of [{ allow: ['notifications'] }, { eventTargets: ['up'] }]) {
        await share({ allow: ['notifications'], eventTargets: ['up'] });
        const { bucketName } = await kube.ready(bucket);
        await eventOf(hook, server, bucketName);
        await share(narrower);
        await isRefused(/sharing/);
        assert.deepEqual(await notified(bucketName), []);
      }
    });
  });
}

test('MinIO is not restarted without leave, and its target is Ready once someone has', async () => {
  const [server, hook] = [await startMinio(), await startWebhook()];
  const watched = await behindProxy(server);
  const space = await world.space(watched);
  const target = space.item('EventTarget', 'indexer', { webhook: { endpoint: hook.origin } });
  const bucket = space.item('Bucket', 'uploads', { naming: 'Exact', notifications: [created('indexer')] });
  await kube.apply(space.store(), target, bucket);
  assert.match((await kube.reaches(target, 'Pending', 'RestartNeeded')).message, /allowRestart/);
  await kube.reaches(bucket, 'Pending', 'WaitingForTarget');
  await world.assertQuiet(space.name, watched, /v3\/config$/);

  await server.mc('admin', 'service', 'restart', '--json', 's');
  await kube.ready(bucket);
  await eventOf(hook, server, 'uploads');
  assert.deepEqual(watched.lines(/restart/), []);
});
