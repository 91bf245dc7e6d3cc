import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SETTINGS } from '../../../../engine/kinds/bucket/settings/all.ts';
import { compose } from '../../../../functions/compose/compose.ts';
import { canonicalRules } from '../../../../s3-documents/lifecycle.ts';
import { readLifecycle } from '../../../../s3-documents/lifecycle-text.ts';
import { formatProblems, validateResource } from '../../../../schemas/validation/validate.ts';
import { resource } from '../../../support/manifests.ts';

const riskOf = (name, before, after) => SETTINGS.find((setting) => setting.name === name).risk(before, after);
const rules = (fields) => canonicalRules([{ id: 'r', ...fields }]);

test('a rule that starts to delete every version is a risk, and one that stops is none', () => {
  const [plain, purging] = [false, true].map((all) =>
    rules({ expiration: { days: 30, expiredObjectAllVersions: all } }),
  );
  const markers = (days) => rules({ delMarkerExpiration: { days } });
  assert.match(riskOf('lifecycle', plain, purging), /with all their versions/);
  assert.match(riskOf('lifecycle', markers(7), markers(6)), /with all their versions/);
  assert.deepEqual(
    [riskOf('lifecycle', purging, plain), riskOf('lifecycle', markers(7), markers(8))],
    [undefined, undefined],
  );
});

test('both actions are read from an XML document', () => {
  const rule =
    '<Expiration><Days>3</Days><ExpiredObjectAllVersions>true</ExpiredObjectAllVersions></Expiration><DelMarkerExpiration><Days>7</Days></DelMarkerExpiration>';
  assert.deepEqual(readLifecycle(`<LifecycleConfiguration><Rule>${rule}</Rule></LifecycleConfiguration>`, 'it'), [
    { expiration: { days: 3, expiredObjectAllVersions: true }, delMarkerExpiration: { days: 7 } },
  ]);
});

test('opening a site, dropping a name, and starting, stopping or widening replication are risks', () => {
  const replica = (deletes) => [{ status: 'Enabled', deletes, destination: { endpoint: 'https://dr', bucket: 'b' } }];
  assert.match(riskOf('website', undefined, {}), /anyone can read/);
  assert.match(riskOf('aliases', ['a', 'b'], ['a']), /as b$/);
  assert.equal(riskOf('replication', undefined, replica(false)), 'objects are copied to https://dr/b');
  assert.equal(
    riskOf('replication', replica(false), replica(true)),
    'deleting a version deletes it at https://dr/b too',
  );
  assert.equal(riskOf('replication', replica(false), undefined), 'new objects no longer reach https://dr/b');
});

const to = (bucket) => ({ destination: { endpoint: 'https://dr', bucket, credsSecret: { name: 'dr' } } });
for (const [fields, expected] of [
  [
    { cors: [{ allowedOrigins: ['https://app.example.com/'], allowedMethods: ['GET'] }] },
    /allowedOrigins\[0\]: .*no final slash/,
  ],
  [{ cors: [{ allowedOrigins: ['*'], allowedMethods: ['OPTIONS'] }] }, /allowedMethods\[0\]: .*use one of GET/],
  [{ website: {}, anonymous: 'Private' }, /^spec.website: a website is anonymous access/],
  [{ aliases: ['tnt.o.mark'] }, /^spec.aliases\[0\]: .*reserved/],
  [{ notifications: [{ target: 'a', events: ['s3:ObjectCreate:*'] }] }, /events\[0\]: .*s3:ObjectCreated:\*/],
  [{ notifications: [{ target: 'a', events: ['s3:ObjectCreated:*'], suffix: '*.pdf' }] }, /suffix: .*any text/],
  [{ replication: [to('one')] }, /^spec.replication: replication needs versioning/],
  [
    { versioning: true, replication: [to('one'), to('two')] },
    /replication\[1\].destination: entry 0 has this endpoint/,
  ],
  [
    { versioning: true, replication: [to('one'), { ...to('one'), priority: 2 }] },
    /replication\[1\].priority: duplicate/,
  ],
  [
    { lifecycle: { rules: [{ expiration: { date: '2040-01-01', expiredObjectAllVersions: true } }] } },
    /goes only with days/,
  ],
])
  test(`refused: ${expected.source}`, () => {
    const bucket = resource('Bucket', 'ns', 'data', { name: 'data', storeRef: { name: 'prod' }, ...fields });
    assert.match(formatProblems(validateResource('Bucket', bucket)), expected);
  });

test("a pool's servers get the notify module and leave to call the webhooks, only with eventTargets", () => {
  const variables = (spec) => {
    const pools = [{ name: 'a', servers: 1, persistence: { volumesPerServer: 1 } }];
    const tenant = resource('Tenant', 'ns', 'prod', { pools, credsSecret: { name: 'root' }, ...spec });
    const { children } = compose({ tenant, children: [], related: [], problems: [] }, new Date());
    const { env } = children.find(({ kind }) => kind === 'StatefulSet').spec.template.spec.containers[0];
    return env.filter(({ name }) => /NOTIFY|OUTBOUND/.test(name)).map(({ name, value }) => `${name}=${value}`);
  };
  assert.deepEqual(variables({}), []);
  assert.deepEqual(
    variables({ eventTargets: [{ name: 'a', webhook: { endpoint: 'http://indexer.search:8080/s3' } }] }),
    ['RUSTFS_NOTIFY_ENABLE=true', 'RUSTFS_OUTBOUND_ALLOW_ORIGINS=http://indexer.search:8080'],
  );
});
