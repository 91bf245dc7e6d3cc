import assert from 'node:assert/strict';
import { test } from 'node:test';
import { nextCluster } from '../../../offline/forecast/next.ts';
import { byId, revisionOf } from '../../../offline/forecast/revision.ts';

const NAME = { 'kubernetes.io/metadata.name': 'team' };
const namespace = (labels, more) => ({
  apiVersion: 'v1',
  kind: 'Namespace',
  metadata: { name: 'team', labels, ...more },
});
const revision = (labels) =>
  revisionOf({ resources: [], inputs: [], errors: [], claims: [], classes: [], namespaces: [namespace(labels)] }, {});
const setBy = (manager, label) => ({ manager, fieldsV1: { 'f:metadata': { 'f:labels': { [`f:${label}`]: {} } } } });

function labelsAfter(live, labels, earlier) {
  return nextCluster(byId(live), revision(labels), earlier, new Set(), true).objects.get('Namespace /team').metadata
    .labels;
}

test('a live Namespace keeps the labels that the files never had', () => {
  const live = namespace({ ...NAME, storage: 'yes', tier: 'old' });
  assert.deepEqual(labelsAfter([live], { tier: 'new' }), { ...NAME, storage: 'yes', tier: 'new' });
});

test('a Namespace loses a label that the earlier revision had', () => {
  const live = namespace({ ...NAME, storage: 'yes', tier: 'old' });
  assert.deepEqual(labelsAfter([live], {}, revision({ tier: 'old' })), { ...NAME, storage: 'yes' });
});

test('with no earlier revision, a Namespace loses a label that was applied from Git', () => {
  const managedFields = [setBy('kubectl-label', 'storage'), setBy('kustomize-controller', 'tier')];
  const live = namespace({ ...NAME, storage: 'yes', tier: 'old' }, { managedFields });
  assert.deepEqual(labelsAfter([live], {}), { ...NAME, storage: 'yes' });
});

test('a new Namespace has the label that the API server will give it', () => {
  assert.deepEqual(labelsAfter([], undefined), NAME);
});
