import assert from 'node:assert/strict';
import { test } from 'node:test';
import { lostInList } from '../../../tiers/drain/proof.ts';

const OWN = { 'content-type': 'text/plain', 'x-amz-meta-author': 'ana' };
const STRIPPED = { 'content-type': 'text/plain' };
const RESTORED = { ...OWN, 'x-amz-restore': 'ongoing-request="false"' };
const VERSION = { key: 'a', id: '1', etag: 'abc', size: 9, modifiedAt: 5, headers: OWN };

/** `[what, how the last list shows the version, what is then named]`. */
const CASES = [
  ['is as it was', {}, undefined],
  ['has lost metadata', { headers: STRIPPED }, /x-amz-meta-author was ana/],
  ['has lost metadata, and moved on', { headers: STRIPPED, storageClass: 'NEW' }, /x-amz-meta-author was ana/],
  ['is listed without any headers', { headers: undefined }, /content-type was text\/plain/],
  ['has kept the mark of a restore', { headers: RESTORED }, /mark of a restore/],
  ['was restored from the next tier', { headers: RESTORED, storageClass: 'NEW' }, undefined],
  ['was restored, and has stayed', { headers: RESTORED, storageClass: 'OLD' }, undefined],
  ['was replaced by an app', { headers: STRIPPED, modifiedAt: 6 }, undefined],
];

for (const [what, shown, named] of CASES)
  test(`the last list of a drain: a version that ${what}`, () => {
    const plan = { key: 'a', order: ['1'], versions: [{ ...VERSION, date: 5999 }] };
    const found = lostInList('OLD', plan, { key: 'a', versions: [{ ...VERSION, ...shown }] });
    assert.match(found.flatMap(({ lost }) => lost).join(), named ?? /^$/);
  });
