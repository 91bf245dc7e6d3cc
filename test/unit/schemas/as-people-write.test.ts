import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Inputs } from '../../../engine/loop/inputs.ts';
import { canonicalCondition, portableCondition } from '../../../s3-documents/conditions.ts';
import { parseBytes } from '../../../schemas/values/quantity.ts';
import { secret } from '../../support/manifests.ts';

test('sizes are read as Kubernetes and mc read them', () => {
  const sizes = { '10GB': 1e10, '10 gb': 1e10, '10G': 1e10, '10GiB': 10 * 2 ** 30, '1.5Gi': 1.5 * 2 ** 30, '5mb': 5e6 };
  for (const [size, bytes] of Object.entries({ ...sizes, '2K': 2000, '2k': 2000, '7B': 7, 7: 7 }))
    assert.equal(parseBytes(size), bytes, size);
  for (const unclear of ['500m', '1,5G', 'GB', '1iB', '-1G']) assert.equal(parseBytes(unclear), NaN, unclear);
});

const pairIn = (values, names) => new Inputs().keyPair(secret('ns', 's', values), { name: 's', ...names });
const PAIR = { accessKey: 'id', secretKey: 'password' };

test('a key pair is found under any usual names, or under those given', () => {
  const secrets = [
    { AWS_ACCESS_KEY_ID: 'id', AWS_SECRET_ACCESS_KEY: 'password', BUCKET_NAME: 'logs' },
    { rootUser: 'id', rootPassword: 'password\n' },
    { MINIO_ROOT_USER: 'id', MINIO_ROOT_PASSWORD: 'password' },
    { RUSTFS_ACCESS_KEY: 'id', RUSTFS_SECRET_KEY: 'password', rootUser: 'half of another' },
    { accesskey: 'id', CONSOLE_SECRET_KEY: 'password' },
    { accesskey: 'id', secretkey: 'password', rootUser: 'id\n', rootPassword: 'password' },
  ];
  for (const values of secrets) assert.deepEqual(pairIn(values), PAIR);
  const named = { user: 'id', pass: 'password', accesskey: 'other', secretkey: 'other' };
  assert.deepEqual(pairIn(named, { accessKeyKey: 'user', secretKeyKey: 'pass' }), PAIR);
});

test("the MinIO operator's config.env is read as MinIO reads it", () => {
  const pairOf = (...lines) => pairIn({ 'config.env': lines.join('\r\n') });
  const [user, old] = ['export MINIO_ROOT_USER="id"', '# export MINIO_ROOT_PASSWORD="old"'];
  for (const password of ['export MINIO_ROOT_PASSWORD="password"', "  MINIO_ROOT_PASSWORD='password' "])
    assert.deepEqual(pairOf('export MINIO_BROWSER="on"', '', user, password, old), PAIR);
  for (const written of ['a#b $c\\n="', '"a'])
    assert.equal(pairOf(user, `MINIO_ROOT_PASSWORD=${written}`).secretKey, written);
  assert.throws(
    () => pairOf(user, 'export MINIO_ROOT_PASSWORD_FILE=/run/password'),
    /has no key "MINIO_ROOT_PASSWORD", and its config.env does not set it: add the key/,
  );
  const beside = { accesskey: 'id', secretkey: 'password', 'config.env': `${user}\nMINIO_ROOT_PASSWORD=other` };
  assert.deepEqual(pairIn(beside), PAIR);
});

test('two pairs that differ, and half a pair, are errors that name the keys', () => {
  assert.throws(() => pairIn({ accesskey: 'id', secretkey: 'one', rootUser: 'id', rootPassword: 'two' }), {
    reason: 'InvalidSecret',
    message: /accesskey\/secretkey and rootUser\/rootPassword: .*accessKeyKey/,
  });
  assert.throws(() => pairIn({ AWS_ACCESS_KEY_ID: 'id' }), /has no key "AWS_SECRET_ACCESS_KEY"/);
  assert.throws(() => pairIn({ accesskey: 'id', secretkey: 'x' }, { secretKeyKey: 'pass' }), /has no key "pass"/);
});

const meaning = (operator, value) => canonicalCondition({ [operator]: { key: value } });

for (const [operator, same, different] of [
  ['IpAddress', ['192.0.2.1', '192.0.2.1/32', '::ffff:192.0.2.1'], '192.0.2.1/31'],
  ['NotIpAddress', ['192.0.2.7/24', '192.0.2.0/24'], '192.0.3.0/24'],
  ['IpAddress', ['2001:DB8:0::1', '2001:db8::1/128'], '2001:db8::/32'],
  ['DateLessThan', ['2030-03-02', '2030-03-02T02:00:00.5+02:00', 1_898_640_000], '2030-02-30'],
  ['Bool', [true, 'True', '1'], 'false'],
  ['Null', [false, 'FALSE'], true],
  ['NumericEquals', [10, '010', '10.0'], '10.5'],
  ['StringEqualsIgnoreCase', ['Logs/', ['logs/', 'LOGS/']], 'logs'],
  ['StringEquals', ['010', ['010']], '10'],
  ['BinaryEquals', ['YQ==', ['YQ==']], 'yq=='],
]) {
  test(`${operator}: ${same.join(' and ')} mean the same, and ${different} does not`, () => {
    for (const value of same) assert.deepEqual(meaning(operator, value), meaning(operator, same[0]));
    assert.notDeepEqual(meaning(operator, different), meaning(operator, same[0]));
  });
}

test('a bare IPv6 address is sent as one address, and text keeps its case', () => {
  assert.deepEqual(portableCondition({ IpAddress: { ip: ['2001:db8::1'] }, StringEqualsIgnoreCase: { k: 'A' } }), {
    IpAddress: { ip: '2001:db8::1/128' },
    StringEqualsIgnoreCase: { k: 'A' },
  });
});
