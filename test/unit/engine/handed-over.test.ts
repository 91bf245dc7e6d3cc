// AccessKey `new` has the keyring of `old` by a handover. Their stores have a ledger each.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Ledger } from '../../../engine/keys/accounting/ledger.ts';
import { keyringNameOf } from '../../../engine/kinds/access-key/keyring-names.ts';
import { rightsOfKey } from '../../model/access.ts';
import { newKeys, secret } from '../../support/manifests.ts';
import { oneBucket } from '../../support/one-bucket.ts';

const KEYRING = keyringNameOf('storage/old', 'prod');
const GENERATED = { secret: { name: 'app' } };
const BROUGHT = { credsSecret: { name: 'brought' } };

async function handedOver(spec) {
  const { world, server, reconcile } = await oneBucket('storage', {});
  await reconcile();
  world.secrets.set('brought', secret('storage', 'brought', newKeys('brought')));
  const onStoreOf = (name) => (world.ledger = new Ledger(world.session.backend.records, `storage/${name}`, 'prod'));

  /** Resolves to its status. */
  async function create(name, itsSpec, status) {
    onStoreOf(name);
    world.apply('AccessKey', 'storage', name, {
      grants: [{ bucketRef: { name: 'data' }, access: 'Read' }],
      ...itsSpec,
    });
    world.items.get(name).status = status;
    await world.reconcile(name, 0);
    return world.items.get(name).status;
  }

  /** As a restore without status leaves it, until the resource is back. */
  function lose(name) {
    world.items.delete(name);
    for (const restored of world.connectionSecrets.values()) delete restored.uid;
  }

  const status = await create('new', spec, { keyring: KEYRING });
  const rights = () => rightsOfKey(server, server.admin.users.get(status.keys[0].accessKeyId)).length;
  return { world, server, status, create, lose, rights, onStoreOf };
}

for (const [title, ofHolder, ofNamesake] of [
  ['a generated key', GENERATED, { secret: { name: 'other' } }],
  ['a generated key, in a Secret that both name,', GENERATED, GENERATED],
  ['a brought key', BROUGHT, GENERATED],
]) {
  test(`${title} is kept from a namesake while its resource is away`, async () => {
    const { create, lose, rights } = await handedOver(ofHolder);
    lose('new');
    assert.deepEqual([(await create('old', ofNamesake)).reason, rights()], ['NameConflict', 1]);
  });
}

test('a key that was switched off meanwhile is kept too', async () => {
  const { world, create, lose, rights } = await handedOver(GENERATED);
  lose('new');
  await world.countKeys(0);
  assert.deepEqual([(await create('old', GENERATED)).reason, rights()], ['NameConflict', 0]);
});

for (const [title, spec] of Object.entries({ generated: GENERATED, brought: BROUGHT })) {
  test(`once the holder of a ${title} key is deleted the name is free, also after a restore`, async () => {
    const { world, create, lose } = await handedOver(spec);
    world.delete('new');
    await world.reconcile('new', 0);
    world.connectionSecrets.clear();
    const { phase, keys } = await create('old', spec);
    lose('old');
    const restored = await create('old', spec);
    assert.deepEqual([phase, restored.phase, restored.keys[0].accessKeyId], ['Ready', 'Ready', keys[0].accessKeyId]);
  });
}

test('keys that were handed back outlast a restore, though their entry never left the first ledger', async () => {
  const { world, status, create, lose, onStoreOf } = await handedOver(GENERATED);
  const old = { ...world.items.get('new'), metadata: { ...world.items.get('new').metadata, name: 'old' } };
  const { records } = world.session.backend;
  const pointer = ['tnt.h.prod', `handed-over/${KEYRING}`];
  const toNew = await records.get(...pointer);
  await onStoreOf('old').note(old, world.store);
  await records.put(...pointer, toNew, false);

  world.items.delete('new');
  world.items.set('old', old);
  onStoreOf('old');
  await world.countKeys(0);
  lose('old');
  const restored = await create('old', GENERATED);
  assert.deepEqual([restored.phase, restored.keys[0].accessKeyId], ['Ready', status.keys[0].accessKeyId]);
});

test('keys that were never handed over cost one list after a start, and nothing at rest', async () => {
  const { world, intercept, reconcile } = await oneBucket('storage', {});
  await reconcile();
  for (const name of ['a', 'b', 'c']) {
    world.apply('AccessKey', 'storage', name, { grants: [{ bucketRef: { name: 'data' }, access: 'Read' }] });
    await world.reconcile(name, 0);
  }
  world.restart();
  let calls = 0;
  intercept(/tnt\.h\./, (answer) => ++calls && answer(), Infinity);
  await world.countKeys(0);
  const atStart = calls;
  await world.countKeys(0);
  assert.deepEqual([atStart, calls - atStart], [2, 1]);
});
