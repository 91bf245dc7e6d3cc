import assert from 'node:assert/strict';
import { test } from 'node:test';
import { FEATURES } from '../../../backends/contract/capabilities.ts';
import { termsOffered } from '../../../engine/tenancy/offer.ts';
import { resource } from '../../support/manifests.ts';

const WITH_EVERYTHING = { capabilities: { supports: FEATURES }, keyring: () => undefined };

function offeredUnder(sharing, status, acceptRisks) {
  const store = resource('ObjectStore', 'storage', 'prod', {
    sharing: { namespaces: ['team'], ...sharing },
    acceptRisks,
  });
  return termsOffered({ ...store, status }, WITH_EVERYTHING, []).features;
}

test('a team is offered what the sharing opens to it, as the manual has that', () => {
  const always = offeredUnder({});
  assert.deepEqual(
    FEATURES.filter((feature) => !always.includes(feature)),
    [
      'service accounts',
      'short-lived keys',
      'bucket policies',
      'anonymous access',
      'websites',
      'aliases',
      'notifications',
      'replication',
    ],
  );
  for (const [sharing, opened] of [
    [{ allow: ['website'] }, ['websites']],
    [{ allowAnonymous: true }, ['anonymous access', 'websites']],
    [{ allow: ['policy'] }, ['bucket policies']],
    [{ allow: ['notifications'] }, []],
    [{ eventTargets: ['hook'] }, []],
    [{ allow: ['notifications'], eventTargets: ['hook'] }, ['notifications']],
  ])
    assert.deepEqual(
      offeredUnder(sharing).filter((feature) => !always.includes(feature)),
      opened,
      JSON.stringify(sharing),
    );
});

test('what the trial of its keys refuses is not offered', () => {
  const after = (status, reason, risks) =>
    offeredUnder({}, { conditions: [{ type: 'KeysIsolated', status, reason }] }, risks).filter((feature) =>
      ['keys', 'grants by prefix'].includes(feature),
    );
  assert.deepEqual(
    [
      after('True', 'Reconciled'),
      after('False', 'PartlyIsolated'),
      after('False', 'PartlyIsolated', ['CrossBucketCopy']),
      after('False', 'KeysNotIsolated', ['CrossBucketCopy']),
    ],
    [['keys', 'grants by prefix'], [], ['keys'], []],
  );
});
