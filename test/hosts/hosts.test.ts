import assert from 'node:assert/strict';
import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { Agent, request } from 'undici';
import { syncHook } from '../../functions/metacontroller/hooks.ts';
import { newCa } from '../support/certificates.ts';
import { MARKER, resource } from '../support/manifests.ts';
import { run, startTenantry, stopAll, tenantry } from '../support/processes.ts';
import { tool } from '../support/tools.ts';
import { byName, CASES, hookMap } from './cases.ts';

const METHOD = 'apiextensions.fn.proto.v1.FunctionRunnerService/RunFunction';
const ca = newCa();
const [serverCertificate, client] = [ca.issue('127.0.0.1'), ca.issue('crossplane')];
let hooks, fn;
before(async () => {
  [hooks, fn] = await Promise.all([
    startTenantry(['serve'], {}, ['--max-old-space-size=200']),
    startTenantry(['function'], { TLS_SERVER_CERTS_DIR: serverCertificate.dir }),
  ]);
});
after(stopAll);

async function post(hook, body) {
  const reply = await fetch(`${hooks.url}/metacontroller/${hook}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: typeof body === 'string' ? body : JSON.stringify(body),
  });
  return { code: reply.status, ...(await reply.json()) };
}

function grpcurl(body, identity = client) {
  const certificate = identity ? ['-cert', join(identity.dir, 'tls.crt'), '-key', join(identity.dir, 'tls.key')] : [];
  const args = [
    '-connect-timeout',
    '5',
    '-cacert',
    join(client.dir, 'ca.crt'),
    ...certificate,
    '-d',
    '@',
    `127.0.0.1:${fn.port}`,
    METHOD,
  ];
  return run(tool('grpcurl'), args, { input: JSON.stringify(body) });
}

/** Calls the function as Crossplane does: once to learn what it needs, and again with that. */
async function runFunction({ tenant, children, related }, more = {}) {
  const resources = Object.fromEntries(
    children.map((child) => [`tenantry.dev/${child.kind}/${child.metadata.name}`, { resource: child }]),
  );
  const composite = { resource: { ...tenant, spec: { ...tenant.spec, crossplane: { resourceRefs: [] } } } };
  const call = async (requiredResources) => {
    const { stdout, stderr } = await grpcurl({
      meta: { tag: 'tag' },
      observed: { composite, resources },
      requiredResources,
      ...more,
    });
    return JSON.parse(stdout || assert.fail(stderr));
  };
  const first = await call();
  const find = ({ kind, matchName }) =>
    related
      .filter((object) => object.kind === kind && object.metadata.name === matchName)
      .map((found) => ({ resource: found }));
  const second = await call(
    Object.fromEntries(
      Object.entries(first.requirements.resources ?? {}).map(([key, selector]) => [key, { items: find(selector) }]),
    ),
  );
  assert.deepEqual(second.requirements, first.requirements);
  assert.ok(
    Object.keys(resources).every((key) => key in first.desired.resources) || !first.requirements.resources,
    'a child was dropped before the Secrets came',
  );
  return second;
}

const overHttp =
  (version) =>
  ({ tenant, children, related }) =>
    post('sync', {
      parent: tenant,
      children: hookMap(children, version),
      related: hookMap(related, version),
      finalizing: false,
    });
const HOSTS = {
  driver: async ({ tenant, children, related }) =>
    syncHook({ parent: tenant, children: { all: { ...children } }, related: { all: { ...related } } }, new Date(), {}),
  'Metacontroller v1': overHttp('v1'),
  'Metacontroller v2': overHttp('v2'),
  async Crossplane(observed) {
    const { desired } = await runFunction(observed);
    return {
      children: Object.values(desired.resources).map((entry) => entry.resource),
      status: desired.composite.resource.status,
    };
  },
};

for (const [reason, expected] of Object.entries(CASES)) {
  test(`through every host, ${reason}`, async () => {
    const results = [];
    for (const host of Object.values(HOSTS)) {
      const {
        children,
        status: { conditions: _hostsDiffer, ...status },
      } = await host(expected);
      results.push(JSON.parse(JSON.stringify({ children: byName(children), status })));
    }
    for (const result of results) assert.deepEqual(result, results[0]);
    const [{ children, status }] = results;
    assert.deepEqual(
      children.map(({ kind, metadata }) => `${kind} ${metadata.name.replace(/[0-9a-f]{10}$/, 'HASH')}`),
      expected.names,
    );
    assert.deepEqual(
      [status.phase, ['tiers', 'policies', 'buckets'].map((list) => status.provisioning[list][0].phase).join(' ')],
      [expected.phase, expected.items],
    );
    assert.match(status.message, expected.message ?? /./);
  });
}

const READY = CASES['it is Ready when they all are'];

test('customize names the Secrets and ConfigMaps, with no rule for a kind that has none', async () => {
  assert.deepEqual((await post('customize', { parent: READY.tenant })).relatedResources, [
    { apiVersion: 'v1', resource: 'secrets', namespace: 'ns', names: ['root', 'cold'] },
  ]);
  const spec = {
    ...READY.tenant.spec,
    buckets: [{ name: 'logs', lifecycle: { configMapKeyRef: { name: 'rules', key: 'k' } } }],
  };
  assert.deepEqual((await post('customize', { parent: { ...READY.tenant, spec } })).relatedResources[1].names, [
    'rules',
  ]);
});

test('finalize drops the items, then the store, then the servers', async () => {
  const service = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'prod-io', namespace: 'ns' } };
  const stages = [];
  for (let children = [...READY.children, service], finalized = false; !finalized;) {
    ({ children, finalized } = await post('finalize', {
      parent: READY.tenant,
      children: hookMap(children, 'v2'),
      finalizing: true,
    }));
    stages.push(`${children.map(({ kind }) => kind)} ${finalized}`);
  }
  assert.deepEqual(stages, ['Service,ObjectStore false', 'Service false', ' false', ' true']);
});

test('a kept child is what Metacontroller last applied, so that keeping it costs no write', async () => {
  const [{ status: _status, ...applied }] = READY.children;
  const clean = { ...applied, metadata: { name: 'prod', namespace: 'ns', labels: { 'controller-uid': 'uid-prod' } } };
  const observed = {
    ...clean,
    spec: { ...clean.spec, defaulted: true },
    metadata: {
      ...clean.metadata,
      annotations: { 'metacontroller.k8s.io/last-applied-configuration': JSON.stringify(clean) },
    },
  };
  assert.deepEqual(
    (await post('sync', { parent: { ...READY.tenant, spec: {} }, children: hookMap([observed], 'v1') })).children,
    [clean],
  );
});

test('a malformed request gets 400, an oversized one 413, and neither is quoted or logged', async () => {
  for (const body of [
    `{"parent": ${MARKER}`,
    '[]',
    '{}',
    { parent: { kind: 'Tenant' } },
    { parent: READY.tenant, children: { a: { b: 1 } } },
    { parent: READY.tenant, related: [] },
  ]) {
    const reply = await post('sync', body);
    assert.deepEqual([reply.code, reply.children, reply.error.includes(MARKER)], [400, undefined, false]);
  }
  const huge = httpRequest(`${hooks.url}/metacontroller/sync`, {
    method: 'POST',
    headers: { 'content-type': 'application/json', 'content-length': 2 ** 26 },
  });
  huge.on('error', () => undefined).flushHeaders();
  const [refusal] = await once(huge, 'response');
  assert.deepEqual([refusal.statusCode, /limit of 32 MiB/.test(await refusal.toArray())], [413, true]);
  assert.ok(!hooks.output.includes(MARKER));
  assert.match(await hooks.metrics(), /tenantry_hook_seconds_count\{hook="\/metacontroller\/sync",code="400"\} 6/);
});

test('a spec past the limits of size or nesting is refused by name', async () => {
  const withSpec = (text) =>
    post('sync', `{"parent": {"kind": "Tenant", "metadata": {"name": "prod"}, "spec": ${text}}}`);
  assert.match((await withSpec(`{"buckets": [${'1,'.repeat(1e6)}1]}`)).status.message, /limit of 768 KiB/);
  assert.match((await withSpec('['.repeat(1e5) + ']'.repeat(1e5))).status.message, /limit of 32 levels/);
});

test('a Tenant at its limits, with every item failing, stays inside the size that etcd takes', async () => {
  const policies = Array.from({ length: 2500 }, (_, index) => ({
    name: `${'p'.repeat(120)}${index}`,
    document: { configMapKeyRef: { name: 'c'.repeat(100), key: 'policy.json' } },
  }));
  const tenant = resource('Tenant', 'ns', 'prod', {
    external: READY.tenant.spec.external,
    credsSecret: { name: 'root' },
    policies,
  });
  const status = { phase: 'Failed', reason: 'ClientCertificateRequired', message: 'é'.repeat(600) };
  const children = (await post('sync', { parent: tenant })).children.map((child) => ({ ...child, status }));
  const reply = await post('sync', { parent: tenant, children: hookMap(children, 'v1') });
  assert.equal(reply.status.provisioning.policies.filter(({ phase }) => phase === 'Failed').length, 2500);
  assert.ok(JSON.stringify(tenant).length > 700_000);
  assert.ok(Buffer.byteLength(JSON.stringify({ ...tenant, status: reply.status })) < 1.45 * 2 ** 20);
});

test('the hooks can be served over TLS', async () => {
  const { port } = await startTenantry(['serve'], { TLS_SERVER_CERTS_DIR: serverCertificate.dir });
  assert.equal(
    (await request(`https://127.0.0.1:${port}/readyz`, { dispatcher: new Agent({ connect: { ca: ca.pem } }) }))
      .statusCode,
    200,
  );
});

test('the function keeps what earlier steps made, and reports readiness, conditions and results', async () => {
  const earlier = {
    desired: {
      composite: { resource: { status: { extra: 1 } } },
      resources: { other: { resource: { kind: 'ConfigMap' } } },
    },
    context: { key: 'value' },
  };
  const { meta, desired, context, conditions, results } = await runFunction(CASES['a Failed item fails it'], earlier);
  assert.deepEqual(
    [meta, context, desired.resources.other, desired.composite.resource.status.extra],
    [{ tag: 'tag', ttl: '60s' }, earlier.context, earlier.desired.resources.other, 1],
  );
  assert.deepEqual(
    [
      desired.composite,
      desired.resources['tenantry.dev/Tier/prod.cold'],
      desired.resources['tenantry.dev/Bucket/prod.logs'],
    ].map(({ ready }) => ready),
    ['READY_FALSE', 'READY_FALSE', 'READY_TRUE'],
  );
  assert.deepEqual(
    conditions.map(({ type, status }) => `${type} ${status}`),
    ['Reconciling STATUS_CONDITION_FALSE', 'Stalled STATUS_CONDITION_TRUE'],
  );
  assert.deepEqual(
    results.map(({ severity, reason }) => [severity, reason]),
    [['SEVERITY_WARNING', 'RemoteNotEmpty']],
  );
  assert.equal(JSON.parse((await grpcurl({})).stdout).results[0].severity, 'SEVERITY_FATAL');
});

test("the function refuses a client with no certificate or another CA's, and never starts open by accident", async () => {
  for (const identity of [null, newCa().issue('crossplane')])
    assert.deepEqual((({ code, stdout }) => [code === 0, stdout])(await grpcurl({}, identity)), [false, '']);
  assert.match(
    (await tenantry(['function'], { env: { INSECURE: 'false' } })).stderr,
    /set TLS_SERVER_CERTS_DIR, or pass --insecure/,
  );
  const { port } = await startTenantry(['function', '--insecure']);
  assert.match(
    (await run(tool('grpcurl'), ['-plaintext', `127.0.0.1:${port}`, 'list'])).stdout,
    /FunctionRunnerService/,
  );
});
