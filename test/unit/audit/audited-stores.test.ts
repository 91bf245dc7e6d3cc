import assert from 'node:assert/strict';
import { test } from 'node:test';
import { showsTheSame } from '../../../offline/declarations.ts';
import { resource } from '../../support/manifests.ts';

test('two keys to one endpoint are one server to audit, except where they may be of two accounts', () => {
  const areOne = (backend, ...names) =>
    showsTheSame(
      ...names.map((name) =>
        resource('ObjectStore', 'storage', name, {
          backend,
          endpoint: 'https://s3.example.com',
          credsSecret: { name },
        }),
      ),
    );
  assert.deepEqual([areOne('minio', 'a', 'b'), areOne('s3', 'a', 'a'), areOne('s3', 'a', 'b')], [true, true, false]);
});
