import assert from 'node:assert/strict';
import { test } from 'node:test';
import { secretData } from '../../../engine/keys/secret-data.ts';
import { formatProblems, validateResource } from '../../../schemas/validation/validate.ts';
import { resource } from '../../support/manifests.ts';

const grant = (more) => ({ bucketRef: { name: 'my-logs' }, access: 'Read', ...more });
const withTemplate = (template) => ({ secret: { name: 's3', template } });

const REFUSED = [
  [withTemplate({ a: '${AWS_SECRET_KEY}' }), /secret.template.a: \$\{AWS_SECRET_KEY\} is unknown/],
  [withTemplate({ a: '${BUCKET_NAME_MYLOGS}' }), /did you mean \$\{BUCKET_NAME_MY_LOGS\}/],
  [withTemplate({ a: '${AWS_REGION' }), /with no "}"/],
  [withTemplate({ AWS_REGION: 'x' }), /has this key already/],
  [withTemplate({ 'a b': 'x' }), /no Secret can have this key/],
  [{ ...withTemplate({ a: '${BUCKET_NAME}' }), grants: [grant(), grant({ bucketRef: { name: 'b' } })] }, /is unknown/],
  ...['a*', 'a?b', '${aws:username}/'].map((prefix) => [
    { grants: [grant({ prefix })] },
    /grants\[0\].prefix: a policy would read/,
  ]),
  [{ grants: [grant(), grant({ bucketRef: { name: 'my.logs' } })] }, /grants\[1\]: would share BUCKET_NAME_MY_LOGS/],
  [{ grants: [grant({ bucket: 'logs' })] }, /exactly one of bucketRef, bucket and allBuckets/],
  [{ grants: [{ allBuckets: false, access: 'Read' }] }, /exactly one of bucketRef, bucket and allBuckets/],
  [{ grants: [{ allBuckets: true, access: 'Read', prefix: 'a/' }] }, /grants\[0\].prefix: is about one bucket/],
  [{ grants: [{ allBuckets: true, access: 'Write', keepVersions: true }] }, /keepVersions: is about one bucket/],
  [{ grants: [grant({ keepVersions: true })] }, /keepVersions: bounds what a key writes/],
  [{ grants: [grant({ lockObjects: true })] }, /lockObjects: locking is a write/],
  [{ accessKey: 'app', rotation: {} }, /accessKey: .*remove credsSecret, secret and rotation/],
  [{ policy: { inline: {} }, user: 'ana' }, /policy: .*remove grants/],
  [{ secret: { labels: { 'a b': 'c' } } }, /labels.*Kubernetes refuses this key/],
  [{ secret: { labels: { a: 'b c' } } }, /labels.*Kubernetes refuses this value/],
  [{ secret: { annotations: { 'tenantry.dev/for': 'x' } } }, /annotations.*reserved/],
  [{ grants: [{ bucket: 'tnt.proof', access: 'Read' }] }, /reserved/],
  [{ grants: undefined }, /grants: is required, unless/],
  [{ credsSecret: { name: 'mine' }, rotation: { every: '30d' } }, /neither written nor rotated/],
  [{ rotation: { every: '720' } }, /with its unit/],
  [{ rotation: { every: '1m' } }, /rotation.overlap: would keep more than the limit of 32 keys/],
];

test('each mistake in an AccessKey is named with its fix', () => {
  const problemsIn = (spec) =>
    formatProblems(
      validateResource(
        'AccessKey',
        JSON.parse(
          JSON.stringify(
            resource('AccessKey', 'ns', 'key', { storeRef: { name: 'prod' }, grants: [grant()], ...spec }),
          ),
        ),
      ),
    );
  assert.equal(problemsIn({ ...withTemplate({ a: '${BUCKET_NAME} $${HOME} $1' }), rotation: { every: '30d' } }), '');
  for (const [spec, expected] of REFUSED) assert.match(problemsIn(spec), expected);
});

test('a template is filled in once, and the CA comes without what else its Secret holds', () => {
  const certificate = '-----BEGIN CERTIFICATE-----\nQUJD\n-----END CERTIFICATE-----\n';
  const server = {
    endpoint: 'http://s3',
    region: 'r',
    ca: `-----BEGIN PRIVATE KEY-----\nhush\n-----END PRIVATE KEY-----\n${certificate}`,
  };
  const template = { file: '${AWS_ACCESS_KEY_ID}:${AWS_SECRET_ACCESS_KEY} $${HOME}', waiting: '${BUCKET_NAME}' };
  const data = secretData({ secret: { template } }, server, { accessKey: '${AWS_REGION}', secretKey: "$&$'" });
  assert.deepEqual([data.file, data['ca.crt'], 'waiting' in data], ["${AWS_REGION}:$&$' ${HOME}", certificate, false]);
});
