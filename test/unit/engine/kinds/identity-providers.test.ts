import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connect } from '../../../../backends/connect.ts';
import { askedOfPools } from '../../../../schemas/kinds/object-store/asked-of-pools.ts';
import { RECONCILERS } from '../../../../engine/kinds/reconcilers.ts';
import { describeRepair } from '../../../../engine/loop/drift.ts';
import { normalName } from '../../../../schemas/values/distinguished-name.ts';
import { defined } from '../../../../schemas/values/json.ts';
import { formatProblems, validateResource } from '../../../../schemas/validation/validate.ts';
import { Simulation } from '../../../model/simulation.ts';
import { pool, SimulatedPods } from '../../../support/fakes/simulated-pods.ts';
import { MARKER, newKeys, newSecret, resource, secret } from '../../../support/manifests.ts';
import { seededRandom } from '../../../support/random.ts';

const oidc = { issuer: 'http://id.corp:8080/realms/staff', clientId: 'storage', claim: 'roles' };

/** A provider on the fake RustFS, with a clock that the test moves. */
async function declared(t, { servers, ...spec } = {}) {
  t.mock.timers.enable({ apis: ['Date'], now: Date.now() });
  const world = new Simulation(seededRandom(0));
  world.editStore({ servers });
  await world.checkStore();
  const { signIn } = world.server.admin;
  const setSecret = (clientSecret) => world.secrets.set('sso', secret('storage', 'sso', { clientSecret }));
  setSecret(newSecret());
  const apply = (more) =>
    world.apply('IdentityProvider', 'storage', 'company', { oidc, credsSecret: { name: 'sso' }, ...spec, ...more });
  apply();
  return {
    world,
    signIn,
    setSecret,
    apply,
    reason: async () => (await world.reconcile('company', 0))?.reason,
    restart() {
      t.mock.timers.tick(5000);
      signIn.start();
      t.mock.timers.tick(5000);
    },
  };
}

test('a provider that is saved and enabled is not Ready until the server offers it', async (t) => {
  const { signIn, reason, restart } = await declared(t);
  assert.equal(await reason(), 'RestartNeeded');
  signIn.trouble = 'discovery failed for all issuer variants: discovery failed: Request failed';
  restart();
  assert.equal(await reason(), 'ProviderUnreachable');
  signIn.trouble = undefined;
  assert.equal(await reason(), 'RestartNeeded');
  restart();
  assert.equal(await reason(), undefined);
  const { claim_name, groups_claim } = signIn.loaded.get('company');
  assert.deepEqual([claim_name, groups_claim], ['roles', 'roles']);
});

test('a new secret counts as loaded only after a restart, and one that leaves the spec is erased', async (t) => {
  const { signIn, reason, restart, setSecret, apply } = await declared(t);
  await reason().then(restart).then(reason);
  setSecret(`${MARKER}-second`);
  assert.equal(await reason(), 'RestartNeeded');
  restart();
  assert.deepEqual([await reason(), signIn.loaded.get('company').client_secret], [undefined, `${MARKER}-second`]);
  apply({ credsSecret: undefined });
  await reason();
  assert.equal(signIn.saved.get('company').client_secret, undefined);
});

test('drift needs a restart only if a server may have loaded it', async (t) => {
  const { world, signIn, reason, restart } = await declared(t);
  await reason().then(restart).then(reason);
  signIn.saved.get('company').role_policy = 'consoleAdmin';
  assert.equal(await reason(), undefined);
  assert.match(world.events.at(-1).message, /policies: found "consoleAdmin", put back nothing/);
  signIn.saved.get('company').other_audiences = ['another-app'];
  restart();
  assert.equal(await reason(), 'RestartNeeded');
  assert.deepEqual([world.events.at(-1).reason, signIn.saved.get('company').other_audiences], ['DriftRepaired', []]);
});

test("someone else's provider is left alone, unless it is adopted", async (t) => {
  const { signIn, reason, apply } = await declared(t);
  signIn.save('company', { config_url: 'https://other.example.com', client_id: 'theirs' });
  assert.deepEqual([await reason(), signIn.saved.get('company').client_id], ['AlreadyExists', 'theirs']);
  apply({ adopt: true });
  assert.deepEqual([await reason(), signIn.saved.get('company').client_id], ['RestartNeeded', 'storage']);
});

test('a removed provider stays a resource until sign-in has ended, and is written only once meanwhile', async (t) => {
  const { world, signIn, reason, restart } = await declared(t);
  await reason().then(restart).then(reason);
  world.delete('company');
  assert.equal(await reason(), 'RestartNeeded');
  const writes = world.writes.length;
  assert.deepEqual([await reason(), world.writes.length], ['RestartNeeded', writes]);
  restart();
  assert.deepEqual([await reason(), world.items.size, signIn.loaded.size, signIn.saved.size], [undefined, 0, 0, 1]);
});

test('a provider whose resource is lost without its finalizer is turned off', async (t) => {
  const { world, signIn, reason, restart } = await declared(t);
  await reason().then(restart).then(reason);
  await world.countKeys(0);
  world.items.delete('company');
  await world.countKeys(0);
  assert.equal(signIn.saved.get('company').enabled, false);
});

test('of several RustFS servers none is stopped, since the others would not follow', async (t) => {
  const { world, signIn, reason } = await declared(t, { allowRestart: true });
  world.server.count = 4;
  assert.deepEqual([await reason(), signIn.starts], ['RestartNeeded', 0]);
});

test('pools are allowed to call the issuer, and restart once for a change and not again', async (t) => {
  const { world, signIn, reason, restart } = await declared(t, { servers: { revision: 'one' } });
  const cluster = new SimulatedPods({ pools: [pool('a')], credsSecret: { name: 'root' } }, { root: newKeys() });
  /** Resolves to how many pods were replaced. */
  function follow() {
    const earlier = new Set(cluster.pods);
    const [store] = cluster.of('ObjectStore');
    if (store) store.status = { signIn: askedOfPools(world.store, [...world.items.values()]) };
    cluster.run();
    return cluster.pods.filter((pod) => !earlier.has(pod)).length;
  }
  follow();
  assert.equal(follow(), 4);
  const { env } = cluster.pods[0].spec.containers[0];
  assert.equal(env.find(({ name }) => name === 'RUSTFS_OUTBOUND_ALLOW_ORIGINS').value, 'http://id.corp:8080');
  assert.deepEqual([await reason(), signIn.starts, follow()], ['RestartNeeded', 0, 4]);
  assert.deepEqual([await reason(), follow()], ['RestartNeeded', 0]);
  restart();
  assert.deepEqual([await reason(), follow()], [undefined, 0]);
  world.delete('company');
  assert.deepEqual([await reason(), follow()], ['RestartNeeded', 4]);
  restart();
  assert.deepEqual([await reason(), world.items.size, follow()], [undefined, 0, 0]);
});

test('a provider with allowRestart: false changes nothing in the pods of pools', () => {
  const spec = { name: 'company', oidc, allowRestart: false };
  const podWith = (identityProviders) => {
    const tenant = { pools: [pool('a')], credsSecret: { name: 'root' }, identityProviders };
    const cluster = new SimulatedPods(tenant, { root: newKeys() });
    cluster.run(2);
    return cluster.pods[0].spec;
  };
  assert.deepEqual(podWith([spec]), podWith(undefined));
  assert.deepEqual(askedOfPools({ spec: { servers: {} } }, [{ kind: 'IdentityProvider', spec }]), { origins: [] });
});

test('a pool gets the audit module only for a target that asks for it', () => {
  const namesWith = (auditLog) => {
    const eventTargets = [{ name: 'siem', webhook: { endpoint: 'http://siem' }, auditLog }];
    const cluster = new SimulatedPods(
      { pools: [pool('a')], credsSecret: { name: 'root' }, eventTargets },
      { root: newKeys() },
    );
    cluster.run(2);
    return cluster.pods[0].spec.containers[0].env.map(({ name }) => name);
  };
  assert.deepEqual(
    namesWith(true).filter((name) => !namesWith(undefined).includes(name)),
    ['RUSTFS_AUDIT_ENABLE'],
  );
});

test('the audit log follows auditLog, and goes with a deleted target', async () => {
  const { declare, names } = await siem();
  async function targetsWith(spec) {
    assert.equal(await declare(spec), undefined);
    return names();
  }
  const [audit, events] = ['audit_webhook:siem', 'notify_webhook:siem'];
  assert.deepEqual(await targetsWith({ auditLog: true, notifications: false }), [audit]);
  assert.deepEqual(await targetsWith({}), [events]);
  assert.deepEqual(await targetsWith({ auditLog: true }), [audit, events]);
  assert.deepEqual(await targetsWith(undefined), []);
});

/** An EventTarget on the fake RustFS. `declare` with no spec deletes it, and resolves to the reason that it then has. */
async function siem() {
  const world = new Simulation(seededRandom(0));
  await world.checkStore();
  const { eventTargets } = world.server.admin;
  async function declare(spec) {
    const webhook = { endpoint: 'https://siem.example.com' };
    if (spec) world.apply('EventTarget', 'storage', 'siem', defined({ webhook, deletionPolicy: 'Delete', ...spec }));
    else world.delete('siem');
    return (await world.reconcile('siem', 0))?.reason;
  }
  return { world, eventTargets, declare, names: () => [...eventTargets.keys()].sort() };
}

test("the audit log makes nobody else's event target ours, to change or to delete", async () => {
  const theirs = await siem();
  await theirs.declare({ webhook: { endpoint: 'https://theirs.example.com' } });
  const byHand = theirs.eventTargets.get('notify_webhook:siem');
  const { eventTargets, declare } = await siem();
  eventTargets.set('notify_webhook:siem', structuredClone(byHand));
  assert.equal(await declare({ auditLog: true }), 'AlreadyExists');
  assert.equal(await declare({ auditLog: true, notifications: false }), undefined);
  assert.equal(await declare({}), 'AlreadyExists');
  assert.equal(await declare(undefined), undefined);
  assert.deepEqual([...eventTargets], [['notify_webhook:siem', byHand]]);
});

test('a change of type leaves no audit log going to the old address', async () => {
  const { declare, names } = await siem();
  const nats = { webhook: undefined, nats: { address: 'nats:4222', subject: 'audit' } };
  const auditOnly = { auditLog: true, notifications: false };
  await declare(auditOnly);
  assert.deepEqual([await declare({ ...auditOnly, ...nats }), names()], ['AlreadyExists', ['audit_webhook:siem']]);
  assert.deepEqual([await declare(undefined), names()], [undefined, []]);
});

test('a target that becomes one for the audit log alone is no longer there for buckets', async () => {
  const { world, declare, names } = await siem();
  await declare({ auditLog: true });
  assert.equal(await declare({ auditLog: true, notifications: false }), undefined);
  assert.deepEqual([names(), world.items.get('siem').status.loaded], [['audit_webhook:siem'], undefined]);
});

test('other backends refuse by name', async () => {
  const cases = [
    ['garage', 'IdentityProvider', { oidc }, /Garage does not support identity providers/],
    ['s3', 'IdentityProvider', { oidc }, /does not support identity providers/],
    ['rustfs', 'Group', { ldap: 'cn=a,dc=b', policies: [] }, /RustFS does not support entries of an LDAP directory/],
    ['minio', 'EventTarget', { nats: {}, auditLog: true }, /MinIO does not support an audit log to nats/],
  ];
  for (const [name, kind, spec, message] of cases) {
    const backend = connect({ backend: name, endpoint: 'http://storage', adminEndpoint: 'http://admin' }, {});
    await assert.rejects(RECONCILERS[kind].resolve({ spec }, { backend, store: { spec: {} } }), message);
  }
});

test('a mistake is named with its field and its fix', () => {
  const cases = [
    [
      'IdentityProvider',
      { oidc: { ...oidc, policies: ['readonly'] } },
      /spec.oidc: set exactly one of claim and policies/,
    ],
    ['IdentityProvider', { oidc: { ...oidc, scopes: ['groups'] } }, /spec.oidc.scopes: .*openid: add it/],
    ['IdentityProvider', { oidc: { ...oidc, issuer: 'https://id/.well-known/x' } }, /spec.oidc.issuer: .*remove/],
    ['IdentityProvider', { oidc: { ...oidc, issuer: 'https://id,example.com' } }, /spec.oidc.issuer: the host/],
    ['EventTarget', { webhook: { endpoint: 'https://siem,example.com' } }, /spec.webhook.endpoint: the host/],
    ['Group', { ldap: 'analysts', policies: [] }, /spec.ldap: .*whole name/],
    ['Group', { ldap: 'cn=a,dc=b', policies: [], members: [] }, /spec.members: the directory decides/],
    ['User', { ldap: 'uid=a,dc=b' }, /spec.ldap: .*policies: add them/],
    ['EventTarget', { webhook: { endpoint: 'http://a' }, notifications: false }, /set auditLog: true/],
  ];
  for (const [kind, spec, message] of cases) {
    const object = resource(kind, 'storage', 'one', { name: 'one', storeRef: { name: 'prod' }, ...spec });
    assert.match(formatProblems(validateResource(kind, object)), message);
  }
});

test('a user or group whose change to ldap was refused loses its access when it is removed', async () => {
  const world = new Simulation(seededRandom(0));
  await world.checkStore();
  world.secrets.set('app', secret('storage', 'app', { accesskey: 'app', secretkey: newSecret() }));
  const policies = ['readwrite'];
  for (const [kind, name, spec] of [
    ['User', 'app', { credsSecret: { name: 'app' } }],
    ['Group', 'staff', {}],
  ]) {
    world.apply(kind, 'storage', name, { ...spec, policies });
    assert.equal(await world.reconcile(name, 0), undefined);
    world.apply(kind, 'storage', name, { ldap: `cn=${name},dc=example`, policies });
    assert.equal((await world.reconcile(name, 0)).reason, 'Unsupported');
    world.delete(name);
    assert.equal(await world.reconcile(name, 0), undefined);
  }
  const { identities, groups } = world.session.backend;
  assert.equal((await identities.listUsers()).get('app').enabled, false);
  assert.deepEqual((await groups.read('staff')).policies, []);
});

test('LDAP names that differ only in case, spaces and escapes are one', () => {
  assert.equal(normalName('CN=R\\2C D , OU = Z\\c3\\bcrich,dc=x'), normalName('cn=r\\, d,ou=zürich,DC=X'));
  assert.notEqual(normalName('cn=a\\,ou=b,dc=x'), normalName('cn=a,ou=b,dc=x'));
});

test('what a repair found has no secret, though it is long, quoted or in a URL', () => {
  const known = `${MARKER}"known`;
  const before = { note: `${'x'.repeat(190)}${known}`, link: `https://hooks.example.com/${MARKER}`, [known]: 1 };
  const told = describeRepair({ verb: 'update', id: 'tags', before, after: { note: 'ours' } }, [known]);
  assert.match(told, /^updated tags \(note: found "x+.*, put back "ours"; link: found "https:..hooks.example.com/);
  assert.doesNotMatch(told, /hush/);
});
