import assert from 'node:assert/strict';
import { test } from 'node:test';
import { teamTotals, usageCsv } from '../../../cli/status/usage-report.ts';
import { usageToShow } from '../../../engine/kinds/bucket/usage.ts';

const bucket = (name, bytes, more) => ({
  namespace: 'a',
  bucket: name,
  place: name,
  size: { bytes, objects: 1 },
  ...more,
});

test('a name that a spreadsheet would take for a formula stays text, in one cell', () => {
  const cells = {
    '=SUM(1,2)': `"'=SUM(1,2)"`,
    '+1': `"'+1"`,
    '-1': `"'-1"`,
    '@x': `"'@x"`,
    ' =1': `"' =1"`,
    '\t1': `"'\t1"`,
    'a"b': '"a""b"',
    'a-b.c': 'a-b.c',
  };
  for (const [name, cell] of Object.entries(cells))
    assert.equal(
      usageCsv([{ store: 'storage/prod', buckets: [bucket(name, 5)] }]).split('\n')[2],
      `bucket,a,storage/prod,${cell},5,1,0,,true`,
    );
});

test('a bucket that two stores know counts once, for the team whose Bucket has it', () => {
  const stores = [
    { buckets: [bucket('handed-over', 5, { isRetained: true })] },
    { buckets: [bucket('handed-over', 5, { namespace: 'b' }), bucket('new', 0, { size: undefined })] },
  ];
  assert.deepEqual(
    teamTotals(stores).map(({ team, bytes, complete }) => [team, bytes, complete]),
    [
      ['a', 0, false],
      ['b', 5, true],
    ],
  );
});

test("a Bucket's status follows a change of over 1% at once, and a smaller one after a day", () => {
  const shown = { bytes: 1000, objects: 1000, readAt: '2026-01-01T00:00:00Z' };
  const after = (hours, bytes) =>
    usageToShow(shown, { bytes, objects: 1000 }, new Date(Date.parse(shown.readAt) + hours * 3_600_000));
  assert.deepEqual([after(1, 1005), after(100, 1000)], [shown, shown]);
  assert.deepEqual([after(1, 1011).bytes, after(1, 0).bytes, after(25, 1005).bytes], [1011, 0, 1005]);
});
