import assert from 'node:assert/strict';
import { test } from 'node:test';
import { regrantingSteps } from '../../../handover/references.ts';
import { resource } from '../../support/manifests.ts';
import { finder } from '../../../handover/subjects.ts';

test('a handover warns of a grant that the new Bucket shares only in part', () => {
  const storeRef = { name: 'prod', namespace: 'storage' };
  const grants = [{ bucketRef: { name: 'old', namespace: 'owner' }, access: 'ReadWrite' }];
  const notesFor = (access) => {
    const to = resource('Bucket', 'owner', 'new', { storeRef, sharedWith: [{ namespace: 'app', access }] });
    const transfers = [{ from: resource('Bucket', 'owner', 'old', { storeRef }), to }];
    const notes = [];
    const subject = { store: resource('ObjectStore', 'storage', 'prod'), transfers, moves: [] };
    regrantingSteps(subject, [resource('AccessKey', 'app', 'key', { storeRef, grants })], {}, notes);
    return notes.join();
  };
  assert.match(notesFor('Read'), /will lose its grant, or part of it/);
  assert.equal(notesFor('ReadWrite'), '');
});

test('a Tenant with pools is not handed over, since deleting it would stop the servers', () => {
  const tenants = [
    resource('Tenant', 'storage', 'prod', { pools: [{}] }),
    resource('Tenant', 'storage', 'main', { external: {} }),
  ];
  assert.throws(
    () => finder(['tenant', 'prod', 'main'], 'storage')({ tenants, stores: [], items: [] }),
    /with pools cannot be renamed/,
  );
});
