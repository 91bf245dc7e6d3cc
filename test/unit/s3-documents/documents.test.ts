import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { seal, unseal } from '../../../backends/minio/sealing.ts';
import { readLifecycle } from '../../../s3-documents/lifecycle-text.ts';
import { canonicalRules, lifecycleXml } from '../../../s3-documents/lifecycle.ts';
import { canonicalPolicy, portablePolicy, readPolicy } from '../../../s3-documents/policy.ts';
import { lifecycle } from '../../../engine/kinds/bucket/settings/lifecycle.ts';

const SEEDED = { seed: 20_240_229, numRuns: 1500 };
const list = (value) => [value ?? []].flat();

const VALUES = {
  Action: ['s3:GetObject', 's3:PutObject'],
  Resource: ['arn:aws:s3:::a/*', 'arn:aws:s3:::b/*'],
  who: ['ann', 'bo'],
  prefix: ['1', 'x'],
};
const oneOrMany = (values) =>
  fc.oneof(fc.constantFrom(...values), fc.array(fc.constantFrom(...values), { minLength: 1, maxLength: 3 }));
const either = (field, value) =>
  fc.tuple(fc.constantFrom(field, field, `Not${field}`), value).map(([name, content]) => ({ [name]: content }));
const parts = [
  fc.record({ Effect: fc.constantFrom('Allow', 'Allow', 'Deny') }),
  either('Action', oneOrMany(VALUES.Action)),
  either('Resource', oneOrMany([...VALUES.Resource, '*', 'arn:aws:s3:::*'])),
  either('Principal', fc.oneof(fc.constant('*'), fc.record({ AWS: oneOrMany([...VALUES.who, '*']) }))),
  fc.record({
    Condition: fc.dictionary(
      fc.constantFrom('StringEquals', 'StringNotEquals'),
      fc.record({ 's3:prefix': oneOrMany([1, ...VALUES.prefix]) }),
    ),
  }),
];
const statements = fc.array(fc.tuple(...parts), { minLength: 1, maxLength: 3 });
const policyOf = (pieces) => ({ Statement: pieces.map((statement) => Object.assign({}, ...statement)) });

/** What a policy decides for every request in a small world. It shares nothing with the code under test. */
function decisions({ Statement }) {
  const covers = (statement, field, value, entriesOf = list) => {
    const hit = entriesOf(statement[field] ?? statement[`Not${field}`]).some((entry) =>
      [value, '*', 'arn:aws:s3:::*'].includes(entry),
    );
    return hit === field in statement;
  };
  const requests = VALUES.Action.flatMap((action) =>
    VALUES.Resource.flatMap((resource) =>
      VALUES.who.flatMap((who) => VALUES.prefix.map((prefix) => ({ action, resource, who, prefix }))),
    ),
  );
  return requests.map(({ action, resource, who, prefix }) => {
    const holds = ([operator, keys]) =>
      list(keys['s3:prefix']).map(String).includes(prefix) === (operator === 'StringEquals');
    const applies = (statement) =>
      covers(statement, 'Action', action) &&
      covers(statement, 'Resource', resource) &&
      covers(statement, 'Principal', who, (principal) => list(principal.AWS ?? principal)) &&
      Object.entries(statement.Condition ?? {}).every(holds);
    return [
      ...new Set(
        list(Statement)
          .filter(applies)
          .map(({ Effect }) => Effect),
      ),
    ]
      .sort()
      .join();
  });
}

test('policies that differ in meaning never compare equal', () => {
  const seen = { equal: 0, different: 0 };
  // One part of one statement is replaced, so the two are close enough to be mistaken for each other.
  const property = fc.property(
    statements,
    fc.nat(),
    fc.nat(parts.length - 1),
    fc.tuple(...parts),
    (pieces, index, part, other) => {
      const at = index % pieces.length;
      const [a, b] = [policyOf(pieces), policyOf(pieces.with(at, pieces[at].with(part, other[part])))];
      const [comparesEqual, meansTheSame] = [
        isDeepStrictEqual(canonicalPolicy(a), canonicalPolicy(b)),
        isDeepStrictEqual(decisions(a), decisions(b)),
      ];
      seen.equal += comparesEqual;
      seen.different += !meansTheSame;
      return meansTheSame || !comparesEqual;
    },
  );
  fc.assert(property, SEEDED);
  assert.ok(seen.equal > 100 && seen.different > 100, JSON.stringify(seen));
});

test('order, labels and the form that is sent change neither the meaning nor the comparison', () => {
  const property = fc.property(statements, (pieces) => {
    const policy = policyOf(pieces);
    const respelt = portablePolicy({
      Statement: policy.Statement.toReversed().map((statement) => ({ ...statement, Sid: 'label' })),
    });
    assert.deepEqual([canonicalPolicy(respelt), decisions(respelt)], [canonicalPolicy(policy), decisions(policy)]);
  });
  fc.assert(property, { ...SEEDED, numRuns: 300 });
});

test('a bad policy is refused with where and why, and without its text', () => {
  const cases = [
    ['{\n "Statement": [private]\n}', /^it is not valid JSON at line 2, column 16: invalid symbol$/],
    ['{"Statement": [{"Effect": "Deny", "Effect": "Allow"}]}', /column 35: this field appears twice/],
    ['{"Statement": {"Effect": "Allow", "Conditions": {}}}', /Statement\[0\] has an unknown field "Conditions"/],
    ['[]', /must be an object/],
    ['['.repeat(100_000), /limit of 32 levels/],
    [' '.repeat(600_000), /limit of 512 KiB/],
  ];
  for (const [text, message] of cases) assert.throws(() => readPolicy(text, 'it'), { severity: 'permanent', message });
});

test('a lifecycle means the same as a spec, as XML, and as the JSON of the AWS CLI or mc', () => {
  const spec = canonicalRules([
    {
      id: 'a',
      prefix: 'p/',
      filter: { tag: { key: 'k', value: '1' } },
      transitions: [{ days: 0, storageClass: 'COLD' }],
      expiration: { date: '2040-01-31' },
    },
  ]);
  const Filter = { And: { Prefix: 'p/', Tags: [{ Key: 'k', Value: '1' }] } };
  const rule = { ID: 'a', Status: 'Enabled', Filter, Expiration: { Date: '2040-01-31T00:00:00.000Z' } };
  const move = { Days: 0, StorageClass: 'COLD' };
  const texts = [
    JSON.stringify({
      TransitionDefaultMinimumObjectSize: 'all_storage_classes_128K',
      Rules: [{ ...rule, Transitions: [move] }],
    }),
    JSON.stringify({ Rules: [{ ...rule, Transition: move }] }),
    `<?xml version="1.0"?>\r\n<!-- note -->\r\n${lifecycleXml(spec).replaceAll('><', '>\r\n  <')}\r\n`,
  ];
  for (const text of texts) assert.deepEqual(canonicalRules(readLifecycle(text, 'it')), spec);
});

test('any text in a rule stays text through XML', () => {
  const text = fc.string({
    unit: fc.constantFrom(...'<>&"\' \r\t\n0é日😀;#x]', '&amp;', '&#60;', ']]>'),
    minLength: 1,
  });
  const property = fc.property(text, text, (id, prefix) => {
    const rules = canonicalRules([{ id, prefix, expiration: { days: 1 } }]);
    assert.deepEqual(canonicalRules(readLifecycle(lifecycleXml(rules), 'it')), rules);
  });
  fc.assert(property, { ...SEEDED, numRuns: 300 });
});

test('bad lifecycle XML is refused', () => {
  const cases = [
    ['<LifecycleConfiguration>\n<Rule></LifecycleConfiguration>', /not valid XML at line 2/],
    [`<LifecycleConfiguration>${'<Rule>'.repeat(85_000)}`, /^.{0,200}$/],
    [`<LifecycleConfiguration><${'a'.repeat(500_000)}>`, /^it is not valid XML at line 1.{0,50}$/],
    ['<!DOCTYPE a [<!ENTITY b "c">]><LifecycleConfiguration/>', /no DOCTYPE/],
    [
      `<LifecycleConfiguration>${'<a>'.repeat(999)}${'</a>'.repeat(999)}</LifecycleConfiguration>`,
      /limit of 32 levels/,
    ],
    [
      '<LifecycleConfiguration><Rule><Filtr/><Expiration><Days>1</Days></Expiration></Rule></LifecycleConfiguration>',
      /did you mean "filter"/,
    ],
  ];
  for (const [text, message] of cases) assert.throws(() => readLifecycle(text, 'it'), { message });
});

test('an expiry is risky when it is new, sooner or wider', () => {
  const rules = (days, more) => canonicalRules([{ prefix: 'a/', expiration: { days }, ...more }]);
  const risky = (before, after) => lifecycle.risk(before, after) !== undefined;
  assert.deepEqual(
    [
      risky(undefined, rules(9)),
      risky(rules(9), rules(8)),
      risky(rules(9), rules(9, { prefix: '' })),
      risky(rules(9, { status: 'Disabled' }), rules(9)),
    ],
    [true, true, true, true],
  );
  assert.deepEqual(
    [risky(rules(9), rules(10)), risky(rules(9), undefined), risky(undefined, rules(1, { status: 'Disabled' }))],
    [false, false, false],
  );
});

test("MinIO's sealed bodies survive fragment boundaries, and need the password", async () => {
  for (const size of [0, 16_384, 16_385, 40_000])
    assert.deepEqual(
      await unseal('password', await seal('password', Buffer.alloc(size, 'x'))),
      Buffer.alloc(size, 'x'),
    );
  await assert.rejects(unseal('other', await seal('password', Buffer.from('x'))));
});
