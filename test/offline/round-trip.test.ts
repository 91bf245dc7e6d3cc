// A MinIO that grew by hand is imported and applied to an empty one. Only mc says whether the two are alike.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { dump } from 'js-yaml';
import { roundTrip } from '../support/imports.ts';
import { allow, newKeys, newSecret } from '../support/manifests.ts';
import { eventually, stopAll, tempFile } from '../support/processes.ts';
import { behindProxy } from '../support/programs/proxy.ts';
import { startMinio } from '../support/programs/servers.ts';
import { startWebhook } from '../support/programs/webhook.ts';
import { provisioned } from '../support/applied.ts';

after(stopAll);

const steps = async (server, lines) => {
  for (const line of lines) await server.mc(...line.split(' '));
};

/** What differs between two servers however alike they are: times, and the ids of remote targets. */
const PARTICULAR = /"(updatedAt|ExpiryUpdatedAt)":"[^"]*",?|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}/g;

async function describeWithMc(server, users) {
  const questions = [
    'admin config get s notify_webhook',
    'admin group info s staff',
    ...users.flatMap((user) => [`admin user info s ${user}`, `admin user svcacct list s ${user}`]),
    ...['version info', 'event list', 'replicate export', 'ilm rule export'].map((command) => `${command} s/uploads`),
  ];
  const answers = {};
  for (const question of questions)
    answers[question] = (await server.mc('--json', ...question.split(' '))).replace(PARTICULAR, '');
  return answers;
}

test('events, replication, exclusions, purging rules and identities come out as mc made them', async () => {
  const [source, empty, replica] = await Promise.all([startMinio(), startMinio(), startMinio()]);
  const [hook, token] = [await startWebhook(), newSecret()];
  const [app, off, robot] = [newKeys('app'), newKeys('off'), { ...newKeys(), accesskey: 'robot' }];
  const remote = `${replica.endpoint.replace('//', `//${replica.keys.accesskey}:${replica.keys.secretkey}@`)}/copy`;
  await steps(replica, ['mb --with-versioning s/copy']);
  await steps(source, [
    `admin config set s notify_webhook:Indexer endpoint=${hook.origin}/s3?a=b auth_token=${token}`,
    'admin service restart --json s',
  ]);
  await eventually(async () =>
    assert.match(await source.mc('admin', 'config', 'get', 's', 'notify_webhook'), /Indexer/),
  );
  const rules = [
    { ID: 'markers', Status: 'Enabled', DelMarkerExpiration: { Days: 7 } },
    {
      ID: 'purge',
      Status: 'Enabled',
      Filter: { Prefix: 'old/' },
      Expiration: { Days: 30, ExpiredObjectAllVersions: true },
    },
  ];
  await steps(source, [
    `admin policy create s rw ${tempFile('policy.json', JSON.stringify(allow(['s3:*'])))}`,
    ...[app, off].map(({ accesskey, secretkey }) => `admin user add s ${accesskey} ${secretkey}`),
    `admin user disable s ${off.accesskey}`,
    `admin group add s staff ${app.accesskey}`,
    'admin policy attach s rw --group staff',
    `admin user svcacct add s ${app.accesskey} --access-key robot --secret-key ${robot.secretkey}`,
    'mb s/uploads',
    'version enable s/uploads --excluded-prefixes tmp/ --exclude-folders',
    'event add s/uploads arn:minio:sqs::Indexer:webhook --event put,delete --prefix in/ --suffix .pdf',
    `replicate add s/uploads/in/ --id dr --priority 7 --remote-bucket ${remote}`,
    `replicate add s/uploads --id tagged --priority 2 --tags a=1&b=2 --replicate existing-objects --disable --remote-bucket ${remote}`,
  ]);
  await source.mc.withInput(JSON.stringify({ Rules: rules }))('ilm', 'rule', 'import', 's/uploads');

  const watched = await Promise.all([source, empty].map(behindProxy));
  const { text, run, spec } = await roundTrip(...watched, replica.keys, async (apply) => {
    const first = await apply();
    assert.deepEqual([first.code, /mc admin service restart/.test(first.stderr)], [1, true], first.stderr);
    await empty.mc('admin', 'service', 'restart', '--json', 's');
    await eventually(async () =>
      assert.match(await empty.mc('admin', 'config', 'get', 's', 'notify_webhook'), /Indexer/),
    );
  });
  assert.match(text, /left alone on the server:\n# {3}the server's own settings\n/, dump(spec));
  const users = [app.accesskey, off.accesskey];
  const described = await describeWithMc(source, users);
  assert.match(described['ilm rule export s/uploads'], /DelMarkerExpiration.*ExpiredObjectAllVersions/);
  assert.deepEqual(await describeWithMc(empty, users), described);

  await empty.s3.write('/uploads/in/a.pdf', 'text');
  assert.equal((await eventually(() => hook.eventFor('uploads/in/a.pdf'))).authorization, `Bearer ${token}`);
  await eventually(async () => (await replica.s3.read('/copy/in/a.pdf')) === 'text');
  const elsewhere = structuredClone(spec.buckets.find(({ replication }) => replication));
  for (const { destination } of elsewhere.replication) destination.region = 'eu-west-1';
  assert.match((await provisioned(source).run('apply', { buckets: [elsewhere] })).text, /NotOnServer: .*this region/);
  for (const server of watched) {
    server.clear();
    assert.match((await run(['apply'], server)).stdout, /^No changes/m);
    assert.deepEqual(server.writes(), []);
  }
});
