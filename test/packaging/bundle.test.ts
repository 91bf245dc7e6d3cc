import assert from 'node:assert/strict';
import { cpSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { after, test } from 'node:test';
import fc from 'fast-check';
import { Chunks } from '../../cli/bundle/chunks.ts';
import { KINDS } from '../../schemas/kinds/definitions.ts';
import { brokenRules } from '../../schemas/validation/broken-rules.ts';
import { validatorFor } from '../../schemas/validation/compiler.ts';
import { chunkOf } from '../../schemas/validation/precompiled.ts';
import { Checker, partsOf } from '../../schemas/validation/schema-errors.ts';
import { PRECOMPILED } from '../../scripts/bundle/validators.ts';
import { CLI, eventually, run, startTenantry, stopAll, tempDir, tempFile, tenantry } from '../support/processes.ts';
import { BAD_SPECS } from '../support/samples/bad-specs.ts';
import { ROOT } from '../support/tools.ts';

const FOLDER = dirname(CLI);
const SAMPLE = join(ROOT, 'scripts/bundle/warm-up.yaml');
const chunks = new Chunks(FOLDER);
const built = (schema, allErrors) => chunks.load(`${chunkOf(schema, allErrors)}.cjs`).validatorOf(schema, brokenRules);
const preloading = (code) => ({ NODE_OPTIONS: `--require ${tempFile('first.cjs', code)}` });

after(stopAll);

/** Values near enough to the schema to reach its innermost checks. */
function valuesNear(schema) {
  const stray = fc.constantFrom(null, true, -1, 1.5, 2 ** 40, '', 'A b', 'x'.repeat(300), [], [1], {}, { stray: 1 });
  const fields = Object.entries(schema.properties ?? {}).map(([name, field]) => [name, valuesNear(field)]);
  const fitting = {
    object: () => fc.record(Object.fromEntries(fields), { requiredKeys: [], noNullPrototype: true }),
    array: () => fc.array(valuesNear(schema.items), { maxLength: 2 }),
    string: () => fc.constantFrom(...(schema.enum ?? ['data', '1h', '1Gi', 'https://example.com'])),
    integer: () => fc.nat(5),
    boolean: () => fc.boolean(),
  }[schema.type];
  return fitting ? fc.oneof({ arbitrary: fitting(), weight: 5 }, stray) : stray;
}

for (const allErrors of [true, false]) {
  test(`built validators find ${allErrors ? 'all the errors' : 'the first error'} that those from source do`, () => {
    const [ahead, late] = [built, validatorFor].map((make) => new Checker((schema) => make(schema, allErrors)));
    const cases = [
      ...BAD_SPECS.map(({ object }) => [KINDS[object.kind].spec, object.spec]),
      ...PRECOMPILED.flatMap((schema) =>
        fc.sample(valuesNear(schema), { seed: 1, numRuns: 60 }).map((value) => [schema, value]),
      ),
    ];
    const keywords = new Set();
    for (const [schema, value] of cases) {
      const errors = late.errorsIn(schema, value);
      assert.deepEqual(ahead.errorsIn(schema, value), errors);
      for (const { keyword } of errors) keywords.add(keyword);
    }
    for (const keyword of ['rules', 'type', 'enum', 'pattern', 'required', 'maxLength', 'additionalProperties'])
      assert.ok(keywords.has(keyword), keyword);
    for (const part of PRECOMPILED.flatMap(partsOf)) assert.equal(typeof built(part, allErrors), 'function');
  });
}

test('validate uses saved bytecode throughout, and reads no compiler, client or source map', async () => {
  const watch = `const [fs, vm] = [require('fs'), require('vm')];
    const [{ readFileSync }, { Script }] = [fs, vm];
    fs.readFileSync = (path, ...more) => (console.error(String(path)), readFileSync(path, ...more));
    vm.Script = function (...given) {
      const script = new Script(...given);
      if (script.cachedDataRejected !== false) console.error('from source');
      return script;
    };`;
  const { code, stderr } = await tenantry(['validate', SAMPLE], { env: preloading(watch) });
  assert.equal(code, 0, stderr);
  assert.match(stderr, /\/validator-/);
  assert.doesNotMatch(stderr.replaceAll(FOLDER, ''), /from source|\/(compiler|ajv|undici|client)\b|\.map/);
});

test('the commands say the same without the bytecode and the built validators', async () => {
  const copy = join(tempDir(), 'cli');
  cpSync(FOLDER, copy, { recursive: true, filter: (path) => !/\/(bytecode$|validator-)/.test(path) });
  cpSync(join(ROOT, 'package.json'), join(copy, '../package.json'));
  const file = tempFile('bad.yaml', readFileSync(SAMPLE, 'utf8').replace('anonymous', 'anonymus'));
  const expected = await tenantry(['validate', file]);
  assert.match(expected.stderr, /did you mean "anonymous"/);
  assert.deepEqual(await run(process.execPath, [join(copy, 'main.js'), 'validate', file]), expected);
});

test('a trace names the source file and its line, whether the error is caught or not', async () => {
  const source = join(ROOT, 'cli/commands/validate.ts');
  const line =
    readFileSync(source, 'utf8')
      .split('\n')
      .findIndex((text) => text.includes('console.log')) + 1;
  for (const fail of ['throw error', 'setImmediate(() => { throw error; })', 'Promise.reject(error)']) {
    const env = preloading(`console.log = () => { const error = new Error('planted'); ${fail}; };`);
    const { code, stderr } = await tenantry(['validate', SAMPLE], { env });
    assert.equal(code, 1);
    assert.match(stderr, /^Error: planted/);
    assert.ok(stderr.includes(`${source}:${line}:`), stderr);
  }
});

test('a trace in a log names the source file', async () => {
  const plant = `const { test } = RegExp.prototype;
    RegExp.prototype.test = function (text) {
      if (text === 'planted') throw new Error('planted');
      return test.call(this, text);
    };`;
  const hook = await startTenantry(['serve'], preloading(plant));
  const parent = {
    apiVersion: 'tenantry.dev/v1alpha1',
    kind: 'Tenant',
    metadata: { name: 'planted', namespace: 'a' },
    spec: {},
  };
  const reply = await fetch(`${hook.url}/metacontroller/sync`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify({ parent, children: {}, related: {} }),
  });
  assert.equal(reply.status, 500);
  await eventually(() => hook.output.includes('hook failed'));
  assert.match(hook.output, /schemas\/validation\/validate\.ts:\d+/);
});

test('the licences are those of what is bundled', () => {
  const text = readFileSync(join(ROOT, 'dist/THIRD-PARTY-LICENSES.txt'), 'utf8');
  for (const name of ['ajv', 'undici', 'hash-wasm', '@grpc/reflection', '@sinclair/typebox', 'sonic-boom'])
    assert.match(text, new RegExp(`^${name} \\d.*\\nLicence: `, 'm'));
  assert.ok(text.includes(readFileSync(join(ROOT, 'node_modules/undici/LICENSE'), 'utf8').trim()));
  assert.doesNotMatch(text, /^(typescript|eslint) \d/m);
});
