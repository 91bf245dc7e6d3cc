import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { loadAll } from 'js-yaml';
import { pino } from 'pino';
import { listen } from '../../cli/serving/process.ts';
import { MARKER } from '../support/manifests.ts';
import { CLI, run, tempDir, tempFile, tenantry } from '../support/processes.ts';
import { ROOT } from '../support/tools.ts';

const EXAMPLE = readFileSync(join(ROOT, 'examples/tiering/tenant.yaml'), 'utf8');
const render = (input) => tenantry(['render', '-', '-o', 'json'], { input });

test('every example is valid', async () => {
  assert.deepEqual(await tenantry(['validate', join(ROOT, 'examples')]), {
    code: 0,
    stdout: '22 resources are valid\n',
    stderr: '',
  });
});

test('a file gives the same children however it was saved', async () => {
  const [tenant] = loadAll(EXAMPLE);
  const clean = await render(EXAMPLE);
  assert.deepEqual(
    JSON.parse(clean.stdout).map(({ kind }) => kind),
    ['ObjectStore', 'Tier', 'Bucket'],
  );
  assert.deepEqual(loadAll((await tenantry(['render', '-'], { input: EXAMPLE })).stdout), JSON.parse(clean.stdout));
  const variants = {
    'CRLF and a byte-order mark': `\uFEFF${EXAMPLE.replaceAll('\n', '\r\n')}`,
    'UTF-16': Buffer.from(`\uFEFF${EXAMPLE}`, 'utf16le'),
    'two marked files joined by cat': `\uFEFFkind: Namespace\napiVersion: v1\n---\n\uFEFF${EXAMPLE}`,
    'other kinds and empty documents': `---\n---\napiVersion: minio.min.io/v2\nkind: Tenant\n---\n${EXAMPLE}---\n`,
    'a List': JSON.stringify({ apiVersion: 'v1', kind: 'List', items: [tenant] }, null, '\t'),
    'an empty field, and a status': `${EXAMPLE}  users:\nstatus: { phase: Ready }\n`,
    "the operator's apiVersion": EXAMPLE.replace('tenantry.dev', 'rustfs.com'),
  };
  for (const [what, input] of Object.entries(variants)) assert.deepEqual(await render(input), clean, what);
});

test('UTF-16 with no byte-order mark is refused by that name', async () => {
  const littleEndian = Buffer.from(EXAMPLE, 'utf16le');
  for (const input of [littleEndian, Buffer.from(littleEndian).swap16()])
    assert.match((await render(input)).stderr, /UTF-16 with no byte-order mark: save it as UTF-8/);
});

test('booleans, dates and merges are read as kubectl reads them', async () => {
  const more =
    '    - &base { name: one, versioning: yes, lifecycle: { rules: [{ expiration: { date: 2040-01-31 } }] } }\n    - { <<: *base, name: two }\n';
  const { name, versioning, lifecycle } = JSON.parse((await render(EXAMPLE + more)).stdout).at(-1).spec;
  assert.deepEqual([name, versioning, lifecycle.rules[0].expiration.date], ['two', true, '2040-01-31']);
});

test('every error in a folder is reported at once, with file and line, and no secret', async () => {
  const folder = tempDir();
  mkdirSync(join(folder, 'sub'));
  const files = {
    'a.yaml': EXAMPLE.replace('name: COLD', 'name: cold').replace('encryption:', 'encrypton:'),
    'b.yaml': `kind: Namespace\n---\n${EXAMPLE.replace('  buckets:', 'buckets:')}`,
    'c.yml': `apiVersion: v1\nkind: Secret\nmetadata: { name: root }\nstringData:\n  secretkey: *${MARKER}\n`,
    'sub/d.yaml': `apiVersion: v1\nkind: Secret\nmetadata: { name: root }\ndata:\n  a: ${MARKER}!\nstringData:\n  b: 12345678\n`,
    'sub/e.yaml': `${EXAMPLE.replace('minio', 'rustfs')}  policies:\n    - name: broken\n      document:\n        inline: '{"Statement": }'\n`,
    'sub/f.yaml': EXAMPLE.replace('v1alpha1', 'v1'),
  };
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
  const { code, stderr } = await tenantry(['validate', '.', 'missing.yaml'], { cwd: folder });
  const expected = [
    /^a.yaml:11: spec.tiers\[0\].name: "cold"/,
    /^a.yaml:17: spec.buckets\[0\].encrypton: unknown field: did you mean "encryption"/,
    /^b.yaml:17: buckets: unknown field: check its indentation/,
    /^c.yml:5: not valid YAML: unidentified alias/,
    /^sub\/d.yaml:5: data.a: is not base64/,
    /^sub\/d.yaml:7: stringData.b: must be text/,
    /^sub\/f.yaml:2: apiVersion: use tenantry.dev\/v1alpha1/,
    /^missing.yaml: no such file/,
    /^sub\/e.yaml:26: spec.policies\[0\].document.inline: the policy is not valid JSON at line 1, column 15/,
  ];
  const lines = stderr.trim().split('\n');
  assert.deepEqual([code, lines.length, stderr.includes(MARKER)], [1, expected.length, false], stderr);
  for (const [index, pattern] of expected.entries()) assert.match(lines[index], pattern);
});

test('an encrypted Secret is refused only if a resource reads or writes it', async () => {
  const key = `apiVersion: tenantry.dev/v1alpha1\nkind: Bucket\nmetadata: { name: data, namespace: storage }\nspec: { name: data, storeRef: { name: prod }, connectionSecret: { name: generated } }`;
  const validate = (name, value = 'ENC[AES256_GCM,data:a]') => {
    const secret = `apiVersion: v1\nkind: Secret\nmetadata: { name: ${name}, namespace: storage }\ndata:\n  a: "${value}"`;
    return tenantry(['validate', '-'], { input: [secret, EXAMPLE, key].join('\n---\n') });
  };
  for (const value of [undefined, '**SOPS**']) {
    const { code, stderr } = await validate('database', value);
    assert.deepEqual([code, stderr], [0, '']);
  }
  for (const name of ['root', 'generated']) {
    const { code, stderr } = await validate(name);
    assert.deepEqual([code, stderr], [1, '<stdin>:5: data.a: is still encrypted: pipe the file through sops -d\n']);
  }
});

test('what pasting leaves behind is named', async () => {
  assert.match((await render(EXAMPLE.replace('kind: ', 'kind:\u00a0'))).stderr, /no-break space in line 3/);
  assert.match((await render(`\`\`\`yaml\n${EXAMPLE}\`\`\`\n`)).stderr, /Markdown code fence/);
});

test('past each limit a file is refused by name, within 150 MB of heap', async () => {
  const bomb = Array.from(
    { length: 12 },
    (_, level) => `l${level + 1}: &l${level + 1} [${Array(9).fill(`*l${level}`)}]`,
  );
  const cases = [
    [`l0: &l0 text\n${bomb.join('\n')}`, /aliases expand past the limit of 32 MiB/],
    ['a: &a [*a]', /nests deeper than the limit/],
    ['['.repeat(1_000_000), /nests deeper than the limit/],
    ['#'.repeat(9 * 2 ** 20), /larger than the limit of 8 MiB/],
    [EXAMPLE + '    - name: bucket\n'.repeat(200_000), /limit of 768 KiB/],
    [EXAMPLE + '    - name: bucket\n'.repeat(3000), /limit of 2500 entries/],
    [EXAMPLE + `    - { name: big, policy: { inline: "${'x'.repeat(800_000)}" } }\n`, /limit of 768 KiB/],
  ];
  for (const [text, message] of cases) {
    const { code, stderr } = await run(process.execPath, [
      '--max-old-space-size=150',
      CLI,
      'validate',
      tempFile('big.yaml', text),
    ]);
    assert.equal(code, 1, stderr.slice(0, 500));
    assert.match(stderr.slice(0, 5000), message);
  }
});

test('each command has an example in its help, and bad flags give the rule', async () => {
  const commandsUnder = async (...group) => {
    const { stdout } = await tenantry([...group, '--help']);
    return [...stdout.matchAll(/^ {2}(?!help|tier )([a-z]+) /gm)].map(([, name]) => [...group, name]);
  };
  const commands = [...(await commandsUnder()), ...(await commandsUnder('tier'))];
  assert.equal(commands.length, 18);
  for (const words of commands)
    assert.match(
      (await tenantry([...words, '--help'])).stdout,
      new RegExp(`Example:
.*tenantry ${words.join(' ')}`),
    );
  const refused = [
    [['worker'], { CLUSTER_ID: 'x'.repeat(25) }, /at most 24 lower-case/],
    [['worker', '--cluster-id', 'Prod'], {}, /at most 24 lower-case/],
    [['worker', '--resync', '60'], {}, /with its unit/],
    [['worker'], { DRIVER: 'maybe' }, /DRIVER must be true or false/],
    [
      ['worker'],
      { KUBECONFIG: tempFile('config', `token: ${MARKER}\n  bad: [`) },
      /^cannot read the kubeconfig \(it is not a valid kubeconfig\)/,
    ],
    [['import', '--backend', 'minio', '--endpoint', 'http://127.0.0.1:1'], {}, /set AWS_ACCESS_KEY_ID/],
  ];
  for (const [args, env, message] of refused) {
    const { code, stderr } = await tenantry(args, { env });
    assert.deepEqual([code, message.test(stderr)], [1, true], stderr);
  }
});

test('listeners try ::, fall back to IPv4 without IPv6, and obey BIND_ADDRESS', async () => {
  const tried = async (bindAddress, error) => {
    const hosts = [];
    const bind = async (host) => (hosts.push(host) && host === '::' && error ? Promise.reject(new Error(error)) : 1);
    return listen({ bindAddress, port: 1 }, pino({ enabled: false }), bind).then(
      () => hosts,
      ({ message }) => message,
    );
  };
  assert.deepEqual(
    [await tried(), await tried(undefined, 'EAFNOSUPPORT'), await tried('[::1]')],
    [['::'], ['::', '0.0.0.0'], ['::1']],
  );
  assert.match(await tried(undefined, 'EADDRINUSE'), /cannot listen on :: port 1/);
});
