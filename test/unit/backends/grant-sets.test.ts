import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { policyFor, rightsIn } from '../../../backends/s3/key-policy.ts';
import { commonGrants, isWithin, simplified, unchangedGrants } from '../../../backends/grant-sets.ts';
import { defined } from '../../../schemas/values/json.ts';

const DATES = ['2030-01-01T00:00:00Z', '2031-01-01T00:00:00Z'];
const DIALECT = { mostBytes: Infinity, readLifecycle: 'GetLifecycleConfiguration' };
const maybe = (...values) => fc.constantFrom(undefined, undefined, ...values);

const grant = fc
  .record({
    bucket: fc.constantFrom('one', 'one', 'two', '*'),
    access: fc.constantFrom('Read', 'Write', 'ReadWrite'),
    prefix: maybe('a/', 'a/b/'),
    keepVersions: maybe(true),
    lock: maybe({}, { until: DATES[0] }, { until: DATES[1], governanceOnly: true }),
  })
  .map(({ bucket, access, prefix, ...protections }) =>
    defined({ bucket, access, ...(bucket !== '*' && { prefix, ...(access !== 'Read' && protections) }) }),
  );
const grants = fc.array(grant, { maxLength: 4 });

/** Every request that the grants allow, by the manual. */
function requestsOf(list) {
  const allowed = new Set();
  for (const bucket of ['one', 'two', 'three'])
    for (const key of ['x', 'a/x', 'a/b/x']) {
      const here = list.filter((one) => ['*', bucket].includes(one.bucket) && key.startsWith(one.prefix ?? ''));
      const isKept = here.some(({ keepVersions }) => keepVersions);
      for (const { access, lock } of here) {
        const verbs = { Read: ['get'], Write: ['put'], ReadWrite: ['get', 'put', 'delete'] }[access];
        const destroying = isKept ? [] : verbs.filter((verb) => verb !== 'get').map((verb) => `${verb} a version`);
        const locks = [...DATES, '2099']
          .filter((date) => lock && date <= (lock.until ?? date))
          .flatMap((date) => [`govern to ${date}`, ...(lock.governanceOnly ? [] : [`comply to ${date}`])]);
        for (const verb of [...verbs, ...destroying, ...locks]) allowed.add(`${verb} ${bucket}/${key}`);
      }
    }
  return [...allowed].sort();
}

const beyond = (some, others) => requestsOf(some).filter((request) => !requestsOf(others).includes(request));
const holds = (property) => fc.assert(fc.property(grants, grants, property), { seed: 26, numRuns: 1000 });

test('grants that are said to be within others allow nothing more', () => {
  let seen = 0;
  holds((some, others) => {
    assert.ok(isWithin(some, some));
    if (some.length > 0 && isWithin(some, others)) assert.deepEqual([beyond(some, others), seen++][0], []);
  });
  assert.ok(seen > 20, `only ${seen} were`);
});

test('what is written first, or in place of a refused change, allows nothing that is not wanted', () =>
  holds((had, wanted) => {
    assert.deepEqual(beyond(commonGrants(had, wanted), wanted), []);
    assert.deepEqual(beyond(commonGrants(had, wanted), had), []);
    assert.deepEqual(beyond(unchangedGrants(had, wanted), wanted), []);
    assert.ok(isWithin(commonGrants(had, wanted), wanted));
  }));

test('simplifying changes nothing, and a policy reads back as its grants', () =>
  holds((written) => {
    const wanted = simplified(written);
    assert.deepEqual(requestsOf(wanted), requestsOf(written));
    const { grants: found, ...rest } = rightsIn(policyFor(wanted, DIALECT), DIALECT);
    assert.deepEqual(requestsOf(found), requestsOf(wanted));
    assert.deepEqual([rest.isOutdated, isWithin(found, wanted), isWithin(wanted, found)], [undefined, true, true]);
    assert.equal(rest.hasOtherRights, false);
  }));

test('the harmless reads give way to grants, and a policy without them is brought up to date only if they fit', () => {
  const wanted = [{ bucket: 'one', bucketId: 'one', access: 'ReadWrite' }];
  const tight = { ...DIALECT, mostBytes: JSON.stringify(policyFor(wanted, DIALECT)).length - 1 };
  const lean = policyFor(wanted, tight);
  assert.doesNotMatch(JSON.stringify(lean), /Versioning/);
  assert.deepEqual(rightsIn(lean, tight), { grants: wanted, hasOtherRights: false });
  assert.deepEqual(rightsIn(lean, DIALECT), { grants: wanted, hasOtherRights: false, isOutdated: true });
});
