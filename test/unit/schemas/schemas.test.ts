import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { loadAll } from 'js-yaml';
import { allCrds } from '../../../schemas/validation/crd.ts';
import { formatBytes, parseBytes } from '../../../schemas/values/quantity.ts';
import { formatProblems, validateResource } from '../../../schemas/validation/validate.ts';
import { fromChart, fromSchemas } from '../../../scripts/generated-files.ts';
import { BAD_SPECS } from '../../support/samples/bad-specs.ts';

for (const { object, message } of BAD_SPECS) {
  test(`one mistake gets one message: ${message.source}`, () => {
    const problems = validateResource(object.kind, object);
    assert.equal(problems.length, 1, formatProblems(problems));
    assert.match(formatProblems(problems), message);
  });
}

test('the generated files are current: run "npm run generate" if not', () => {
  for (const [path, text] of Object.entries(fromSchemas())) assert.ok(readFileSync(path, 'utf8') === text, path);
  for (const [path, text] of Object.entries(fromChart()))
    assert.deepEqual(loadAll(readFileSync(path, 'utf8')), loadAll(text), path);
});

test('every field of every CRD is described', () => {
  const undescribed = ({ properties = {}, items }, path) => [
    ...Object.entries(properties).flatMap(([name, field]) => [
      ...(field.description ? [] : [`${path}.${name}`]),
      ...undescribed(field, `${path}.${name}`),
    ]),
    ...(items ? undescribed(items, path) : []),
  ];
  assert.deepEqual(
    allCrds().flatMap(({ spec }) => undescribed(spec.versions[0].schema.openAPIV3Schema, spec.names.kind)),
    [],
  );
});

test('quantities go to bytes and back', () => {
  assert.deepEqual(['1.5Gi', '2k', 7, '1G'].map(parseBytes), [1_610_612_736, 2000, 7, 1e9]);
  assert.deepEqual([1_610_612_736, 2000, 1025, 1e9].map(formatBytes), ['1536Mi', '2k', '1025', '1G']);
});
