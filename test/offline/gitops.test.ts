import assert from 'node:assert/strict';
import { cpSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { after, test } from 'node:test';
import { Ajv } from 'ajv';
import { dump, loadAll } from 'js-yaml';
import { KIND_NAMES } from '../../schemas/kinds/definitions.ts';
import { referencesIn } from '../../scripts/name-references.ts';
import { startFakeRustfs } from '../support/fakes/rustfs.ts';
import { allow, asStream, configMap, MARKER, resource, secret } from '../support/manifests.ts';
import { CLI, mustRun, run, stopAll, tempDir, tempFile, tenantry } from '../support/processes.ts';
import { pool } from '../support/fakes/simulated-pods.ts';
import { ROOT, tool } from '../support/tools.ts';

after(stopAll);

const external = { backend: 'minio', endpoint: 'https://s3.example.com' };
const tenant = (spec) => resource('Tenant', 'storage', 'prod', { external, credsSecret: { name: 'root' }, ...spec });
const validate = (...objects) => tenantry(['validate', '-'], { input: asStream(objects) });
const examples = readdirSync(join(ROOT, 'examples'), { recursive: true })
  .filter((path) => path.endsWith('.yaml'))
  .flatMap((path) => loadAll(readFileSync(join(ROOT, 'examples', path), 'utf8')))
  .filter(({ apiVersion }) => apiVersion?.startsWith('tenantry.dev/'));

function folderWith(objects, kustomization = {}) {
  const folder = tempDir();
  cpSync(join(ROOT, 'deploy/kustomize/references'), join(folder, 'references'), { recursive: true });
  writeFileSync(join(folder, 'all.yaml'), objects.map((object) => dump(object)).join('---\n'));
  writeFileSync(
    join(folder, 'kustomization.yaml'),
    JSON.stringify({ resources: ['all.yaml'], components: ['references'], ...kustomization }),
  );
  return folder;
}
const kustomize = (...args) => mustRun(tool('kustomize'), ['build', folderWith(...args)]);

function fluxBuild(folder, substitute, ...flags) {
  const spec = {
    path: './',
    prune: true,
    sourceRef: { kind: 'GitRepository', name: 'git' },
    postBuild: { substitute },
  };
  const metadata = { name: 'storage', namespace: 'flux-system' };
  const file = tempFile(
    'flux.yaml',
    JSON.stringify({ apiVersion: 'kustomize.toolkit.fluxcd.io/v1', kind: 'Kustomization', metadata, spec }),
  );
  return mustRun(tool('flux'), [
    'build',
    'kustomization',
    'storage',
    '--path',
    folder,
    '--kustomization-file',
    file,
    '--dry-run',
    ...flags,
  ]);
}

test('with the component, references follow generators and prefixes, and what we write keeps its name', async () => {
  const storeRef = { name: 'prod' };
  const fromMap = { configMapKeyRef: { name: 'documents', key: 'policy' } };
  const objects = [
    tenant({
      policies: [{ name: 'read', document: fromMap }],
      users: [{ name: 'app', credsSecret: { name: 'root' } }],
    }),
    resource('Tenant', 'storage', 'pooled', {
      pools: [pool('a')],
      env: [{ name: 'EXTRA', valueFrom: { secretKeyRef: { name: 'root', key: 'accesskey' } } }],
      tls: { mode: 'external', secretName: 'root' },
    }),
    resource('Policy', 'storage', 'more', { name: 'more', storeRef, document: fromMap }),
    resource('Bucket', 'storage', 'data', { name: 'data', storeRef, connectionSecret: { name: 'root' } }),
    resource('Bucket', 'storage', 'far', { name: 'far', storeRef: { name: 'prod', namespace: 'elsewhere' } }),
    resource('AccessKey', 'storage', 'key', {
      storeRef,
      grants: [{ bucketRef: { name: 'data' }, access: 'Read' }],
      serviceAccounts: ['pods'],
    }),
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'pods', namespace: 'storage' } },
  ];
  const built = loadAll(
    await kustomize(objects, {
      namePrefix: 'eu-',
      secretGenerator: [{ name: 'root', namespace: 'storage', literals: ['accesskey=a', 'secretkey=b'] }],
      configMapGenerator: [{ name: 'documents', namespace: 'storage', literals: ['policy={}'] }],
    }),
  );
  const [root, documents] = ['Secret', 'ConfigMap'].map((kind) => built.find((one) => one.kind === kind).metadata.name);
  const [prod, pooled, more, data, far, key] = objects
    .slice(0, -1)
    .map(({ metadata }) => built.find((one) => one.metadata.name === `eu-${metadata.name}`).spec);
  assert.match(root, /^eu-root-\w{10}$/);
  assert.deepEqual(
    [
      prod.credsSecret.name,
      prod.users[0].credsSecret.name,
      pooled.env[0].valueFrom.secretKeyRef.name,
      pooled.tls.secretName,
    ],
    [root, root, root, root],
  );
  assert.deepEqual(
    [prod.policies[0].document.configMapKeyRef.name, more.document.configMapKeyRef.name],
    [documents, documents],
  );
  assert.deepEqual([more.storeRef, data.storeRef.name, key.storeRef.name], [{ name: 'eu-prod' }, 'eu-prod', 'eu-prod']);
  assert.deepEqual([key.grants[0].bucketRef.name, key.serviceAccounts], ['eu-data', ['eu-pods']]);
  assert.deepEqual([data.connectionSecret.name, far.storeRef], ['root', { name: 'prod', namespace: 'elsewhere' }]);
});

test('a reference of a new kind stops the generator', () => {
  assert.throws(() => referencesIn({ properties: { queueRef: {} } }, 'spec'), /spec\/queueRef/);
});

test("each kind's JSON Schema takes the examples, and no misspelt field", () => {
  const ajv = new Ajv({ keywords: ['patternErrorMessage'], allowUnionTypes: true });
  const schemaOf = (kind) =>
    JSON.parse(readFileSync(join(ROOT, `deploy/schemas/${kind.toLowerCase()}_v1alpha1.json`), 'utf8'));
  const checks = Object.fromEntries(KIND_NAMES.map((kind) => [kind, ajv.compile(schemaOf(kind))]));
  assert.ok(examples.length > 10);
  for (const object of examples) {
    const check = checks[object.kind];
    assert.ok(check(object), JSON.stringify(check.errors));
    assert.equal(check({ ...object, spec: { ...object.spec, bukets: [] } }), false);
  }
  assert.equal(checks.Tenant(tenant({ buckets: [{ name: 'logs', versioning: 'yes' }] })), false);
});

test('substitution changes no example, and nothing that kustomize installs', async () => {
  const distinct = examples.map((object, index) => ({
    ...object,
    metadata: { ...object.metadata, name: `example-${index}` },
  }));
  const bases = ['builtin', 'metacontroller', 'crossplane'].map((host) => join(ROOT, 'deploy/kustomize', host));
  const copies = tempDir();
  cpSync(join(ROOT, 'deploy'), copies, { recursive: true });
  const specsIn = (text) => loadAll(text).map((object) => object?.spec);
  for (const folder of [folderWith(distinct), ...bases.map((base) => base.replace(join(ROOT, 'deploy'), copies))]) {
    // In turn, since flux rewrites the folder's kustomization while it builds.
    const plain = await fluxBuild(folder, undefined);
    const substituted = await fluxBuild(folder, { ANY: 'value' }, '--strict-substitute');
    assert.deepEqual(specsIn(substituted), specsIn(plain));
  }
});

test('what Flux has blanked gets a warning from validate and plan, which names the likely cause', async () => {
  const fake = await startFakeRustfs();
  const template = { cloud: 'id=${AWS_ACCESS_KEY_ID}' };
  const objects = [
    tenant({
      external: fake.external,
      policies: [
        { name: 'home', document: { inline: allow(['s3:GetObject'], 'home/${aws:username}/*') } },
        { name: 'own', document: { configMapKeyRef: { name: 'documents', key: 'own' } } },
      ],
      buckets: [{ name: 'logs', connectionSecret: { name: 'logs', template } }],
      accessKeys: [{ name: 'key', grants: [{ bucket: 'logs', access: 'Read' }], secret: { template } }],
    }),
    configMap('storage', 'documents', { own: JSON.stringify(allow(['s3:GetObject'], 'user-${aws:username}/*')) }),
    secret('storage', 'root', fake.keys),
  ];
  assert.deepEqual(await validate(...objects), { code: 0, stdout: '1 resource is valid\n', stderr: '' });

  const input = await fluxBuild(folderWith(objects), { ANY: 'value' });
  const { code, stderr } = await tenantry(['validate', '-'], { input });
  const fields = [...stderr.matchAll(/^warning: .*:\d+: spec\.(\S+): .*likely cause is substitution/gm)].map(
    ([, field]) => field,
  );
  const expected = [
    'policies[0].document.inline',
    'policies[1].document.configMapKeyRef',
    'buckets[0].connectionSecret.template',
    'accessKeys[0].secret.template',
  ];
  assert.deepEqual([code, fields], [0, expected]);
  const plan = await tenantry(['plan', '-', '-o', 'json', '--secrets-out', join(tempDir(), 'keys.yaml')], { input });
  assert.deepEqual(
    JSON.parse(plan.stdout).items.map(({ note }) => note.reason),
    Array(4).fill('LikelySubstituted'),
  );
});

test('an unfilled variable is named, as an error or a warning, and never from a Secret', async () => {
  const wrong = await validate(
    tenant({
      external: { ...external, endpoint: '${S3_ENDPOINT}' },
      buckets: [{ name: 'logs', versioning: '${KEEP:=true}' }],
    }),
  );
  assert.equal(wrong.code, 1);
  assert.match(wrong.stderr, /spec.external.endpoint: has the unfilled variable \$\{S3_ENDPOINT\}: substitute first/);
  assert.match(wrong.stderr, /versioning: has the unfilled variable \$\{KEEP\}/);

  const { code, stderr } = await validate(
    tenant({ policies: [{ name: 'env', document: { inline: allow(['s3:*'], 'data-${ENV}/*') } }] }),
    secret('storage', 'root', { accesskey: 'root', secretkey: `\${${MARKER}}` }),
    configMap('storage', 'env', { run: 'echo ${HOME}' }),
  );
  assert.equal(code, 0);
  assert.deepEqual(stderr.match(/has .*variable[^:]*/g), [
    'has the unfilled variable ${ENV}',
    'has an unfilled variable',
  ]);
});

test('what is exempt from substitution is as it was meant, and gets no warning', async () => {
  const exempt = (object) => ({
    ...object,
    metadata: { ...object.metadata, annotations: { 'kustomize.toolkit.fluxcd.io/substitute': 'disabled' } },
  });
  const folder = allow(['s3:GetObject'], 'data/home/');
  const spec = {
    policies: [
      { name: 'inline', document: { inline: folder } },
      { name: 'file', document: { configMapKeyRef: { name: 'documents', key: 'policy' } } },
    ],
    buckets: [{ name: 'data', connectionSecret: { name: 'data', template: { PATH_STYLE: 'true' } } }],
  };
  const documents = configMap('storage', 'documents', { policy: JSON.stringify(folder) });
  const count = async (...objects) => (await validate(...objects)).stderr.split('warning').length - 1;
  assert.deepEqual(
    [
      await count(tenant(spec), documents),
      await count(exempt(tenant(spec)), documents),
      await count(exempt(tenant(spec)), exempt(documents)),
    ],
    [3, 1, 0],
  );
  assert.match(
    (await tenantry(['validate', '-'], { input: 'spec: { days: ${DAYS} }' })).stderr,
    /:1: .*unfilled variable/,
  );
});

test('a Secret that flux build has masked never becomes a password', async () => {
  const encrypted = {
    ...secret('storage', 'app', {}),
    data: { accesskey: 'ENC[AES256_GCM,data:a]', secretkey: 'ENC[AES256_GCM,data:b]' },
    sops: { mac: 'ENC[AES256_GCM,data:c]' },
  };
  const input = await fluxBuild(
    folderWith([
      tenant({ users: [{ name: 'app' }] }),
      encrypted,
      secret('storage', 'root', { accesskey: 'a', secretkey: 'b' }),
    ]),
  );
  assert.equal((await tenantry(['validate', '-'], { input })).code, 0);
  const { code, stderr } = await tenantry(['apply', '-'], { input });
  assert.equal(code, 1);
  assert.match(stderr, /masked this Secret[^]*Secret app is not in the files/);
});

test('bash completes commands, flags and their values', async () => {
  const bin = tempDir();
  symlinkSync(CLI, join(bin, 'tenantry'));
  const completed = async (...words) => {
    // It stands in for the one function that the script takes from bash-completion.
    const script = `_get_comp_words_by_ref() { words=("\${COMP_WORDS[@]}") cword=$COMP_CWORD cur=\${COMP_WORDS[-1]}; }
      source <(tenantry completion bash); COMP_WORDS=(tenantry "$@") COMP_CWORD=$#
      $(complete -p tenantry | sed 's/.*-F \\([^ ]*\\).*/\\1/') 2>/dev/null; printf '%s\\n' "\${COMPREPLY[@]}"`;
    const env = { PATH: [bin, process.env.PATH].join(delimiter) };
    return (await mustRun('bash', ['-c', script, 'bash', ...words], { env })).trim().split(/\s+/);
  };
  assert.deepEqual(await completed('mig'), ['migrate']);
  assert.deepEqual(await completed('status', '--wat'), ['--watch']);
  assert.deepEqual(await completed('plan', '-o', 'mark'), ['markdown']);
  // The last line tells a shell whether it may offer the names of files.
  const lastLine = async (...words) => (await tenantry(['complete', '--', ...words])).stdout.trim().split('\n').at(-1);
  assert.deepEqual(
    [await lastLine('validate', 'ten'), await lastLine('plan', '--from', ''), await lastLine('plan', '-o', '')],
    [':0', ':0', ':4'],
  );
  const load = `source <(${CLI} completion bash)`;
  const loadedTwice = await run('bash', ['-c', `${load}; ${load}; complete -p tenantry`]);
  assert.match(loadedTwice.stdout, /-o default/);
  assert.deepEqual([loadedTwice.code, loadedTwice.stderr], [0, '']);
  for (const shell of ['zsh', 'fish'])
    assert.match((await tenantry(['completion', shell])).stdout, /tenantry complete/);
});
