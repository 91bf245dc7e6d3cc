// A token in an address reaches no plan, status or Event.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ownChanges } from '../../../offline/forecast/results.ts';
import { changesOf } from '../../../offline/changes.ts';
import { planTarget } from '../../../engine/kinds/event-target/plan.ts';
import { secretValuesOf } from '../../../functions/compose/servers/pods/pod-secrets.ts';
import { Lookup } from '../../../functions/compose/observed.ts';
import { maskedAddress, withUrlsMasked } from '../../../schemas/values/url-secrets.ts';
import { REMOTE, Simulation } from '../../model/simulation.ts';
import { fail } from '../../support/fakes/replies.ts';
import { MARKER, resource } from '../../support/manifests.ts';
import { seededRandom } from '../../support/random.ts';

test('of an address, only the scheme, host and port are shown', () => {
  for (const [address, expected] of [
    ['https://hooks.example.com/services/T0/B0/token', 'https://hooks.example.com/[redacted]'],
    ['https://example.com:8443?token=a', 'https://example.com:8443/[redacted]'],
    ['wss://user:p@ss@[::1]:443/mqtt', 'wss://[redacted]@[::1]:443/[redacted]'],
    ['token@nats.example.com:4222', '[redacted]@nats.example.com:4222'],
    ['https://example.com/', 'https://example.com/'],
    ['broker.example.com:9092', 'broker.example.com:9092'],
  ])
    assert.equal(maskedAddress(address), expected);
  assert.equal(
    withUrlsMasked(`Head "http://a/x?t='1'": refused (http://b:80/token), by http://c.`),
    `Head "http://a/[redacted]'": refused (http://b:80/[redacted]), by http://c.`,
  );
});

test("a plan names the change to a target's address, and shows no token of the old one or the new", () => {
  const planned = (type, before, values) => {
    const targets = before ? [{ name: 'a', type, enabled: true, values: before }] : [];
    const { actions } = planTarget({ name: 'a', type, values, adopt: true }, { targets }, {});
    const changes = actions.flatMap(changesOf);
    assert.ok(!JSON.stringify(changes).includes(MARKER), JSON.stringify(changes));
    return changes;
  };
  assert.deepEqual(planned('webhook', { endpoint: `https://h/${MARKER}` }, { endpoint: `https://h/?t=${MARKER}` }), [
    {
      action: 'update',
      field: 'webhook.endpoint',
      before: 'https://h/(the old one)',
      after: 'https://h/(as in the spec)',
    },
  ]);
  planned('webhook', undefined, { endpoint: `https://h/a,${MARKER}` });
  planned('mqtt', { broker: `tcp://u:${MARKER}@h` }, { broker: `wss://h/?t=${MARKER}`, username: MARKER });
  planned('nats', { address: `${MARKER}@h:4222` }, { address: 'h:4222' });
  planned('kafka', { brokers: `a:1,u:${MARKER}@b:2` }, { brokers: 'a:1' });
});

test("a server's error is told without the URL's token, whichever target it is about", async () => {
  for (const said of [`cannot reach http://other/x?t=${MARKER}-other`, `no route for ${MARKER}-ours`]) {
    const world = new Simulation(seededRandom(0));
    await world.checkStore();
    const { admin } = world.server;
    const handle = admin.handle.bind(admin);
    admin.handle = (request, route) =>
      request.method === 'PUT' && route[0] === 'target' ? fail(400, 'InvalidArgument', said) : handle(request, route);
    world.apply('EventTarget', 'storage', 'hook', { webhook: { endpoint: `https://h/hooks/${MARKER}-ours` } });
    await world.reconcile('hook', 0);
    assert.match(world.items.get('hook').status.message, /(cannot reach http:\/\/other\/|no route for )\[redacted\]/);
  }
});

test("an adopted tier's status has no password of its endpoint", async () => {
  const world = new Simulation(seededRandom(0));
  await world.checkStore();
  const place = { bucket: 'cold', prefix: 'prod/' };
  const endpoint = `${REMOTE.replace('//', `//user:${MARKER}@`)}/?sig=${MARKER}`;
  const onServer = { name: 'COLD', endpoint, secretKey: world.remote.secrets[0], ...place };
  world.server.admin.tiers.set('COLD', { type: 'minio', minio: onServer });
  const minio = { endpoint: REMOTE, ...place };
  world.apply('Tier', 'storage', 'cold', { name: 'COLD', type: 'minio', minio, adopt: true });
  await world.reconcile('cold', 0);
  const { phase, target } = world.items.get('cold').status;
  assert.deepEqual([phase, target.endpoint], ['Ready', REMOTE]);
});

test("a plan shows which of a Tenant's variables change, and none of their secrets", () => {
  const tenantWith = (version) =>
    resource('Tenant', 'ns', 'prod', {
      env: [
        { name: 'RUSTFS_SSE_S3_MASTER_KEY', value: `${MARKER}-${version}` },
        { name: 'RUSTFS_AUDIT_WEBHOOK_ENDPOINT', value: `https://h/${MARKER}-${version}` },
        { name: 'RUST_LOG', value: version },
      ],
    });
  const shown = ownChanges(tenantWith('warn'), tenantWith('info')).flatMap(({ after }) => after?.value ?? []);
  assert.deepEqual(shown, ['[redacted] (changed)', 'https://h/[redacted] (changed)', 'info']);
});

test("a stuck pod's log is quoted without the tokens of its webhooks", () => {
  const spec = {
    eventTargets: [{ name: 'a', webhook: { endpoint: 'https://h/hooks/first-token' } }],
    env: [{ name: 'RUSTFS_AUDIT_WEBHOOK_ENDPOINT', value: 'https://h/?t=second-token' }],
  };
  const redacted = secretValuesOf(spec, new Lookup([]));
  assert.ok(redacted.includes('first-token') && redacted.includes('second-token'));
});
